"""Sequences and optionals, inside graphs and as their inputs and outputs, against ONNX Runtime."""

import numpy as np
import pytest
from onnx_cases import assert_matches_onnxruntime, floats, parse

import willowrt as willow
from bench.model_data import disagreement, stored_tensors

each_host = pytest.mark.parametrize("device", ["reference", "cpu"])


def graph(body):
    return parse(f"""g (float[N,3,30] x, int64 n) => (float[] y)
        <int64 zero = {{0}}, int64 two = {{2}}, int64 last = {{-1}}, int64[2] parts = {{1, 2}}, bool yes = {{1}}>
        {{ {body} }}""")


def feed(rows, n=1, sign=1):
    return {"x": sign * floats(rows, 3, 30), "n": np.array(n)}


def loop(start, step):
    return f"""s = {start}
        t, w, tops = Loop(n, yes, s, x) <body = b (int64 i, bool c, seq(float[]) q, float[N,3,30] v)
            => (bool d, seq(float[]) r, float[] u, float[] top) {{
            d = Identity(c)  u = Sin(v)  top = ReduceMax(v)  {step} }}>
        joined = ConcatFromSequence<axis = 1>(t)  most = ReduceMin(tops)  y = Add(joined, most)"""


def choice(then, otherwise):
    return f"""s = SequenceConstruct(x)  mean = ReduceSum<keepdims = 0>(x)  z = CastLike(zero, x)  c = Less(mean, z)
        t = If(c) <then_branch = a () => (seq(float[]) p) {{ {then} }},
                   else_branch = b () => (seq(float[]) p) {{ {otherwise} }}>
        y = ConcatFromSequence<axis = 2>(t)"""


@each_host
@pytest.mark.parametrize(
    "body",
    [
        *(
            f"s = SplitToSequence<axis = {split}, keepdims = {keep}>(x)"
            f"  y = ConcatFromSequence<axis = {join}, new_axis = {new}>(s)"
            for split, keep, join, new in [(0, 0, 1, 1), (0, 1, -1, 0), (1, 0, 0, 0), (-1, 1, -1, 1), (1, 0, 1, 0)]
        ),
        "s = SplitToSequence(x, two)  y = SequenceAt(s, last)",
        "s = SplitToSequence<axis = 1>(x, parts)  y = SequenceAt(s, n)",
        "s = SplitToSequence(x)  y = SequenceAt(s, n)",
        "s = SplitToSequence(x)  t = SequenceErase(s, n)  y = ConcatFromSequence<axis = 1>(t)",
        "s = SplitToSequence(x)  t = SequenceInsert(s, x, n)  y = ConcatFromSequence<axis = 0>(t)",
        "s = SplitToSequence(x)  t = SequenceInsert(s, x)  k = SequenceLength(t)  y = CastLike(k, x)",
        """s = SplitToSequence(x, two)
           t = SequenceMap(s) <body = b (float[A,B,C] v) => (float[A,B,C] w) { m = ReduceMax(x)  w = Sub(v, m) }>
           y = ConcatFromSequence<axis = 0>(t)""",
        "o = Optional(x)  has = OptionalHasElement(o)  e = OptionalGetElement(o)  k = CastLike(has, x)  y = Add(e, k)",
        loop("SequenceEmpty()", "r = SequenceInsert(q, u)"),
        loop("SequenceConstruct(x)", "r = SequenceInsert(q, u, zero)"),
        loop("SequenceConstruct(x)", "e = SequenceAt(q, last)  f = Add(e, u)  r = SequenceInsert(q, f)"),
        loop("SequenceConstruct(x)", "r = SequenceInsert(s, u)"),
        choice("m = Neg(x)  p = SequenceInsert(s, m)", "m = Abs(x)  p = SequenceConstruct(m, x)"),
    ],
)
def test_agrees(body, device):
    assert_matches_onnxruntime(graph(body), device, feed(3, 1), feed(4, 1, -1), feed(3, 1, -1), feed(5, 1))


def test_a_loop_that_only_appends_serves_any_number_of_turns():
    model = graph(loop("SequenceConstruct(x)", "r = SequenceInsert(q, u)"))
    engine = willow.compile(model)
    assert_matches_onnxruntime(model, "cpu", feed(2, 3), feed(2, 1), feed(1, 6))
    engine.run(feed(2, 3))
    variants = engine.report()["variants"]
    assert engine.run(feed(2, 7))["y"].shape == (1, 2, 24, 30)
    assert engine.report()["variants"] == variants


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("s = SequenceConstruct(x)  y = Neg(s)", "'s' must be a tensor, but is a sequence"),
        ("s = SequenceConstruct(x)  y = SequenceAt(s, two)", "a sequence of 1 items has no position 2"),
        ("s = SequenceEmpty()  y = ConcatFromSequence<axis = 0>(s)", "the sequence is empty"),
        ("s = SequenceEmpty()  t = SequenceInsert(s, n)  y = SequenceAt(t, zero)", "the sequence holds float32"),
        ("s = SplitToSequence<axis = 2>(x, parts)  y = SequenceAt(s, zero)", "add up to 3"),
        ("o = Optional()  y = OptionalGetElement(o)", "the optional 'o' is empty"),
        (choice("p = SequenceInsert(s, x)", "p = Identity(s)"), "between sequences of different lengths"),
    ],
)
def test_refuses(body, cause):
    with pytest.raises(willow.Error, match=cause):
        willow.compile(graph(body)).run(feed(3))


APPENDING = "g (seq(float[N]) s, float[2] x) => (seq(float[N]) t) { t = SequenceInsert(s, x) }"


@each_host
def test_takes_and_gives_lists(device):
    lists = [[floats(3), floats(1)], [], [floats(4)], [floats(2), -floats(2)], [floats(0), floats(0)]]
    assert_matches_onnxruntime(parse(APPENDING), device, *({"s": items, "x": floats(2)} for items in lists))


def test_items_of_one_shape_share_an_executable_whatever_their_number(tmp_path):
    willow.compile(parse(APPENDING), cache_dir=tmp_path).run({"s": list(floats(2, 3)), "x": floats(2)})
    engine = willow.compile(parse(APPENDING), cache_dir=tmp_path)
    for count in range(2, 30):
        items = list(floats(count, 3))
        np.testing.assert_equal(engine.run({"s": items, "x": floats(2)}), {"t": [*items, floats(2)]})
    assert engine.report()["compiles"] == 0


@pytest.mark.parametrize("body", ["y = SplitToSequence<axis = 1, keepdims = 0>(x)", "y = SequenceEmpty<dtype = 8>()"])
def test_gives_a_list_where_no_type_is_declared(body):
    model = parse(f"g (string[2,N] x) => (y) {{ {body} }}")
    assert_matches_onnxruntime(model, "cpu", {"x": np.array([["a", "b", ""], ["c", "d", "e"]], object)})


@pytest.mark.parametrize(("held", "values"), [("float[2]", [floats(2)]), ("seq(float[2])", [[floats(2)], []])])
def test_an_empty_optional_is_none(held, values):
    text = (
        f"g (optional({held}) x) => (optional({held}) y, bool has) {{ y = Identity(x)  has = OptionalHasElement(x) }}"
    )
    engine = willow.compile(parse(text))
    for value in [*values, None]:
        np.testing.assert_equal(engine.run({"x": value}), {"y": value, "has": value is not None})
    assert engine.run({})["y"] is None
    assert willow.compile(parse(text), outputs=["y"]).run({}) == {"y": None}


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({}, r"'s' \(a sequence\) is not fed"),
        ({"s": floats(2, 2)}, "'s' must be a list"),
        ({"s": [floats(2), floats(2, 2)]}, r"'s\[1\]' must be float32\[\?\]"),
        ({"s[1]": floats(2)}, "numbered from 0"),
        ({"s": [], "s[0]": floats(2)}, "numbered from 0"),
        ({"s[keys]": floats(2)}, "no input named"),
    ],
)
def test_refuses_a_wrong_feed(given, cause):
    with pytest.raises(willow.Error, match=cause):
        willow.compile(parse(APPENDING)).run({"x": floats(2), **given})


def test_voicevox_intonation(models):
    folder = models / "voicevox-intonation"
    outputs = willow.compile(folder / "model.onnx").run(stored_tensors(folder, "input"))
    assert disagreement(outputs, stored_tensors(folder, "output")) is None
