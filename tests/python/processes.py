"""Running parts of a test in other processes."""

import multiprocessing
import os
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

#: How long to wait, in seconds, for something that is sure to happen. Only a hang takes this long.
PATIENCE = 60

FORK = multiprocessing.get_context("fork")


def forked(function, *arguments):
    """Starts a child that calls the function. A failure shows in its exit code."""
    child = FORK.Process(target=function, args=arguments, daemon=True)
    child.start()
    return child


def assert_succeed(*children):
    try:
        for child in children:
            child.join(PATIENCE)
            assert child.exitcode == 0
    finally:
        for child in children:
            child.kill()


def in_fresh_process(function, *arguments):
    """The function's result, from a process whose memory holds nothing of earlier tests."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


def run_script(text):
    """Returns stdout, having checked that the script exits cleanly and says nothing on stderr."""
    path = os.pathsep.join([str(Path(__file__).parent), *sys.path])
    result = subprocess.run(
        [sys.executable, "-c", text],
        capture_output=True,
        text=True,
        timeout=PATIENCE,
        env={**os.environ, "PYTHONPATH": path},
    )
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout
