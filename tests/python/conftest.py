"""What all the Python tests share."""

import os
import subprocess
from pathlib import Path

import pytest

from bench.model_data import models_folder

# ONNX Runtime reads this when it is first imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"


@pytest.fixture(autouse=True)
def default_settings(monkeypatch):
    """Keeps the developer's own engine cache out of the tests."""
    monkeypatch.delenv("WILLOW_CACHE_DIR", raising=False)
    monkeypatch.delenv("WILLOW_CACHE_LIMIT", raising=False)


@pytest.fixture(scope="session")
def models():
    """The folder of real models, each in ONNX's test-data layout."""
    folder = models_folder()
    if not folder.is_dir():
        stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        stop(f"there are no test models in {folder}: set WILLOW_TEST_MODELS")
    return folder


@pytest.fixture
def command(build_folder):
    """Runs `willow` and checks its status. Returns its stdout, or with `logs` or a status of 1 or 2 its stderr."""

    def call(*arguments, status=0, logs=False):
        result = subprocess.run([build_folder / "bin" / "willow", *arguments], capture_output=True, text=True)
        assert result.returncode == status, result.stderr
        return result.stderr if logs or status in (1, 2) else result.stdout

    return call


@pytest.fixture(scope="session")
def build_folder():
    """The build folder that the imported package lies in."""
    import willowrt

    return Path(willowrt.__file__).parents[2]
