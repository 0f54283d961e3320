"""Times Willow, ONNX Runtime and OpenVINO on the same models and inputs, and prints a Markdown table.

Fails if Willow's outputs differ from a peer's. A model that an engine cannot run is shown as such.
"""

import argparse
import dataclasses
import json
import os
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

from google.protobuf.message import DecodeError

from bench import export_models, shapes, startup, suite, table, wide
from bench.measure import Row, measure

DEFAULT_ROUNDS = 7

R = TypeVar("R", bound=Row)


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument(
        "models",
        nargs="*",
        metavar="MODEL",
        help=f"the path of an ONNX file, or some of the suite (default: all): {', '.join(suite.SUITE)}",
    )
    modes = parser.add_mutually_exclusive_group()
    modes.add_argument(
        "--wide",
        action="store_true",
        help=f"time other kinds of model, against ONNX Runtime alone (default models: {', '.join(wide.MODELS)})",
    )
    modes.add_argument(
        "--shapes",
        action="store_true",
        help=f"time Willow's first run at each of many sizes, and follow its memory ({', '.join(shapes.SWEEPS)})",
    )
    modes.add_argument(
        "--startup",
        action="store_true",
        help=f"time start-up instead, and show the memory that it adds (default models: {', '.join(startup.MODELS)})",
    )
    cores = len(os.sched_getaffinity(0))
    parser.add_argument("--threads", type=positive, default=cores, help="for each engine (default: %(default)s)")
    parser.add_argument("--rounds", type=positive, default=DEFAULT_ROUNDS, help="of turns (default: %(default)s)")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the figures of every round to FILE")
    # For ./dev, which installs PyTorch only if this prints something.
    parser.add_argument("--missing", action="store_true", help="only list the models that would be exported first")
    arguments = parser.parse_args()
    known = wide.MODELS if arguments.wide else tuple(shapes.SWEEPS) if arguments.shapes else suite.SUITE
    arguments.models = arguments.models or (startup.MODELS if arguments.startup else known)
    takes_files = not arguments.shapes
    if unknown := [
        name for name in arguments.models if not (name in known or (takes_files and suite.find_model(name)))
    ]:
        parser.error(f"neither in the suite nor a file: {', '.join(unknown)}")
    return arguments


def measure_each(
    names: list[str],
    blank: type[R],
    measure_case: Callable[[str, suite.Case, Path], R],
    line: Callable[[R], str],
    load_case: Callable[[str, Path], suite.Case] = suite.load_case,
) -> list[R]:
    """Prints each row as it comes."""
    rows = []
    for name in names:
        with tempfile.TemporaryDirectory() as scratch:
            try:
                case = load_case(name, Path(scratch))
            except (FileNotFoundError, DecodeError) as error:
                rows.append(blank(name, failures={"every engine": str(error)}))
            else:
                rows.append(measure_case(name, case, Path(scratch)))
        print(line(rows[-1]), flush=True)
    return rows


def time_runs(names: list[str], setting: table.Setting) -> tuple[Sequence[Row], str]:
    print(table.heading(), flush=True)
    rows = measure_each(
        names, Row, lambda name, case, _: measure(name, case, setting.threads, setting.rounds), table.row_line
    )
    print(table.footing(rows, setting))
    return rows, table.to_json(rows, setting)


def time_widely(names: list[str], setting: table.Setting) -> tuple[Sequence[Row], str]:
    print(table.heading(table.WIDE_COLUMNS), flush=True)
    rows = measure_each(
        wide.row_names(names),
        Row,
        lambda name, case, scratch: wide.measure(name, case, setting.threads, setting.rounds, scratch),
        table.wide_line,
        wide.load_case,
    )
    print(table.footing(rows, setting))
    return rows, table.to_json(rows, setting)


def time_sizes(names: list[str], setting: table.Setting) -> tuple[Sequence[Row], str]:
    print(table.heading(table.SHAPES_COLUMNS), flush=True)
    sweeps = []
    for name in names:
        sweeps.append(shapes.measure(name, setting.threads))
        print(table.shapes_line(sweeps[-1]), flush=True)
    print(f"\n{setting.processor}. Threads: {setting.threads}. The limit is {shapes.LIMIT}.")
    return [], json.dumps({**dataclasses.asdict(setting), "models": list(map(dataclasses.asdict, sweeps))})


def time_starts(names: list[str], setting: table.Setting) -> tuple[Sequence[Row], str]:
    print(table.heading(table.STARTUP_COLUMNS), flush=True)
    rows = measure_each(
        names,
        startup.StartupRow,
        lambda name, case, scratch: startup.measure(name, case, setting.threads, setting.rounds, scratch),
        table.startup_line,
    )
    print(table.startup_footing(rows, setting))
    return rows, table.startup_json(rows, setting)


def main() -> int:
    arguments = parse_arguments()
    missing = export_models.missing(arguments.models)
    if arguments.missing:
        print(*missing)
        return 0
    for name in missing:
        export_models.exported(name)

    setting = table.current_setting(arguments.threads, arguments.rounds)
    modes = {"startup": time_starts, "wide": time_widely, "shapes": time_sizes}
    chosen = next((mode for option, mode in modes.items() if getattr(arguments, option)), time_runs)
    rows, figures = chosen(arguments.models, setting)
    if arguments.json:
        arguments.json.write_text(figures + "\n")
    return int(any(way in row.disagreements for row in rows for way in startup.RIVALS))


if __name__ == "__main__":
    sys.exit(main())
