"""Runs a case's whole model in the ways that Willow can, and holds each to the results of its single steps."""

import json
import os
import signal
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

import willowrt as willow

from .data import Data
from .steps import FLOATS, Finding
from .tolerance import Tolerance

MACHINES = ({}, {"tiles": 4}, {"tiles": 7, "chips": 3}, {"tiles": 60, "tile_bytes": 65536})
#: What an output holds before a run, so that elements which nothing writes show.
STALE_BYTE = 0x5A
#: A larger input decides no shape.
MOST_SHAPE_ELEMENTS = 8
#: In seconds. A forked child that hangs ends itself after this long.
CHILD_PATIENCE = 200


@contextmanager
def blaming(context):
    try:
        yield
    except (willow.Error, Finding) as error:
        raise Finding(f"{context}: {error}") from None


def bits_of(array):
    """Of two NaNs, an instruction passes on the one in its first operand, and the compiler chooses which that is."""
    return (
        np.where(array != array, np.full_like(array, np.nan), array).tobytes()
        if array.dtype.kind == "f"
        else array.tobytes()
    )


def require_same(got, expected):
    for got_results, expected_results in zip(got, expected, strict=True):
        for name, array in expected_results.items():
            if got_results[name].shape != array.shape or bits_of(got_results[name]) != bits_of(array):
                raise Finding(f"the bits of {name} differ from those of the plain engine")


class Checks(Data):
    def __init__(self, case, seed):
        super().__init__(np.random.default_rng([seed, 1]), len(case.feeds))
        self.case, self.model = case, case.model.SerializeToString()
        self.tolerances = [Tolerance(case.steps, feed) for feed in range(self.feeds)]
        self.shapes = self.maybe({name: array.shape for name, array in case.feeds[0].items()}, 0.8)
        #: One engine runs every feed, and then the first again.
        self.order = [*range(self.feeds), 0]
        #: Each case gets one of these, as they are slow.
        self.extra = self.pick(*EXTRAS)

    def compile(self, model=None, **options):
        return willow.compile(model or self.model, **{"shapes": self.shapes, "threads": 1} | options)

    def run(self, engine, index, own_buffers=False):
        feed = {name: array.copy() for name, array in self.case.feeds[index].items()}
        buffers = {value.name: np.empty_like(value.arrays[index]) for value in self.case.outputs if own_buffers}
        for buffer in buffers.values():
            buffer.reshape(-1).view(np.uint8).fill(STALE_BYTE)
        results = engine.run(feed, out=buffers or None)
        for name, array in self.case.feeds[index].items():
            if feed[name].tobytes() != array.tobytes():
                raise Finding(f"the run changed its input {name}")
        return results

    def run_all(self, engine, own_buffers=False):
        return [self.run(engine, index, own_buffers) for index in self.order]

    def verified(self, engine):
        results = self.run_all(engine)
        self.verify(results)
        # A feed may suit several variants, which round differently.
        if engine.report()["variants"] == 1:
            require_same(results[-1:], results[:1])
        return results

    def verify(self, results):
        for index, got in zip(self.order, results, strict=True):
            for value in self.case.outputs:
                if objection := self.tolerances[index].objection(value, got[value.name]):
                    raise Finding(f"feed {index}: {objection}")

    def check(self):
        with blaming("the reference device"):
            self.verified(self.compile(device="reference"))
        for instruction_set in willow.instruction_sets():
            with blaming(f"the CPU with {instruction_set}"):
                results = self.verified(self.compile(instruction_set=instruction_set))
            with blaming(f"the CPU with {instruction_set}, two threads and the caller's buffers"):
                require_same(self.run_all(self.compile(instruction_set=instruction_set, threads=2), True), results)
        disabled = [name for name in willow.optional_passes() if self.chance(0.7)]
        for passes in (willow.optional_passes(), disabled):
            with blaming(f"the CPU without {', '.join(passes)}"):
                self.verified(self.compile(disabled_passes=passes))
        self.check_tiles()
        with blaming(self.extra.__name__), tempfile.TemporaryDirectory() as folder:
            self.extra(self, Path(folder), self.run_all(self.compile()))

    def check_tiles(self):
        machine, streams = self.pick(*MACHINES), self.chance(0.2)
        with blaming(f"the tiles of {machine}, streaming weights: {streams}"):
            try:
                self.verified(self.compile(device=json.dumps({"base": "ipu2", **machine}), stream_weights=streams))
            except willow.OutOfMemoryError:
                if not machine:
                    raise

    def with_other_weights(self):
        """The model with other elements in its weights, and the weights as they should be."""
        model, weights = onnx.load_from_string(self.model), {}
        for tensor in model.graph.initializer:
            array = numpy_helper.to_array(tensor)
            if tensor.name.startswith("w") and array.dtype.kind == "f":
                weights[tensor.name] = array
                tensor.CopyFrom(numpy_helper.from_array(np.ones_like(array), tensor.name))
        return model.SerializeToString(), weights


def cached(checks, folder, plain):
    """An entry for other weights must not be taken, and nor must one that is cut short."""
    checks.run_all(checks.compile(checks.with_other_weights()[0], cache_dir=folder))
    for _ in range(2):
        require_same(checks.run_all(checks.compile(cache_dir=folder)), plain)
    for entry in [path for path in folder.rglob("*") if path.is_file()]:
        start = entry.read_bytes()[: int(entry.stat().st_size * checks.random.random())]
        entry.unlink()
        entry.write_bytes(start)
    require_same(checks.run_all(checks.compile(cache_dir=folder)), plain)


def exported(checks, folder, plain):
    engine = checks.compile()
    checks.run_all(engine)
    engine.save(folder / "model.willow")
    checks.verified(willow.load(folder / "model.willow"))


def external_data(checks, folder, plain):
    """Every tensor is outside the model, shape operands too, and the working directory is another."""
    model, path = onnx.load_from_string(checks.model), folder / "model.onnx"
    onnx.save(model, path, save_as_external_data=True, location="data", size_threshold=0, convert_attribute=True)
    require_same(checks.run_all(checks.compile(path)), plain)


def changed_weights(checks, folder, plain):
    model, weights = checks.with_other_weights()
    engine = checks.compile(model, constant_weights=False)
    checks.run(engine, 0)
    engine.set_weights({spec.name: weights[spec.name] for spec in engine.weights if spec.name in weights})
    checks.verified(engine)


def chosen_outputs(checks, folder, plain):
    """Any tensors of the model, in place of its outputs."""
    values = [value for step in checks.case.steps for value in step.outputs if checks.chance(0.3)]
    if values:
        checks.case = replace(checks.case, outputs=values)
        checks.verified(checks.compile(outputs=[value.name for value in values]))


def streamed(checks, folder, plain):
    """A stream gives what feeding an output back by hand does."""
    feed, engine = checks.case.feeds[0], checks.compile()
    data = {name: array for name, array in feed.items() if array.dtype in FLOATS and array.size > MOST_SHAPE_ELEMENTS}
    pairs = [(y, x) for y, a in plain[0].items() for x, b in data.items() if (a.dtype, a.shape) == (b.dtype, b.shape)]
    if not pairs:
        return
    output, state = checks.pick(*pairs)
    stream, rest = engine.stream({output: state}), {name: array for name, array in feed.items() if name != state}
    for turn in range(3):
        try:
            expected = engine.run(feed)
        except willow.Error:
            # The sizes that depend on this data do not fit together.
            return
        feed = rest | {state: expected.pop(output)}
        require_same([stream.run(rest if turn else checks.case.feeds[0])], [expected])
        require_same([stream.state], [{state: feed[state]}])


def checker_complaint(model):
    try:
        onnx.checker.check_model(model)
    except onnx.checker.ValidationError as error:
        return str(error)
    return None


def written_back(checks, folder, plain):
    """The optimised model is sound ONNX, for every feed."""
    model = willow.optimize(checks.model).serialize()
    if (complaint := checker_complaint(model)) and not checker_complaint(checks.model):
        raise Finding(complaint)
    checks.verified(checks.compile(model, device="reference"))


def concurrent(checks, folder, plain):
    engine = checks.compile(threads=2)
    checks.run_all(engine)
    with ThreadPoolExecutor(3) as threads:
        for results in list(threads.map(checks.run_all, [engine] * 3)):
            checks.verify(results)


def forked(checks, folder, plain):
    engine = checks.compile(threads=2)
    checks.run_all(engine)
    child = os.fork()
    if child == 0:
        status = 1
        signal.alarm(CHILD_PATIENCE)
        try:
            checks.verified(engine)
            status = 0
        finally:
            os._exit(status)
    if status := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]):
        raise Finding(f"the child ended with status {status}")


EXTRAS = (cached, exported, external_data, changed_weights, chosen_outputs, streamed, written_back, concurrent, forked)
