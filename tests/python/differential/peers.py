"""Holds each step to ONNX Runtime, with its optimiser off. Where they differ, ONNX's reference evaluator decides.

Both run in a process of their own, so that a crash of theirs is never taken for one of Willow's.
"""

import os
import warnings
from dataclasses import replace

import numpy as np
import onnx

from .disputes import has_special_values, is_disputed, reference_may_accuse
from .specification import is_linear_resize, is_nearest_resize, resize
from .steps import FLOATS, HALVES, Finding
from .tolerance import Tolerance, distance
from .workers import Worker, WorkerLost

#: In seconds. A peer that takes longer has no opinion.
PATIENCE = 60


def run_onnxruntime(model, feed):
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    # Otherwise its 8-bit products saturate on processors without VNNI.
    options.add_session_config_entry("session.x64quantprecision", "1")
    return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"], enable_fallback=0).run(None, feed)


def run_onnx_reference(model, feed):
    from onnx.reference import ReferenceEvaluator

    with warnings.catch_warnings(action="ignore"):
        return [np.asarray(result) for result in ReferenceEvaluator(onnx.load_from_string(model)).run(None, feed)]


def same_special_values(a, b):
    return a.shape == b.shape and np.isfinite(distance(a, b)).all()


class Peers:
    def __init__(self):
        self.worker = Worker(PATIENCE)
        #: Of each step that passed.
        self.outcomes = []

    def close(self):
        self.worker.close()

    def ask(self, peer, step, feed, narrowed):
        """Its results with float32 in place of the `narrowed` types, or None if it has none."""
        if step.is_generic:
            step, operands = step.in_float32(step.operands(feed), narrowed)
        else:
            operands = step.operands(feed)
        try:
            return self.worker.call(peer, *step.alone(operands))
        except (RuntimeError, WorkerLost):
            return None

    def opinion(self, peer, step, feed):
        """Its results or None, and float32 if it had to compute float64 in that."""
        doubles = step.is_generic and any(value.dtype == np.float64 for value in step.inputs)
        results = self.ask(peer, step, feed, HALVES)
        if doubles and results is None:
            return self.ask(peer, step, feed, FLOATS), np.float32
        return results, None

    def objection(self, step, feed, results, precision):
        # The operands are the same on both sides, so only this step's rounding counts.
        outputs = [
            replace(value, rounded=step.rounds or (bool(precision) and value.is_float)) for value in step.outputs
        ]
        tolerance = Tolerance([replace(step, outputs=outputs, rounds=step.rounds or bool(precision))], feed, precision)
        for value, result in zip(outputs, results, strict=True):
            got = result.astype(value.dtype) if value.is_float and result.dtype in FLOATS else result
            if objection := tolerance.objection(value, got):
                return objection
        return None

    def check(self, step, feed):
        self.outcomes.append(self.outcome(step, feed))

    def outcome(self, step, feed):
        if is_disputed(step, feed):
            return "left open by the standard"
        if is_nearest_resize(step):
            if objection := self.objection(step, feed, [resize(step, step.operands(feed))], None):
                raise Finding(f"{step}, feed {feed}: by the specification, {objection}")
            return "confirmed by the specification"
        objections, opinions = [], []
        for name, peer in (("ONNX Runtime", run_onnxruntime), ("ONNX's reference", run_onnx_reference)):
            results, precision = self.opinion(peer, step, feed)
            if results is None:
                continue
            objection = self.objection(step, feed, results, precision)
            if not objection:
                return f"confirmed by {name}"
            if objections or peer is run_onnxruntime or reference_may_accuse(step, feed):
                objections.append(f"in {name}, {objection}")
                opinions.append(results)
        if not objections:
            return "run by no peer"
        if is_linear_resize(step) and not self.objection(step, feed, [resize(step, step.operands(feed))], None):
            return "confirmed by the specification"
        # Each peer has its own ways with NaN and infinity, so those count only where both have the same.
        if has_special_values(step, feed) and not (len(opinions) == 2 and all(map(same_special_values, *opinions))):
            return "left open by the standard"
        raise Finding(f"{step}, feed {feed}: {'; '.join(objections)}")

    def check_refusal(self, step, feed, error):
        if self.opinion(run_onnxruntime, step, feed)[0] is not None:
            raise Finding(f"{step}, feed {feed}: ONNX Runtime runs it, but Willow says: {error}")
