"""The suites that `--suite` names: the models of each, and how it is timed and printed."""

import dataclasses
import json
import statistics
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from google.protobuf.message import DecodeError

from bench import (
    export_models,
    features,
    growth,
    half,
    packages,
    pictures,
    profile,
    quantized,
    serving,
    shapes,
    startup,
    suite,
    sweep,
    sweep_cases,
    table,
    torch_compile,
    wide,
)
from bench.engines import ENGINES
from bench.measure import Row, measure
from bench.table import Setting
from bench.worker import in_fresh_process

#: The rows whose outputs were compared, and every figure as JSON.
Results = tuple[Sequence[Row], str]

R = TypeVar("R", bound=Row)


def _measure_each(
    names: Sequence[str],
    setting: Setting,
    columns: Sequence[str],
    blank: type[R],
    measure_case: Callable[[str, suite.Case, int, int, Path], R],
    line: Callable[[R], str],
    load_case: Callable[[str, Path], suite.Case] = wide.load_case,
) -> list[R]:
    """Prints each row as it comes."""
    print(table.heading(columns), flush=True)
    rows = []
    for name in wide.row_names(names):
        with tempfile.TemporaryDirectory() as scratch:
            try:
                case = load_case(name, Path(scratch))
            except (FileNotFoundError, DecodeError) as error:
                rows.append(blank(name, failures={"every engine": str(error)}))
            else:
                rows.append(measure_case(name, case, setting.threads, setting.rounds, Path(scratch)))
        print(line(rows[-1]), flush=True)
    return rows


def _finish(rows: Sequence[Row], setting: Setting, summary: Sequence[str] = ()) -> Results:
    print(table.footing(rows, setting, summary))
    return rows, table.to_json(rows, setting)


def _finish_serving(rows: Sequence[Row], setting: Setting, summary: str) -> Results:
    print("", summary, *table.setting_and_notes(rows, setting), sep="\n")
    return rows, table.to_json(rows, setting, serving.SERVING_ENGINES[1:])


def _uncompared(models: object, setting: Setting) -> Results:
    """For a suite that has figures but no rows."""
    return [], json.dumps({**dataclasses.asdict(setting), "models": models}, indent=2)


def time_runs(names: Sequence[str], setting: Setting) -> Results:
    def measure_case(name: str, case: suite.Case, threads: int, rounds: int, _scratch: Path) -> Row:
        return measure(name, case, threads, rounds, half.HALF_ENGINES if is_half else ENGINES)

    is_half = setting.precision == "half"
    if not is_half:
        return _finish(_measure_each(names, setting, table.COLUMNS, Row, measure_case, table.row_line), setting)
    rows = _measure_each(names, setting, half.COLUMNS, Row, measure_case, half.line, half.load_case)
    return _finish(rows, setting, half.summary(rows))


def _time_widely(names: Sequence[str], setting: Setting) -> Results:
    return _finish(_measure_each(names, setting, wide.COLUMNS, Row, wide.measure, wide.line), setting)


def _time_quantized(names: Sequence[str], setting: Setting) -> Results:
    return _finish(_measure_each(names, setting, quantized.COLUMNS, Row, quantized.measure, quantized.line), setting)


def _time_busy(names: Sequence[str], setting: Setting) -> Results:
    rows = _measure_each(names, setting, serving.BUSY_COLUMNS, serving.BusyRow, serving.measure_busy, serving.busy_line)
    return _finish_serving(rows, setting, "Times and ratios are those beside one busy process.")


def _time_callers(names: Sequence[str], setting: Setting) -> Results:
    rows = _measure_each(names, setting, serving.CALLERS_COLUMNS, Row, serving.measure_callers, serving.callers_line)
    return _finish_serving(rows, setting, f"Times are for each result, with {serving.CALLERS} callers at once.")


def _time_frames(names: Sequence[str], setting: Setting) -> Results:
    with tempfile.TemporaryDirectory() as scratch:
        cases = [suite.load_case(name, Path(scratch)) for name in names]
        row = serving.measure_frames(", ".join(names), cases, setting.threads, setting.rounds)
    print(table.heading(serving.FRAME_COLUMNS), *serving.frame_lines(row), sep="\n")
    return _finish_serving([row], setting, f"{row.model} in series, at {serving.FRAME_RATE} frames a second.")


def _time_sizes(names: Sequence[str], setting: Setting) -> Results:
    print(table.heading(shapes.COLUMNS), flush=True)
    sweeps = []
    for name in names:
        sweeps.append(shapes.measure(name, setting.threads))
        print(shapes.line(sweeps[-1]), flush=True)
    print(f"\n{setting.processor}. Threads: {setting.threads}. The limit is {shapes.LIMIT}.")
    return _uncompared(list(map(dataclasses.asdict, sweeps)), setting)


def _time_pictures(names: Sequence[str], setting: Setting) -> Results:
    print(table.heading(pictures.COLUMNS), flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        models = {name: suite.load_case(name, Path(scratch)).model for name in names}
        figures = {
            name: pictures.measure(model, setting.threads, setting.rounds, Path(scratch))
            for name, model in models.items()
        }
    print(f"\n{setting.processor}. Threads: {setting.threads}.")
    return _uncompared(figures, setting)


def _time_packages(names: Sequence[str], setting: Setting) -> Results:
    print(table.heading(packages.COLUMNS), flush=True)
    figures = {name: packages.measure(name, setting.rounds) for name in names}
    print(f"\n{setting.processor}. Each package chooses its threads.")
    return _uncompared(figures, setting)


def _time_torch(names: Sequence[str], setting: Setting) -> Results:
    print(table.heading(torch_compile.COLUMNS), flush=True)
    figures = {name: torch_compile.measure(name, setting.threads) for name in names}
    mean = statistics.geometric_mean(row["ratio"] for row in figures.values())
    print(f"\nGeometric mean: {mean:.2f}. {setting.processor}. Threads: {setting.threads}.")
    return _uncompared(figures, setting)


def _time_ops(names: Sequence[str], setting: Setting) -> Results:
    print(table.heading(sweep.COLUMNS), flush=True)
    figures = {name: sweep.measure(name, setting.threads) for name in names}
    mean = statistics.geometric_mean(ratio for row in figures.values() for ratio in row.values())
    print(f"\nGeometric mean: {mean:.2f}. {setting.processor}. Threads: {setting.threads}.")
    return _uncompared(figures, setting)


def _time_features(names: Sequence[str], setting: Setting) -> Results:
    print(table.heading(features.COLUMNS), flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        cases = {name: suite.load_case(name, Path(scratch)) for name in names}
        figures = {name: features.measure(name, case, Path(scratch), setting.threads) for name, case in cases.items()}
    return _uncompared(figures, setting)


def _time_growth(names: Sequence[str], setting: Setting) -> Results:
    print(table.heading(growth.COLUMNS), flush=True)
    return _uncompared({name: growth.measure(name, setting.rounds) for name in names}, setting)


def _time_starts(names: Sequence[str], setting: Setting) -> Results:
    rows = _measure_each(names, setting, startup.COLUMNS, startup.StartupRow, startup.measure, startup.line)
    print(startup.footing(rows, setting))
    return rows, startup.to_json(rows, setting)


def profile_each(names: Sequence[str], setting: Setting) -> Results:
    """A round is one run."""
    profiles = {}
    for name in wide.row_names(names):
        with tempfile.TemporaryDirectory() as scratch:
            case = dataclasses.replace(wide.load_case(name, Path(scratch)), precision=setting.precision)
            profiles[name] = in_fresh_process(profile.profile_of, case, setting.threads, setting.rounds)
        print(profile.describe(name, profiles[name]), flush=True)
    return _uncompared(profiles, setting)


@dataclass(frozen=True)
class Mode:
    summary: str
    models: Sequence[str]
    time: Callable[[Sequence[str], Setting], Results] = time_runs
    #: Fewer where turns are long, which keeps the suite to about two minutes.
    rounds: int = 7
    takes: Callable[[str], bool] = suite.is_known


MODES = {
    "main": Mode("the models that Willow is tuned on", suite.SUITE),
    "varied": Mode("models of other families, which it is tuned on too", tuple(export_models.VARIED)),
    "unseen": Mode("models of other families, chosen to judge the tuning", tuple(export_models.UNSEEN)),
    "batch": Mode("batches of 8 and 32", tuple(suite.BATCHES), rounds=3),
    "call": Mode("the cost of a call from Python", suite.CALLS),
    "quantized": Mode("quantised models and decoders", quantized.MODELS, _time_quantized, rounds=5),
    "wide": Mode("models of every kind, against ONNX Runtime alone", wide.MODELS, _time_widely),
    "busy": Mode("beside a busy process", serving.MODELS, _time_busy, rounds=5),
    "callers": Mode("several callers on one engine", serving.MODELS, _time_callers, rounds=5),
    "frames": Mode("models in series, at a frame rate", serving.FRAME_MODELS, _time_frames),
    "pictures": Mode("from a JPEG file to its label", ("shufflenet-v2",), _time_pictures, rounds=3),
    "packages": Mode(
        "packages that call ONNX Runtime", tuple(packages.JOBS), _time_packages, 3, packages.JOBS.__contains__
    ),
    "torch": Mode("torch.compile", tuple(torch_compile.MODELS), _time_torch, 1, torch_compile.MODELS.__contains__),
    "ops": Mode(
        "single ops, against ONNX Runtime alone", tuple(sweep_cases.CASES), _time_ops, 1, sweep_cases.CASES.__contains__
    ),
    "features": Mode("each feature, through each interface", features.MODELS, _time_features, 1),
    "growth": Mode("jobs of ten times the size", tuple(growth.CASES), _time_growth, 3, growth.CASES.__contains__),
    "startup": Mode("start-up, and the memory that it adds", startup.MODELS, _time_starts),
    "shapes": Mode("first runs at new sizes", tuple(shapes.SWEEPS), _time_sizes, takes=shapes.SWEEPS.__contains__),
}
