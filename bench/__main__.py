"""Times Willow, ONNX Runtime and OpenVINO on the same models and inputs, and prints a Markdown table.

Fails if Willow's outputs differ from a peer's. A model that an engine cannot run is shown as such.
"""

import argparse
import json
import os
import sys
import textwrap
from pathlib import Path

from bench import chart, export_models, modes, startup, suite, table
from bench.modes import MODES

PROFILED_RUNS = 25


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def make_parser() -> argparse.ArgumentParser:
    suites = (
        textwrap.fill(
            f"  {name:<10} {mode.summary}: {', '.join(mode.models)}",
            100,
            subsequent_indent=" " * 13,
            break_on_hyphens=False,
        )
        for name, mode in MODES.items()
    )
    parser = argparse.ArgumentParser(
        prog="./dev bench",
        description=__doc__,
        epilog="\n".join(["suites:", *suites]),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("models", nargs="*", metavar="MODEL", help="one named below, or an ONNX file (default: all of the suite's)")
    add("--suite", choices=MODES, default="main", metavar="NAME", help="see below (default: %(default)s)")
    add("--precision", choices=("full", "half"), default="full", help="Willow's (default: %(default)s)")
    add("--threads", type=positive, default=len(os.sched_getaffinity(0)), help="for each engine (default: %(default)s)")
    add("--rounds", type=positive, help="of turns (default: 3 to 7, by the suite)")
    add("--json", type=Path, metavar="FILE", help="also write the figures of every round to FILE")
    instead = parser.add_mutually_exclusive_group().add_argument
    instead("--profile", action="store_true", help="only show where Willow's time goes, against the machine's peaks")
    instead(
        "--chart", type=Path, metavar="FILE", help="only print an SVG chart of the ratios that --json wrote to FILE"
    )
    # For ./dev, which installs PyTorch only if this prints something.
    add("--missing", action="store_true", help="only list the models that would be exported first")
    return parser


def main() -> int:
    parser = make_parser()
    arguments = parser.parse_args()
    mode = MODES[arguments.suite]
    names = arguments.models or mode.models
    if unknown := [name for name in names if name not in mode.models and not mode.takes(name)]:
        parser.error(f"neither in the suite nor a file: {', '.join(unknown)}")
    if arguments.precision == "half" and mode.time is not modes.time_runs and not arguments.profile:
        parser.error(f"the suite '{arguments.suite}' has only full precision")

    missing = [] if arguments.chart else export_models.missing(map(suite.source_of, names))
    if arguments.missing:
        print(*missing)
        return 0
    if arguments.chart:
        try:
            picture = chart.draw(json.loads(arguments.chart.read_text()))
        except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
            parser.error(f"cannot chart {arguments.chart}: {error}")
        print(picture)
        return 0
    for name in missing:
        export_models.exported(name)

    time, rounds = (modes.profile_each, PROFILED_RUNS) if arguments.profile else (mode.time, mode.rounds)
    rows, figures = time(
        names, table.current_setting(arguments.threads, arguments.rounds or rounds, arguments.precision)
    )
    if arguments.json:
        arguments.json.write_text(figures + "\n")
    return int(any(way in row.disagreements for row in rows for way in startup.RIVALS))


if __name__ == "__main__":
    sys.exit(main())
