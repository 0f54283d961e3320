"""Ray Data and Ray Serve.

As it starts, Ray asks cloud metadata addresses where it runs, unless ~/ray_bootstrap_config.yaml exists, and listens
on the machine's outward address, unless clusters are switched off. It gets both here, in namespaces with nothing but
loopback, which also end its processes.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

pytestmark = pytest.mark.full

ISOLATED = ["unshare", "--net", "--pid", "--mount-proc", "--kill-child", "sh", "-c", 'ip link set lo up && "$@"', "sh"]


@pytest.fixture
def job(models, tmp_path):
    if not shutil.which("unshare") or subprocess.run([*ISOLATED, "true"], capture_output=True).returncode != 0:
        pytest.skip("Ray is started only in a network namespace of its own, and none can be made here")
    (tmp_path / "ray_bootstrap_config.yaml").write_text("{}")

    def run(name):
        command = [*ISOLATED, sys.executable, Path(__file__).with_name("ray_jobs.py"), name, models, tmp_path]
        # The paths of Ray's sockets must be short.
        with tempfile.TemporaryDirectory() as short:
            quiet = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
            subprocess.run(
                command, env=os.environ | quiet | {"HOME": str(tmp_path), "RAY_TMPDIR": short}, check=True, timeout=600
            )
        return json.loads((tmp_path / "result.json").read_text())

    return run


def test_a_data_job_outlives_a_worker_and_compiles_once(job):
    assert job("data") == {"same": True, "killed": True, "compiles": 1, "threads": [1], "several processes": True}


def test_a_deployment_batches_and_a_bad_request_fails_alone(job):
    result = job("serving")
    assert result["good"] == [{"y": [-row, -1], "batch": 4} for row in range(4)]
    assert "the input 'x' must be" in result["mixed"].pop(1)
    assert [answer["y"] for answer in result["mixed"]] == [[-1, -2], [-3, -4], [-5, -6]]
    assert (result["file"], result["junk"], result["path"]) == (292, "status 400", "status 400")
    assert result["fraction"] == "status 400"
