"""Tensors of strings and the ops on them, against ONNX Runtime."""

import subprocess

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx_cases import assert_matches_onnxruntime, each_device, floats, longs, one_node, parse

import willowrt as willow
from bench.memory import resident_bytes


def strings(*values):
    return np.array(values, object)


WORDS = strings(["pear", "", "Äpfel", "fig"], ["fig", "日本語", "pear", "a\0b"], ["Fig", "zoo", "", "fig"])
TEXTS = strings("The quick  brown fox", "", " a,b,,c ", "über-maß, 東京 x", "one")
GREETING = """g (string[N] x) => (string[N] y, string[2] z) <string hello = {"Hello, "}, string[2] pair = {"a", "b"}>
    { start = StringConcat(hello, x)  end = Constant<value_string = "!">()  y = StringConcat(start, end)
      z = StringConcat(pair, end) }"""


def check(op, opset, x, *constants, device="cpu", domain="", **attributes):
    """Other strings, and fewer of them, follow on the same engine."""
    model = one_node(op, opset, x, *constants, open_sizes=True, **attributes)
    if domain:
        model.graph.node[0].domain = domain
        model.opset_import.append(helper.make_opsetid(domain, 1))
    others = [{"x": np.flip(x).copy()}] + ([] if constants else [{"x": x[:1]}])
    return assert_matches_onnxruntime(model, device, {"x": x}, *others)


@each_device
@pytest.mark.parametrize(
    ("op", "constants", "attributes"),
    [
        ("Identity", [], {}),
        ("Transpose", [], {}),
        ("Reshape", [longs(2, -1)], {}),
        ("Gather", [longs(3, -4, 1)], {"axis": 1}),
        ("GatherElements", [longs([2, 0, 1, 1])], {}),
        ("GatherND", [longs([2, 1], [0, 2])], {}),
        ("Concat", [WORDS[:1]], {"axis": 0}),
        ("Slice", [longs(-1), longs(0), longs(1), longs(-2)], {}),
        ("Split", [longs(1, 2)], {"outputs": 2}),
        ("Tile", [longs(2, 2)], {}),
        ("Expand", [longs(2, 1, 1)], {}),
        ("Equal", [WORDS[1]], {}),
        ("Compress", [np.array([True, False, True])], {"axis": 0}),
        ("ScatterElements", [longs([2, 0]), strings(["new", "newer"])], {}),
        ("ReverseSequence", [longs(3, 1, 2, 3)], {}),
        ("Unique", [], {"outputs": 4}),
        ("Unique", [], {"outputs": 4, "sorted": 0}),
        ("Unique", [], {"outputs": 4, "axis": 1}),
        ("StringConcat", [WORDS[0]], {}),
        ("RegexFullMatch", [], {"pattern": r"(?i)f.g|\p{Han}+|"}),
    ],
)
def test_op(op, constants, attributes, device):
    check(op, 21, WORDS, *constants, device=device, **attributes)


def test_the_nearest_string_is_repeated():
    (y,) = willow.compile(one_node("Resize", 21, WORDS, None, None, longs(6, 4))).run({"x": WORDS}).values()
    np.testing.assert_array_equal(y, WORDS.repeat(2, axis=0))


def test_zeros_are_empty_strings():
    (y,) = willow.compile(one_node("NonZero", 21, WORDS)).run({"x": WORDS}).values()
    np.testing.assert_array_equal(y, WORDS.nonzero())
    (y,) = willow.compile(one_node("Pad", 21, WORDS, longs(0, 1, 1, 0))).run({"x": WORDS}).values()
    np.testing.assert_array_equal(y, np.pad(WORDS, [(0, 1), (1, 0)], constant_values=""))


@each_device
@pytest.mark.parametrize(
    "body",
    [
        "c = Equal(x, cat)  y = Where(c, dog, x)",
        """first = Gather(x, zero)  c = Equal(first, cat)
           y = If(c) <then_branch = a () => (string[] p) { p = StringConcat(x, dog) },
                      else_branch = b () => (string[] p) { q = Constant<value_strings = ["?"]>()
                                                           p = StringConcat(q, x) }>""",
        """y = Loop(three, yes, x) <body = b (int64 i, bool c, string[N] v) => (bool d, string[N] w) {
               d = Identity(c)  digit = Cast<to = 8>(i)  w = StringConcat(v, digit) }>""",
        'both = StringConcat(cat, dog)  s, n = StringSplit<delimiter = "t">(both)  y = Concat<axis = 0>(x, s)',
    ],
    ids=["Where", "If", "Loop", "constants"],
)
def test_graph(body, device):
    model = parse(f"""g (string[N] x) => (string[] y)
        <string cat = {{"cat"}}, string dog = {{"dog"}}, int64 zero = {{0}}, int64 three = {{3}}, bool yes = {{1}}>
        {{ {body} }}""")
    assert_matches_onnxruntime(model, device, {"x": strings("cat", "cow")}, {"x": strings("ox", "cat", "")})


@pytest.mark.parametrize(
    "x",
    [
        np.append(floats(20) * np.logspace(-12, 12, 20), [0, -0.0, np.nan, np.inf, -np.inf]).astype(np.float32),
        floats(5, dtype=np.float64),
        floats(5, dtype=np.float16),
        longs(0, -(2**63), 2**63 - 1),
        np.array([2**64 - 1], np.uint64),
        np.array([-128, 65], np.int8),
        np.array([True, False]),
    ],
    ids=lambda x: x.dtype.name,
)
def test_cast_to_strings(x):
    check("Cast", 21, x, to=TensorProto.STRING)


@pytest.mark.parametrize(
    ("x", "to"),
    [
        (strings("3.25", "-1e-5", "+1E8", " 7 ", ".5", "NaN", "INF", "+inf", "-INF"), "FLOAT"),
        (strings("0.1", "1e300"), "DOUBLE"),
        (strings("0.1", "-3"), "FLOAT16"),
        (strings("9007199254740993", "-5", "100.5"), "INT64"),
        (strings("18446744073709551615"), "UINT64"),
        (strings("0", "2"), "BOOL"),
    ],
)
def test_cast_from_strings(x, to):
    check("Cast", 21, x, to=TensorProto.DataType.Value(to))


@pytest.mark.parametrize(
    "attributes", [{}, {"maxsplit": 1}, {"delimiter": ","}, {"delimiter": ",", "maxsplit": 2}, {"delimiter": "  "}]
)
def test_split(attributes):
    check("StringSplit", 21, TEXTS, outputs=2, **attributes)


def test_any_number_of_pieces_shares_an_executable():
    engine = willow.compile(one_node("StringSplit", 21, TEXTS, outputs=2))
    for count in range(2, 40):
        assert engine.run({"x": np.full(5, "word " * count)})["y0"].shape == (5, count)
    assert engine.report()["compiles"] == 1


@pytest.mark.parametrize("mark", [0, 1])
@pytest.mark.parametrize(
    "attributes",
    [
        {"tokenexp": "[a-zA-Z0-9_]+", "mincharnum": 1},
        {"tokenexp": r"\pL|\pL\pL+", "mincharnum": 3},
        {"tokenexp": "nowhere", "mincharnum": 1},
        {"separators": [" ", ",+|-"], "mincharnum": 1},
        {"separators": [" ", ","], "mincharnum": 2},
        {"separators": [""], "mincharnum": 1},
    ],
    ids=str,
)
def test_tokenizer(attributes, mark):
    for x in [TEXTS, TEXTS[1:].reshape(2, 2)[::-1].copy(), TEXTS[:0], WORDS[:, :0]]:
        check("Tokenizer", 21, x, domain="com.microsoft", mark=mark, pad_value="#", **attributes)


@pytest.mark.parametrize(
    ("attributes", "expected"),
    [
        ({"case_change_action": "UPPER"}, ["ÉTÉ", "ΣΟΦΊΑ", "THE"]),
        ({"case_change_action": "LOWER", "stopwords": ["éTÉ", "the"]}, ["σοφία"]),
        ({"stopwords": ["été", "The"], "is_case_sensitive": 1}, ["Été", "Σοφία"]),
        ({"stopwords": ["été", "the", "σοφία"]}, [""]),
    ],
)
def test_normalizer_knows_unicode(attributes, expected):
    """ONNX Runtime would need a locale to be installed."""
    x = strings(["Été", "Σοφία", "The"])
    assert willow.compile(one_node("StringNormalizer", 21, x, **attributes)).run({"x": x})["y0"].tolist() == [expected]


@pytest.mark.parametrize("mode", ["TF", "IDF", "TFIDF"])
@pytest.mark.parametrize(("shortest", "longest", "skip"), [(1, 3, 0), (2, 2, 2), (1, 1, 1), (1, 3, 50)])
def test_counts_n_grams(mode, shortest, longest, skip):
    x = np.random.default_rng(0).choice(strings("a", "b", "c", "d"), (3, 30))
    pool = {"pool_strings": list("abc" + "abbadc" + "abcddd"), "ngram_counts": [0, 3, 9], "ngram_indexes": range(8)}
    lengths = {"min_gram_length": shortest, "max_gram_length": longest, "max_skip_count": skip}
    check("TfIdfVectorizer", 21, x, mode=mode, weights=floats(8).tolist(), **pool, **lengths)


@pytest.mark.parametrize(
    "x",
    [["né", ""], np.array(["né", ""]), np.array(["né".encode(), b""]), strings("né".encode(), ""), WORDS[0, ::-3]],
    ids=["list", "str", "bytes", "objects", "strided"],
)
def test_takes_any_array_of_strings(x):
    y = willow.compile(parse(GREETING)).run({"x": x})["y"]
    assert y.dtype == object
    assert y.tolist() == [f"Hello, {name.decode() if isinstance(name, bytes) else name}!" for name in x]


def test_bytes_that_are_not_utf8_survive():
    y = willow.compile(parse(GREETING)).run({"x": strings(b"\xff")})["y"]
    assert y[0].encode(errors="surrogateescape") == b"Hello, \xff!"


def test_constants_survive_the_cache_and_an_export(tmp_path):
    willow.compile(parse(GREETING), cache_dir=tmp_path).save(tmp_path / "greeting.willow")
    for engine in [willow.compile(parse(GREETING), cache_dir=tmp_path), willow.load(tmp_path / "greeting.willow")]:
        outputs = engine.run({"x": ["you"]})
        assert (outputs["y"].tolist(), outputs["z"].tolist()) == (["Hello, you!"], ["a!", "b!"])
        assert engine.report()["compiles"] == 0


def test_an_export_holds_nothing_of_the_feed_that_it_was_compiled_for(tmp_path):
    engine = willow.compile(parse("g (string[] x) => (string[] y) { y, n = StringSplit(x) }"))
    engine.run({"x": ["confidential words"]})
    engine.save(tmp_path / "split.willow")
    assert b"confidential" not in (tmp_path / "split.willow").read_bytes()


@pytest.mark.native
def test_memory_does_not_grow_from_run_to_run():
    engine, megabyte = willow.compile(parse(GREETING)), "x" * 2**20
    engine.run({"x": strings(megabyte)})
    before = resident_bytes()
    for run in range(50):
        engine.run({"x": strings(f"{run}{megabyte}")})
    assert resident_bytes() - before < 20 * len(megabyte)


def test_a_stream_carries_strings():
    model = parse("g (string[1] x, string[1] past) => (string[1] all) { all = StringConcat(past, x) }")
    stream = willow.compile(model).stream({"all": "past"})
    for word in ["a", "b", "c"]:
        stream.run({"x": [word]})
    assert stream.state["past"].tolist() == ["abc"]


def test_weights_of_strings_are_read_but_not_changed():
    engine = willow.compile(parse(GREETING), constant_weights=False)
    assert engine.read_weight("pair").tolist() == ["a", "b"]
    with pytest.raises(willow.Error, match="'pair' holds strings"):
        engine.set_weights({"pair": ["c", "d"]})


@pytest.mark.parametrize(
    ("model", "x", "cause"),
    [
        (parse(GREETING), strings("a", 3), "input 'x': .* one is a int"),
        (parse(GREETING), longs(1), r"must be string\[\?\], but is fed int64"),
        (one_node("Cast", 21, TEXTS, to=TensorProto.FLOAT), TEXTS, "'The quick  brown fox' cannot be read as float32"),
        (one_node("RegexFullMatch", 21, TEXTS, pattern="(a"), TEXTS, "'subject'.* is not a regular expression"),
        (one_node("StringNormalizer", 21, WORDS), WORDS, "a list or one row"),
        (one_node("StringNormalizer", 21, TEXTS[:1], case_change_action="LOWER"), strings(b"a\xff"), "not UTF-8"),
        (one_node("ScatterElements", 21, TEXTS, longs(0), TEXTS[:1], reduction="max"), TEXTS, "only be replaced"),
    ],
)
def test_refuses(model, x, cause):
    with pytest.raises(willow.Error, match=cause):
        willow.compile(model).run({"x": x})


@pytest.mark.parametrize("name", ["x.pb", "x.npy", "columns.npy", "bytes.npy"])
def test_the_command_reads_prints_and_saves_them(name, tmp_path, build_folder):
    x = strings(["né", 'a "b"\n'], ["", "日本"])
    onnx.save(one_node("Identity", 21, x), tmp_path / "model.onnx")
    onnx.save_tensor(numpy_helper.from_array(x), tmp_path / "x.pb")
    np.save(tmp_path / "x.npy", x.astype(str))
    np.save(tmp_path / "columns.npy", np.asfortranarray(x.astype(">U9")))
    np.save(tmp_path / "bytes.npy", np.char.encode(x.astype(str)))
    command = [build_folder / "bin/willow", "run", "model.onnx", "--input", name, "--save", "out"]
    printed = subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, text=True).stdout
    assert r'["né", "a \"b\"\n", "", "日本"]' in printed
    np.testing.assert_array_equal(numpy_helper.to_array(onnx.load_tensor(tmp_path / "out/y0.pb")), x)
