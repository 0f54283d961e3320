"""Starts the `willow` command that a wheel holds. It lies outside the package, so as not to wait for NumPy's import."""

import os
import signal
import sys
from pathlib import Path


def main() -> None:
    # Python ignores this signal, and the command would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execv(Path(__file__).with_name("willowrt") / "bin" / "willow", sys.argv)
