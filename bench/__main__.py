"""Times Willow, ONNX Runtime and OpenVINO on the same models and inputs, and prints a Markdown table.

Fails if Willow's outputs differ from a peer's. A model that an engine cannot run is shown as such.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

from google.protobuf.message import DecodeError

from bench import export_models, suite, table
from bench.engines import WILLOW
from bench.measure import Row, measure

DEFAULT_ROUNDS = 7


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
        default=suite.SUITE,
        help=f"the path of an ONNX file, or some of the suite (default: all): {', '.join(suite.SUITE)}",
    )
    cores = len(os.sched_getaffinity(0))
    parser.add_argument("--threads", type=positive, default=cores, help="for each engine (default: %(default)s)")
    parser.add_argument("--rounds", type=positive, default=DEFAULT_ROUNDS, help="of turns (default: %(default)s)")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the figures of every round to FILE")
    # For ./dev, which installs PyTorch only if this prints something.
    parser.add_argument("--missing", action="store_true", help="only list the models that would be exported first")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.models if name not in suite.SUITE and not suite.find_model(name)]:
        parser.error(f"neither in the suite nor a file: {', '.join(unknown)}")
    return arguments


def measure_by_name(name: str, threads: int, rounds: int) -> Row:
    with tempfile.TemporaryDirectory() as scratch:
        try:
            case = suite.load_case(name, Path(scratch))
        except (FileNotFoundError, DecodeError) as error:
            return Row(name, failures={"every engine": str(error)})
        return measure(name, case, threads, rounds)


def main() -> int:
    arguments = parse_arguments()
    missing = export_models.missing(arguments.models)
    if arguments.missing:
        print(*missing)
        return 0
    for name in missing:
        export_models.exported(name)

    print(table.heading(), flush=True)
    rows = []
    for name in arguments.models:
        rows.append(measure_by_name(name, arguments.threads, arguments.rounds))
        print(table.row_line(rows[-1]), flush=True)
    setting = table.current_setting(arguments.threads, arguments.rounds)
    print(table.footing(rows, setting))
    if arguments.json:
        arguments.json.write_text(table.to_json(rows, setting) + "\n")
    return int(any(WILLOW in row.disagreements for row in rows))


if __name__ == "__main__":
    sys.exit(main())
