"""Loop and Scan, alone and nested with If, against ONNX Runtime or NumPy."""

import itertools

import numpy as np
import pytest
from onnx_cases import assert_agrees, assert_matches_onnxruntime, each_device, floats, has_tiles, parse, stays_on_tiles

import willowrt as willow

pytestmark = each_device

#: More elements than the compiler follows, so that what depends on it is data.
X = floats(5, 20)
#: More turns than are ever unrolled.
MANY = 1100

HALVING = """g (float[5,20] x, int64 n, bool go) => (float[] y) <float half = {0.5}, float least = {0.1}> {
    y = Loop(%s, x) <body = b (int64 i, bool c, float[5,20] v) => (bool more, float[] w) {
        w = Mul(v, half)  top = ReduceMax<keepdims = 0>(w)  more = Greater(top, least) }> }"""

STACKING = """g (float[N,20] x, int64 n, bool go) => (float[] y, float[] ys, int64[] turns) {
    y, ys, turns = Loop(n, go, x) <body = b (int64 i, bool c, float[N,20] v)
        => (bool d, float[] w, float[N,20] s, int64 t) {
        d = Identity(c)  s = Tanh(v)  w = Add(s, x)  t = Identity(i) }> }"""


def feed(n, go=True, x=X):
    return {"x": x, "n": np.array(n, np.int64), "go": np.array(go)}


def check(model, device, *feeds):
    engine = assert_matches_onnxruntime(model, device, *feeds)
    assert not has_tiles(device) or stays_on_tiles(engine)
    return engine


@pytest.mark.parametrize("opset", [9, 11, 13, 21])
@pytest.mark.parametrize("limits", ["n, go", 'n, ""', '"", go', '"", ""'])
def test_stops_at_the_trip_count_or_the_condition(device, opset, limits):
    feeds = [feed(3), feed(0), feed(-2), feed(2**63 - 1), feed(3, go=False), feed(9, x=X / 8)]
    assert check(parse(HALVING % limits, opset), device, *feeds).report()["compiles"] == 1


def test_carried_values_are_not_taken_for_their_first(device):
    model = parse("""g (float[5,20] x, int64 n, bool go) => (int64[] a, int64[] b, float[] y)
        <int64 zero = {0}, int64 one = {1}> {
        a, b, y = Loop(n, go, zero, one, zero_row) <body = body (int64 i, bool c, int64 p, int64 q, float[20] v)
            => (bool d, int64 r, int64 s, float[] w) <int64 five = {5}> {
            d = Identity(c)  r = Identity(q)  s = Add(p, q)  k = Mod(p, five)  row = Gather(x, k)  w = Add(v, row) }>
        zero_row = Gather(x, zero) }""")
    assert_matches_onnxruntime(model, device, feed(80), feed(1), feed(0))


@pytest.mark.parametrize("element", ["float", "float16"])
def test_carried_values_swap(device, element):
    model = parse(f"""g ({element}[5,20] x, int64 n, bool go) => ({element}[] a, {element}[] b) {{
        m = Neg(x)
        a, b = Loop(n, go, x, m) <body = body (int64 i, bool c, {element}[5,20] p, {element}[5,20] q)
            => (bool d, {element}[] r, {element}[] s) {{ d = Identity(c)  r = Identity(q)  s = Identity(p) }}> }}""")
    check(model, device, *(feed(n, x=X.astype("f" if element == "float" else "e")) for n in range(4)))


def test_counter_and_condition_may_be_lists(device):
    model = parse("""g (int64[1] n, bool[1] go) => (int64[] ys) {
        ys = Loop(n, go) <body = b (int64[1] i, bool[1] c) => (bool[1] d, int64[1] s) {
            d = Identity(c)  s = Mul(i, i) }> }""")
    check(model, device, {"n": np.array([4], np.int64), "go": np.array([True])})


def test_scan_outputs_have_a_row_for_each_turn(device):
    check(parse(STACKING), device, feed(3), feed(1), feed(MANY, x=X[:1]), feed(4, x=X[:2]))


@pytest.mark.parametrize("inputs", [feed(0), feed(-1), feed(3, go=False)])
def test_no_turn_gives_empty_scan_outputs(device, inputs):
    outputs = willow.compile(parse(STACKING), device=device).run(inputs)
    assert_agrees(outputs["y"], X)
    assert not np.shares_memory(outputs["y"], X)
    assert (outputs["ys"].shape, outputs["turns"].shape) == ((0, 5, 20), (0,))


def test_loops_and_branches_nest_and_capture(device):
    model = parse("""g (float[5,20] x, int64 n, bool go) => (float[] y) <float zero = {0}, float rate = {0.3}> {
        t = Transpose(x)  gram = MatMul(t, x)
        y = If(go) <else_branch = e () => (float[] u) { u = Neg(x) }, then_branch = th () => (float[] z) {
            z = Loop(n, go, x) <body = outer (int64 i, bool c, float[5,20] v) => (bool d, float[] w) {
                d = Identity(c)  sum = ReduceSum<keepdims = 0>(v)  high = Greater(sum, zero)
                w = If(high) <then_branch = a () => (float[] less) { less = Sub(v, rate) },
                    else_branch = b () => (float[] last) {
                        last = Loop(i, c, v) <body = inner (int64 j, bool k, float[5,20] p) => (bool l, float[] q) {
                            l = Identity(k)  m = MatMul(p, gram)  s = Softmax(m)  q = Add(s, v) }> }> }> }> }""")
    check(model, device, feed(5), feed(5, go=False), feed(2, x=-X), feed(0))


def test_alike_loops_with_other_bodies_stay_apart(device):
    body = "<body = b (int64 i, bool c, float[5,20] v) => (bool d, float[] w) { d = Identity(c)  w = %s(v) }>"
    model = parse(f"""g (float[5,20] x, int64 n, bool go) => (float[] a, float[] b, float[] again) {{
        a = Loop(n, go, x) {body % "Sin"}  b = Loop(n, go, x) {body % "Cos"}
        again = Loop(n, go, x) {body % "Sin"} }}""")
    check(model, device, feed(3))


def test_a_loop_on_constants_may_decide_a_shape(device):
    text = """g (float[5,20] x, int64 n, bool go) => (float[] y) <int64 turns = {%d}, int64[1] first = {25}> {
        size = Loop(turns, "", first) <body = b (int64 i, bool c, int64[1] v) => (bool d, int64[1] w) {
            d = Identity(c)  w = Add(v, v) }>
        y = Reshape(x, size) }"""
    check(parse(text % 2), device, feed(0))
    with pytest.raises(willow.Error, match="'size' is needed to compile the node, but its loop runs too long"):
        willow.compile(parse(text % 2**62), device=device)


GROWING = """g (float[5,20] x, int64 n, bool go) => (float[] y, float[] rows)
    <int64[1] axes = {0}, int64[1] one = {1}> {
    y, rows = Loop(n, go, x) <body = b (int64 i, bool c, float[N,20] v) => (bool d, float[] w, float[] row) {
        d = Identity(c)  from = Unsqueeze(i, axes)  to = Add(from, one)  row = Slice(v, from, to)
        w = Concat<axis = 0>(v, row) }> }"""


def test_a_loop_whose_shapes_change_is_unrolled(device):
    engine = check(parse(GROWING), device, feed(7), feed(1), feed(3))
    assert engine.run(feed(0))["rows"].shape == (0, 1, 20)


def test_a_condition_on_the_counter_may_end_a_scan_output(device):
    model = parse("""g (float[5,20] x, int64 n, bool go) => (float[] rows) {
        rows = Loop("", go) <body = b (int64 i, bool c) => (bool d, float[] row) { d = Less(i, n)  row = Gather(x, i) }>
    }""")
    check(model, device, feed(3), feed(0), feed(4))


@pytest.mark.parametrize(
    ("results", "body", "cause"),
    [
        ("y", "w = Concat<axis = 0>(v, v)", "a carried value that changes its type or shape is not supported"),
        ("y", "w = Cast<to = 6>(v)", "a carried value that changes its type or shape is not supported"),
        ("y", "r = Range(i, n, n)  w = Identity(v)", "depends on the turn of a loop, through 'i'"),
        ("y, ys", "w = Neg(v)", "a scan output whose length is not known before the loop runs is not supported"),
        ("y", "s = local.Unknown(v)  w = Neg(v)", "not supported: local.Unknown"),
    ],
)
def test_refuses_what_data_alone_would_decide(device, results, body, cause):
    outputs = "bool d, float[] w" + ", float top" * results.count(",")
    model = parse(f"""g (float[5,20] x, int64 n, bool go) => (float[] y) <float zero = {{0}}> {{
        {results} = Loop(n, go, x) <body = b (int64 i, bool c, float[5,20] v) => ({outputs}) {{
            top = ReduceMax<keepdims = 0>(v)  d = Greater(top, zero)  {body} }}> }}""")
    with pytest.raises(willow.Error, match=cause):
        willow.compile(model, device=device).run(feed(3))


def test_unrolling_has_a_limit(device):
    with pytest.raises(willow.Error, match=r"\(Loop, opset 21\): .* depends on the turn of a loop"):
        willow.compile(parse(GROWING), device=device).run(feed(MANY))


def scan(attributes="", opset=21):
    return parse(
        f"""g (float[3] s, float[A,B] x, float[C,D] z) => (float[] y, float[] ys, float[] outers) {{
        y, ys, outers = Scan(s, x, z) <num_scan_inputs = 2, {attributes}
            body = b (float[3] v, float[3] p, float[3] q) => (float[3] w, float[3] u, float[3,1] o)
            <int64[2] to = {{3, 1}}> {{
            m = Mul(v, q)  t = Add(m, p)  w = Tanh(t)  u = Sub(w, s)  o = Reshape(m, to) }}> }}""",
        opset,
    )


@pytest.mark.parametrize("opset", [9, 11, 21])
def test_scan_follows_the_length(device, opset):
    feeds = [{"s": floats(3), "x": floats(n, 3), "z": floats(n, 3) / 2} for n in [4, 1, MANY]]
    engine = check(scan(opset=opset), device, *feeds)
    empty = engine.run({"s": floats(3), "x": floats(0, 3), "z": floats(0, 3)})
    assert_agrees(empty["y"], floats(3))
    assert (empty["ys"].shape, empty["outers"].shape) == ((0, 3), (0, 3, 1))


@pytest.mark.parametrize(("inward", "outward"), list(itertools.product([[0, 1], [1, 0]], repeat=2)))
@pytest.mark.parametrize("axes", [[1, 0], [0, -1], [-1, 1]])
def test_scan_axes_and_directions(device, inward, outward, axes):
    model = scan(f"""scan_input_axes = [-1, 0], scan_output_axes = {axes},
        scan_input_directions = {inward}, scan_output_directions = {outward},""")
    check(model, device, {"s": floats(3), "x": floats(3, 5), "z": floats(5, 3)})


@pytest.mark.parametrize(
    ("attributes", "length", "cause"),
    [
        ("", 5, "the scanned axes must have one length"),
        ("scan_input_axes = [0],", 4, "'scan_input_axes' must have 2 entries, but has 1"),
        ("scan_input_axes = [0, 2],", 4, "axis 2 is out of range"),
        ("scan_output_axes = [0, 3],", 4, "axis 3 is out of range"),
        ("scan_output_directions = [0, 2],", 4, "a direction must be 0 or 1"),
    ],
)
def test_refuses_a_malformed_scan(device, attributes, length, cause):
    with pytest.raises(willow.Error, match=rf"\(Scan, opset 21\): {cause}"):
        willow.compile(scan(attributes), device=device).run({"s": floats(3), "x": floats(4, 3), "z": floats(length, 3)})


def test_a_loop_comes_back_from_the_cache(device, tmp_path):
    engines = [willow.compile(parse(STACKING), device=device, cache_dir=tmp_path)]
    expected = engines[0].run(feed(3))
    engines.append(willow.compile(parse(STACKING), device=device, cache_dir=tmp_path))
    for name, got in engines[1].run(feed(3)).items():
        np.testing.assert_array_equal(got, expected[name])
    assert (engines[1].report()["cache"], engines[1].report()["compiles"]) == ("hit", 0)


def test_a_deadline_stops_an_endless_loop(device):
    engine = willow.compile(parse(HALVING % '"", go'), device=device)
    with pytest.raises(willow.DeadlineExceeded):
        engine.run(feed(0, x=np.full_like(X, np.inf)), timeout=0.05)
    assert_agrees(engine.run(feed(0, x=np.ones_like(X)))["y"], np.full_like(X, 1 / 16))
