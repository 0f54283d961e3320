"""What `./dev package` makes, each in a clean place outside the checkout."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from test_install import TOOLS, build, call

pytestmark = pytest.mark.full

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def packages():
    call(ROOT / "dev", "package")
    return {path.suffix: path for path in (ROOT / "dist").iterdir()}


@pytest.fixture
def classifying(models, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    return (
        models / "shufflenet-v2" / "model.onnx",
        models / "pictures" / "tiger.jpg",
        models / "pictures" / "imagenet_classes.txt",
    )


def test_the_wheel_from_the_sdist_carries_its_libraries(packages, classifying, tmp_path):
    model, picture, labels = classifying
    call(sys.executable, "-m", "venv", tmp_path)
    call(tmp_path / "bin" / "pip", "install", packages[".whl"])
    assert call(tmp_path / "bin" / "willow", "run", model, "-i", picture, "--labels", labels).startswith("tiger")
    assert call(tmp_path / "bin" / "python", ROOT / "examples" / "classify.py", *classifying).startswith("tiger")

    (package,) = tmp_path.glob("lib/*/site-packages/willowrt")
    assert all((package / name).exists() for name in ("py.typed", "_core.pyi", "ort/session.py", "torch/stretch.py"))
    assert "willowrt.torch:backend" in next(package.parent.glob("willowrt-*/entry_points.txt")).read_text()
    lines = call("ldd", *package.glob("_core*.so"), package / "bin" / "willow").splitlines()
    outside = {line.split()[0].split(".so")[0] for line in lines if "=>" in line and str(tmp_path) not in line}
    assert outside <= {"libc", "libm", "libdl", "libpthread", "librt", "libstdc++", "libgcc_s", "libz"}


def test_a_project_builds_against_the_deb(packages, classifying, tmp_path):
    assert "libdnnl" in call("dpkg-deb", "--field", packages[".deb"], "Depends")
    call("dpkg-deb", "--extract", packages[".deb"], tmp_path / "root")
    project = shutil.copytree(ROOT / "examples", tmp_path / "project")
    build(project, tmp_path / "root" / "usr")
    assert call(project / "build" / "classify", *classifying).startswith("tiger")


def test_missing_libraries_are_named(tmp_path):
    command = [TOOLS / "cmake", "-S", ROOT, "-B", tmp_path, "-DCMAKE_DISABLE_FIND_PACKAGE_spdlog=ON"]
    result = subprocess.run(
        command, env=os.environ | {"PKG_CONFIG_LIBDIR": str(tmp_path)}, capture_output=True, text=True
    )
    assert "apt-get install libspdlog-dev libhwy-dev" in result.stderr
