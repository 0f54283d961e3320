"""docs/operators.md, which is made by running every op. Running this file as a script rewrites it."""

import itertools
import re
from collections import defaultdict
from operator import attrgetter
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper
from op_samples import samples_by_op

import willowrt as willow

PAGE = Path(__file__).parents[2] / "docs/operators.md"
COLUMNS = ["Op", "Opsets", "Types", "Refused", "CPU", "Tiles", "Reference"]
OLDEST_OPSET = 6
TILES = {"base": "ipu2", "tiles": 4}
#: A type counts as refused when this many of an op's samples have failed with it.
MOST_SAMPLES = 6
#: The input whose types are listed, where that is not the first.
TYPED_INPUT = {"OneHot": 2, "Where": 1}

FLOATS = ["float", "float16", "bfloat16", "double"]
INTEGERS = [f"{sign}int{bits}" for sign in ["", "u"] for bits in [8, 16, 32, 64]]
NARROW = ["float8e4m3fn", "float8e4m3fnuz", "float8e5m2", "float8e5m2fnuz", "float8e8m0", "float4e2m1"]
NARROW += ["int4", "uint4", "int2", "uint2"]
TYPES = [*FLOATS, *INTEGERS, "bool", "string", *NARROW, "complex64", "complex128"]
GROUPS = {"floats": FLOATS, "integers": INTEGERS, "signed": INTEGERS[:4], "unsigned": INTEGERS[4:], "narrow": NARROW}

INTRODUCTION = f"""# Operators

Every op of ONNX {onnx.__version__} for inference. [ONNX support](onnx.md) has ONNX Runtime's own ops, and the variants
that are refused. This page is generated, by running one node of each op with each type and reading the engine's report:

    .venv/bin/python tests/python/test_operator_table.py

| Column | Holds |
|---|---|
| Opsets | Those that brought a version of the op, from the one in force at opset {OLDEST_OPSET} |
| Types | Those that ran, of all that ONNX allows for its data. Empty if it has no such input, or has subgraphs |
| Refused | The others |
| CPU | How it ran there, by type |
| Tiles, Reference | How it ran with the first of its types on a simulated accelerator, and on the device `reference` |

Types have ONNX's names. `floats` are float, float16, bfloat16 and double; `integers`, `signed` and `unsigned` are those
of 8 to 64 bits; `narrow` are the floats of 8 and 4 bits and the integers of 4 and 2.

| Word | The op |
|---|---|
| kernel | Runs on the device's tuned kernels alone |
| evaluator | Runs, in whole or in part, on the reference evaluator, as steps of the device's program |
| host | Leaves the device, in whole or in part, so the model is split |
| moved | Only moves elements. Within a model that is often a view, and costs nothing |
| folded | Is resolved when the model is compiled |

Other attributes, shapes and neighbours can change the way. [`report()`](engine.md#the-report) tells it for a model.
"""


def tensor_type_in(declared):
    """None for a map."""
    while (kind := declared.WhichOneof("value")) in ("sequence_type", "optional_type"):
        declared = getattr(declared, kind).elem_type
    return declared.tensor_type if kind == "tensor_type" else None


def varied_inputs(sample):
    """The inputs whose element type is tried out, with the types that each allows. The one that is listed is first."""
    node = sample.node
    formal = onnx.defs.get_schema(node.op_type, sample.opset, node.domain).inputs
    tensors = {value.name: tensor_type_in(value.type) for value in sample.model.graph.input}
    inputs = {name: formal[min(i, len(formal) - 1)] for i, name in enumerate(node.input) if tensors.get(name)}
    if not inputs or any(attribute.HasField("g") for attribute in node.attribute):
        return {}
    first = node.input[TYPED_INPUT.get(node.op_type, 0)]

    def allowed(name):
        return set(re.findall(r"tensor\((\w+)\)", " ".join(inputs[name].types)))

    def follows(name):
        """As weights follow the floats that they scale."""
        are_floats = tensors[name].elem_type == tensors[first].elem_type == TensorProto.FLOAT
        return inputs[name].type_str == inputs[first].type_str or are_floats

    return {name: allowed(name) for name in [first, *inputs] if follows(name)}


def converted(value, dtype):
    """Whole numbers that fit stay. The others become 1, so that none rounds to a zero that is divided by."""
    if isinstance(value, list):
        return [converted(item, dtype) for item in value]
    if value is None or value.dtype == dtype:
        return value
    numbers = np.ones(value.shape) if value.dtype.kind in "OU" else value.astype(float)
    numbers = np.where(
        (numbers == numbers.round()) & (abs(numbers) < 2 ** (15 if dtype.itemsize > 1 else 7)), numbers, 1
    )
    return np.asarray(numbers.astype(int).astype(str if dtype.kind == "O" else dtype))


def report_of(sample, type_name, device):
    """None if the sample is refused with that type."""
    model, feed = onnx.ModelProto(), sample.feed()
    model.CopyFrom(sample.model)
    varied = varied_inputs(sample)
    for value in model.graph.input:
        if type_name in varied.get(value.name, []):
            element = tensor_type_in(value.type).elem_type = TensorProto.DataType.Value(type_name.upper())
            feed[value.name] = converted(feed[value.name], helper.tensor_dtype_to_np_dtype(element))
    try:
        engine = willow.compile(model, device=device, threads=1)
        engine.run(feed)
    except willow.Error:
        return None
    return engine.report()


def way_of(report):
    home = report["device"] if report["device"] in ("cpu", "reference") else "tile"
    if any(not partition["target"].startswith(home) for partition in report["partitions"]):
        return "host"
    kernels = {step["kernel"] for step in report["steps"] if step["nodes"] and not step["kernel"].endswith("Sizes")}
    if kernels <= {"cpu.Copy"}:
        return "moved" if kernels else "folded"
    return "evaluator" if kernels & {step["kernel"] for step in report["reference_ops"]} else "kernel"


def listed(names):
    for group, members in GROUPS.items():
        if set(members) <= set(names):
            names = list(dict.fromkeys(group if name in members else name for name in names))
    return ", ".join(names)


def cells_of(samples):
    """Types, refused types, and the way on each device."""
    allowed = next(iter(varied_inputs(samples[0]).values()), [])
    types = [name for name in TYPES if name in allowed]
    ran, by_way = {}, defaultdict(list)
    for name in types or [None]:
        for sample in samples[:MOST_SAMPLES]:
            if report := report_of(sample, name, "cpu"):
                ran[name] = sample
                by_way[way_of(report)].append(name)
                break
    assert ran, f"no sample of {samples[0].node.op_type} runs"
    first, sample = next(iter(ran.items()))
    on_cpu = "; ".join(way if len(by_way) == 1 else f"{way}: {listed(names)}" for way, names in by_way.items())
    ways = [on_cpu, *(way_of(report_of(sample, first, device)) for device in (TILES, "reference"))]
    # The reference device runs every node that importing leaves. The others still copy the result to the output.
    if ways[-1] == "folded":
        ways = ["folded"] * len(ways)
    return [listed([name for name in types if (name in ran) == wanted]) for wanted in (True, False)] + ways


def opsets_of(schemas):
    """A last version that is deprecated only marks the op's removal."""
    versions = [schema.since_version for schema in schemas[: -1 if schemas[-1].deprecated else None]]
    first = max((version for version in versions if not schemas[0].domain and version <= OLDEST_OPSET), default=0)
    return ", ".join(str(version) for version in versions if version >= first)


def page():
    samples, text = samples_by_op(), INTRODUCTION
    schemas = sorted(onnx.defs.get_all_schemas_with_history(), key=attrgetter("domain", "name", "since_version"))
    for domain, in_domain in itertools.groupby(schemas, attrgetter("domain")):
        if domain.endswith("training"):
            continue
        text += f"\n## {domain or 'ai.onnx'}\n\n| {' | '.join(COLUMNS)} |\n{'|---' * len(COLUMNS)}|\n"
        for op, history in itertools.groupby(in_domain, attrgetter("name")):
            assert samples[domain, op], f"op_samples.py needs a sample of {op}"
            text += f"| {' | '.join([op, opsets_of(list(history)), *cells_of(samples[domain, op])])} |\n"
    return text


def test_the_page_is_up_to_date():
    assert PAGE.read_text().splitlines() == page().splitlines(), f"to rewrite it, run {Path(__file__).name} as a script"


if __name__ == "__main__":
    PAGE.write_text(page())
