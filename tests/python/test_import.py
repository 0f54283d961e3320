"""Whole graphs: shape arithmetic, control flow, functions and the ways to store a tensor."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx_cases import (
    assert_agrees,
    assert_matches_onnxruntime,
    declare,
    each_device,
    floats,
    has_tiles,
    longs,
    model_of,
    parse,
)

import willowrt as willow

pytestmark = each_device

CONSTANTS = """<int64 zero = {0}, int64 one = {1}, int64 two = {2}, int64 nine = {9}, int64[1] first = {0},
                int64[1] second = {1}, int64[1] rest = {-1}, float fzero = {0}, float fone = {1}, float part = {0.3}>"""
SIZES = [(4, 6), (2, 10), (7, 8), (3, 4)]


def on_sizes(nodes, result="float"):
    """`nodes` compute y from x[N,M], its shape `s`, and its sizes `n` and `m`."""
    start = "s = Shape(x)  n = Gather(s, zero)  m = Gather(s, one)"
    return parse(f"g (float[N,M] x) => ({result}[] y) {CONSTANTS} {{ {start}  {nodes} }}")


@pytest.mark.parametrize(
    "nodes",
    [
        "h = Div(m, two)  u = Unsqueeze(h, first)  t = Concat<axis=0>(rest, u)  y = Reshape(x, t)",
        "r = Range(one, m, two)  y = Gather<axis=1>(x, r)",
        "f = Cast<to=1>(m)  r = Range(fzero, f, fone)  y = Add(x, r)",
        "u = Unsqueeze(n, first)  t = Concat<axis=0>(u, second)  y = Tile(x, t)",
        "i = Cast<to=6>(s)  f = Cast<to=1>(i)  t = Cast<to=7>(f)  y = ConstantOfShape(t)",
        "p = Mod(m, nine)  u = Unsqueeze(p, first)  t = Concat<axis=0>(first, u, second, u)  y = Pad(x, t)",
        "h = Div(s, two)  y = Slice(x, h, s)",
        "e = Equal(s, rest)  t = Where(e, second, s)  y = Expand(part, t)",
        "t = Mul(s, two)  y = Resize(x, , , t)",
        "t = Add(s, one)  y = Cast<to=1>(t)",
        "f = Cast<to=1>(s)  p = Mul(f, part)  c = Floor(p)  t = Cast<to=7>(c)  y = Expand(part, t)",
        "f = Cast<to=1>(s)  p = Mul(f, part)  c = Ceil(p)  t = Cast<to=7>(c)  y = Expand(part, t)",
        "f = Cast<to=1>(s)  r = Sqrt(f)  t = Cast<to=7>(r)  y = Resize(x, , , t)",
        "r = Range(zero, n, one)  t = ReduceSum(r)  y = Expand(part, t)",
        "t = Constant<value_floats=[0.7, 1.5]>()  y = Resize(x, , t)",
    ],
)
def test_shape_arithmetic_compiles_once(device, nodes):
    engine = assert_matches_onnxruntime(on_sizes(nodes), device, *({"x": floats(*size)} for size in SIZES))
    # A tile program is for fixed shapes.
    assert engine.report()["compiles"] == (len(set(SIZES)) if has_tiles(device) else 1)


@pytest.mark.parametrize(
    "nodes",
    [
        "d = Sub(m, nine)  q = Div(d, two)  u = Unsqueeze(q, first)  y = Slice(x, first, u, second)",
        "a = Mod(n, two)  u = Unsqueeze(a, first)  y = ReduceSum<keepdims=0>(x, u)",
        """c = Less(n, m)  p = Mod(n, two)  e = Equal(p, zero)  b = And(c, e)
           y = If(b) <then_branch = t () => (float[] a) { a = Transpose(x) },
                      else_branch = e () => (float[] a) { a = Unsqueeze(x, first) }>""",
    ],
)
def test_other_sizes_get_their_own_answers(device, nodes):
    assert_matches_onnxruntime(on_sizes(nodes), device, *({"x": floats(*size)} for size in SIZES))


def test_a_long_chain_of_slices_stays_quick(device):
    nodes = "  ".join(f"x{i + 1} = Slice(x{i}, second, rest)" for i in range(60))
    model = parse(f"g (float[N] x0) => (float[] x60) {CONSTANTS} {{ {nodes} }}")
    assert_matches_onnxruntime(model, device, *({"x0": floats(size)} for size in [200, 121, 7]))


def test_shapes_come_from_small_inputs(device):
    model = parse("g (float[4,6] x, int64[3] t) => (float[] y) { y = Reshape(x, t) }")
    shapes = [longs(2, 3, 4), longs(6, 2, 2), longs(0, -1, 2), longs(-1, 0, 1)]
    assert_matches_onnxruntime(model, device, *({"x": floats(4, 6), "t": shape} for shape in shapes))


@pytest.mark.parametrize("length", [5, None])
def test_lengths_that_a_network_predicts_from_a_few_tokens_compile_once(device, length):
    model = parse("""g () => (float[] y) <int64 zero = {0}, int64 one = {1}> {
        rows = Gather(table, ids)  a = Abs(rows)  s = ReduceSum<keepdims=0>(a)  n = Cast<to=7>(s)
        r = Range(zero, n, one)  y = Cast<to=1>(r) }""")
    model.graph.input.append(declare("ids", longs(), [length]))
    model.graph.initializer.append(numpy_helper.from_array(np.round(floats(20, 16)), "table"))
    engine = assert_matches_onnxruntime(model, device, *({"ids": np.arange(i, i + 5)} for i in range(4)))
    assert has_tiles(device) or engine.report()["compiles"] == 1


def test_slice_bounds_come_from_small_inputs(device):
    model = parse("g (float[N] x, int64[1] a, int64[1] b, int64[1] c) => (float[] y) { y = Slice(x, a, b, , c) }")
    bounds = [(1, 5, 1), (2, 2**63 - 1, 1), (-3, 20, 2), (5, 2, 1), (-1, -(2**63), -1), (-(2**63), 4, 1), (7, 0, -2)]
    feeds = [{"x": floats(9), "a": longs(a), "b": longs(b), "c": longs(c)} for a, b, c in bounds]
    assert_matches_onnxruntime(model, device, *feeds)


def test_scales_come_from_small_inputs(device):
    model = parse("g (float[1,1,4,6] x, float[4] s) => (float[] y) { y = Resize(x, , s) }")
    scales = [np.array([1, 1, scale, 2], np.float32) for scale in [2, 0.5, 2]]
    assert_matches_onnxruntime(model, device, *({"x": floats(1, 1, 4, 6), "s": s} for s in scales))


def test_declared_shapes_are_not_trusted(device):
    model = parse("g (float[N,N] x) => (float[1,1] y) <float[9] t> { t = Transpose(x)  y = Neg(t) }")
    engine = willow.compile(model, device=device)
    for x in [floats(3, 3), floats(2, 5)]:
        assert_agrees(engine.run({"x": x})["y"], -x.T)


def test_an_input_without_a_shape_takes_any_rank(device):
    model = parse("g (float[] x) => (float[] y) { y = Transpose(x) }")
    assert_matches_onnxruntime(model, device, {"x": floats(2, 3)}, {"x": floats(2, 3, 4)}, {"x": floats(5)})


def test_nested_ifs_on_data(device):
    model = parse(f"""g (float[N,80] x) => (float[] y, float[] z) {CONSTANTS} {{
        s = Shape(x)  total = ReduceSum<keepdims=0>(x)  c = Greater(total, fzero)
        y, z = If(c) <
          then_branch = t () => (float[] a, float[] b) <float k = {{3}}> {{ a = Mul(x, k)  b = Expand(part, s) }},
          else_branch = e () => (float[] a, float[] b) <float k = {{-200}}> {{
            d = Less(total, k)
            a = If(d) <then_branch = tt () => (float[] r) {{ r = Add(x, k) }},
                       else_branch = ee () => (float[] r) {{ r = Identity(x) }}>
            b = Sub(a, total) }}> }}""")
    feeds = [{"x": np.full((rows, 80), value, np.float32)} for rows, value in [(2, 1), (2, -1), (3, -1)]]
    engine = assert_matches_onnxruntime(model, device, *feeds)
    assert engine.report()["compiles"] == (2 if has_tiles(device) else 1)


def test_a_small_input_may_choose_between_shapes(device):
    model = parse("""g (bool c, float[2,3] x) => (float[] y) {
        y = If(c) <then_branch = t () => (float[] a) { a = Transpose(x) },
                   else_branch = e () => (float[] b) { b = Neg(x) }> }""")
    assert_matches_onnxruntime(model, device, *({"c": np.array(c), "x": floats(2, 3)} for c in [True, False, True]))


def test_functions_nest_and_take_attributes(device):
    model = parse("""g (float[N,4] x) => (float[] y, float[] z) <float top = {0.5}> {
          y = local.Outer<slope = 0.25>(x, top)
          z = local.Inner(y) }
        <domain: "local", opset_import: ["": 21, "local": 1]>
        Outer <slope> (x, limit) => (y) { t = local.Inner<alpha: float = @slope>(x, limit)  y = Add(t, x) }
        <domain: "local", opset_import: ["": 21]>
        Inner <alpha: float = 2.0, axis> (x, high) => (y) {
          t = LeakyRelu<alpha: float = @alpha>(x)  c = Clip(t, , high)  y = Softmax<axis: int = @axis>(c) }""")
    assert_matches_onnxruntime(model, device, {"x": floats(3, 4)})


def test_nodes_may_come_in_any_order(device):
    model = parse("""g (bool c, float[3] x) => (float[] y) {
        y = If(c) <then_branch = t () => (float[] r) { r = Neg(q)  q = Abs(b) },
                   else_branch = e () => (float[] r) { r = Neg(a) }>
        b = Add(a, a)  a = Exp(x) }""")
    got = willow.compile(model, device=device).run({"c": np.array(True), "x": floats(3)})
    assert_agrees(got["y"], -2 * np.exp(floats(3)))


def test_an_initializer_that_is_an_input_may_be_fed(device):
    model = parse("g (float[2] x, float[2] w = {1, 2}) => (float[] y) { y = Mul(x, w) }")
    assert_matches_onnxruntime(model, device, {"x": floats(2)}, {"x": floats(2), "w": floats(2)}, {"x": floats(2)})


def test_named_outputs_cut_off_what_is_unsupported(device):
    model = parse("g (float[3] x) => (int64[] y) { a = Neg(x)  y = unused.Mystery(a) }")
    assert_agrees(willow.compile(model, device=device, outputs=["a"]).run({"x": floats(3)})["a"], -floats(3))


@pytest.mark.parametrize("raw", [False, True])
@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "?"])
def test_tensors_of_every_type(device, dtype, raw):
    values = np.arange(-600, 600).astype(dtype)
    element = helper.np_dtype_to_tensor_dtype(values.dtype)
    tensor = helper.make_tensor("w", element, [1200], values.tobytes() if raw else values, raw)
    assert_agrees(willow.compile(model_of([], [], ["w"], [tensor]), device=device).run({})["w"], values)


@pytest.mark.parametrize("indices", [longs(1, 5), longs([0, 1], [1, 2])])
def test_constants_of_every_form(device, indices):
    values = numpy_helper.from_array(np.array([3, 4], np.float32), "stored")
    sparse = helper.make_sparse_tensor(values, numpy_helper.from_array(indices), [2, 3])
    dense = np.array([[0, 3, 0], [0, 0, 4]], np.float32)
    forms = {
        "value_float": (1.5, np.array(1.5, np.float32)),
        "value_floats": ([1.5, 2.0], np.array([1.5, 2], np.float32)),
        "value_int": (2**62 + 1, np.array(2**62 + 1)),
        "value_ints": ([-1, 2], longs(-1, 2)),
        "sparse_value": (sparse, dense),
    }
    nodes = [helper.make_node("Constant", [], [name], **{name: value}) for name, (value, _) in forms.items()]
    model = model_of(nodes, [], [*forms, "stored"])
    model.graph.sparse_initializer.append(sparse)
    got = willow.compile(model, device=device).run({})
    for name, (_, expected) in forms.items():
        assert_agrees(got[name], expected)
    assert_agrees(got["stored"], dense)


@pytest.mark.parametrize("one_file", [True, False])
def test_external_data_lies_beside_the_model(device, one_file, tmp_path, monkeypatch):
    x, weights = floats(400), [floats(400) + i for i in range(4)]

    def branch(weight):
        nodes = [helper.make_node("Mul", ["sum", "k"], ["scaled"])]
        outputs = [helper.make_tensor_value_info("scaled", TensorProto.FLOAT, None)]
        return helper.make_graph(nodes, "branch", [], outputs, [numpy_helper.from_array(weight, "k")])

    nodes = [
        helper.make_node("Constant", [], ["b"], value=numpy_helper.from_array(weights[1], "b")),
        helper.make_node("Sum", ["x", "w", "b"], ["sum"]),
        helper.make_node("If", ["c"], ["chosen"], then_branch=branch(weights[2]), else_branch=branch(weights[3])),
        helper.make_node("Reshape", ["chosen", "shape"], ["y"]),
    ]
    stored = {"odd": np.zeros(3, np.int8), "w": weights[0], "shape": longs(20, -1)}
    initializers = [numpy_helper.from_array(array, name) for name, array in stored.items()]
    model = model_of(nodes, [declare("x", x), declare("c", np.array(True))], ["y"], initializers)
    (tmp_path / "blobs").mkdir()
    options = {"all_tensors_to_one_file": one_file, "location": "data", "size_threshold": 0, "convert_attribute": True}
    onnx.save(model, tmp_path / "blobs/model.onnx", save_as_external_data=True, **options)
    # Hugging Face's cache is a folder of links.
    (tmp_path / "snapshot").mkdir()
    for blob in (tmp_path / "blobs").iterdir():
        (tmp_path / "snapshot" / blob.name).symlink_to(blob)
    monkeypatch.chdir(tmp_path)

    engine = willow.compile("snapshot/model.onnx", device=device)
    for condition, weight in [(True, weights[2]), (False, weights[3])]:
        expected = ((x + weights[0] + weights[1]) * weight).reshape(20, 20)
        assert_agrees(engine.run({"x": x, "c": np.array(condition)})["y"], expected)
