"""The ops of ai.onnx.ml, against ONNX Runtime."""

import numpy as np
import pytest
from onnx import TensorProto, helper
from onnx_cases import assert_matches_onnxruntime, declare, floats, model_of

import willowrt as willow

each_host = pytest.mark.parametrize("device", ["reference", "cpu"])

FLOAT, INT64, STRING = TensorProto.FLOAT, TensorProto.INT64, TensorProto.STRING
FEATURES = 5
MODES = ["BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ"]


def ml_model(op, x, inputs=("x",), **attributes):
    outputs = ["label", "scores"] if op.endswith("Classifier") else ["y"]
    node = helper.make_node(op, inputs, outputs, domain="ai.onnx.ml", **attributes)
    model = model_of([node], [declare("x", x, [None, *x.shape[1:]])], outputs)
    model.opset_import.append(helper.make_opsetid("ai.onnx.ml", 3))
    return model


def check(op, device, x, **attributes):
    return assert_matches_onnxruntime(ml_model(op, x, **attributes), device, {"x": x}, {"x": x[:1]})


def numbers(count):
    return floats(count).tolist()


def rows(dtype=np.float32, missing=False):
    """Halves, so that they often equal a threshold."""
    x = np.random.default_rng(0).integers(-4, 5, (300, FEATURES)) / 2
    if missing:
        x[:100:3, ::2] = np.nan
    return x.astype(dtype)


def trees(role, targets, least_weight=-1.0, count=11):
    """The attributes of ragged trees with every kind of test."""
    random, nodes, votes = np.random.default_rng(1), [], []

    def grow(tree, node, depth):
        if depth == 0 or random.random() < 0.15:
            nodes.append((tree, node, "LEAF", 0, 0.0, 0, 0, 0))
            votes.extend((tree, node, target, random.uniform(least_weight, 1) / count) for target in targets)
            return
        test = (MODES[random.integers(6)], int(random.integers(FEATURES)), random.integers(-3, 4) / 2)
        nodes.append((tree, node, *test, 2 * node + 1, 2 * node + 2, int(random.integers(2))))
        grow(tree, 2 * node + 1, depth - 1)
        grow(tree, 2 * node + 2, depth - 1)

    for tree in range(count):
        grow(tree, 0, 5)
    names = ["treeids", "nodeids", "modes", "featureids", "values", "truenodeids", "falsenodeids"]
    names = [f"nodes_{name}" for name in [*names, "missing_value_tracks_true"]]
    names += [f"{role}_{name}" for name in ["treeids", "nodeids", "ids", "weights"]]
    return dict(zip(names, map(list, [*zip(*nodes, strict=True), *zip(*votes, strict=True)]), strict=True))


@each_host
@pytest.mark.parametrize("aggregate", ["SUM", "AVERAGE", "MIN", "MAX"])
@pytest.mark.parametrize("x", [rows(missing=True), rows(np.float64, missing=True)], ids=["float", "double"])
def test_tree_regressor(x, aggregate, device):
    # Target 1 has no votes. It has no base value either, which ONNX Runtime would drop.
    forest = trees("target", [0, 2])
    check(
        "TreeEnsembleRegressor",
        device,
        x,
        n_targets=3,
        aggregate_function=aggregate,
        base_values=[0.5, 0, -2],
        **forest,
    )


@each_host
@pytest.mark.parametrize(
    ("labels", "forest", "attributes"),
    [
        ([7, 3, 5], trees("class", [0, 1, 2]), {"post_transform": "SOFTMAX", "base_values": numbers(3)}),
        ([0, 1, 2], trees("class", [0, 2], 0), {"post_transform": "SOFTMAX_ZERO"}),
        ([0, 1, 2], trees("class", [0, 1, 2], 0, 2), {"post_transform": "PROBIT"}),
        ([4, 9], trees("class", [0], 0), {}),
        ([0, 1], trees("class", [0]), {"post_transform": "LOGISTIC", "base_values": [0.1]}),
    ],
)
def test_tree_classifier(labels, forest, attributes, device):
    check("TreeEnsembleClassifier", device, rows(), classlabels_int64s=labels, **forest, **attributes)


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("nodes_truenodeids", 0, "form a cycle"),
        ("nodes_falsenodeids", 999, "tree 0 has no node 999"),
        ("nodes_featureids", FEATURES, "the trees read feature 5"),
        ("nodes_featureids", -1, "there is no feature -1"),
        ("target_ids", 1, "there is no target 1"),
    ],
)
def test_refuses_damaged_trees(name, value, cause):
    forest = trees("target", [0])
    forest[name][0] = value
    with pytest.raises(willow.Error, match=cause):
        willow.compile(ml_model("TreeEnsembleRegressor", rows(), n_targets=1, **forest)).run({"x": rows()})


def machine(kernel, rows_of_coefficients, contests):
    return {
        "kernel_type": kernel,
        "kernel_params": [0.2, 0.5, 3.0],
        "support_vectors": numbers(6 * FEATURES),
        "coefficients": numbers(6 * rows_of_coefficients),
        "rho": numbers(contests),
    }


@each_host
@pytest.mark.parametrize(
    ("op", "x", "attributes"),
    [
        ("LinearRegressor", rows(), {"targets": 2, "coefficients": numbers(10), "intercepts": numbers(2)}),
        (
            "LinearClassifier",
            rows(),
            {"classlabels_ints": [4, 2, 9], "coefficients": numbers(15), "intercepts": numbers(3)}
            | {"post_transform": "LOGISTIC"},
        ),
        *(
            ("SVMRegressor", rows(), {"n_supports": 6, **machine(k, 1, 1)})
            for k in ["LINEAR", "POLY", "RBF", "SIGMOID"]
        ),
        ("SVMRegressor", rows(), {"n_supports": 6, "one_class": 1, **machine("LINEAR", 1, 1)}),
        (
            "SVMClassifier",
            rows(),
            {"classlabels_ints": [5, 6, 8], "vectors_per_class": [1, 3, 2], **machine("RBF", 2, 3)},
        ),
        ("SVMClassifier", rows(), {"classlabels_ints": [0, 1], "vectors_per_class": [4, 2], **machine("POLY", 1, 1)}),
        ("Scaler", rows(np.int64), {"offset": numbers(5), "scale": numbers(5)}),
        *(("Normalizer", rows() * (rows()[:, :1] > 0), {"norm": norm}) for norm in ["MAX", "L1", "L2"]),
        ("Imputer", rows(missing=True), {"replaced_value_float": np.nan, "imputed_value_floats": numbers(5)}),
        ("Imputer", rows(np.int64), {"replaced_value_int64": -1, "imputed_value_int64s": [9]}),
        ("Binarizer", rows(), {"threshold": 0.5}),
        ("OneHotEncoder", rows(np.int64), {"cats_int64s": [2, -1, 0]}),
        ("LabelEncoder", rows(np.int64), {"keys_int64s": [2, -1], "values_floats": [0.5, 7.0], "default_float": 3.0}),
        ("LabelEncoder", rows(), {"keys_floats": [0.5, -2.0], "values_int64s": [1 << 60, 4]}),
        ("FeatureVectorizer", rows(), {"inputs": ["x", "x"], "inputdimensions": [3, 7]}),
    ],
)
def test_agrees(op, x, attributes, device):
    check(op, device, x, **attributes)


@each_host
def test_svm_probabilities(device):
    attributes = {"classlabels_ints": [5, 6, 8], "vectors_per_class": [1, 3, 2], **machine("RBF", 2, 3)}
    check("SVMClassifier", device, rows(), prob_a=[-2.0, -1.0, -3.0], prob_b=numbers(3), **attributes)


@each_host
@pytest.mark.parametrize("mode", ["TF", "IDF", "TFIDF"])
def test_counts_of_n_grams(mode, device):
    x = rows(np.int64).reshape(-1, 30)
    pool = {"pool_int64s": [1, 2, 0, 1, -1, 0, 0, 0, 1], "ngram_counts": [0, 2, 6], "ngram_indexes": [3, 0, 2, 1, 4]}
    lengths = {"min_gram_length": 1, "max_gram_length": 3, "max_skip_count": 2}
    node = helper.make_node("TfIdfVectorizer", ["x"], ["y"], mode=mode, weights=numbers(5), **pool, **lengths)
    model = model_of([node], [declare("x", x, [None, None])], ["y"])
    assert_matches_onnxruntime(model, device, {"x": x}, {"x": x[:, :3]})


def test_an_unknown_category_can_be_an_error():
    engine = willow.compile(ml_model("OneHotEncoder", np.array([1]), cats_int64s=[1, 2], zeros=0))
    np.testing.assert_array_equal(engine.run({"x": np.array([2])})["y"], [[0, 1]])
    with pytest.raises(willow.Error, match="OneHotEncoder"):
        engine.run({"x": np.array([3])})


def test_zip_map_gives_dicts_also_from_a_saved_engine(tmp_path):
    x = np.array([[0.5, 0.25], [1, 2]], np.float32)
    engine = willow.compile(ml_model("ZipMap", x, classlabels_int64s=[7, 3]))
    engine.save(tmp_path / "model.willow")
    for each in [engine, willow.load(tmp_path / "model.willow")]:
        assert each.run({"x": x}) == each.run({"x": x}, timeout=60) == {"y": [{7: 0.5, 3: 0.25}, {7: 1, 3: 2}]}


def test_random_forest(models):
    results = willow.compile(models / "random-forest/model.onnx").run({"float_input": np.float32([[5.9, 3, 5.1, 1.8]])})
    assert results["output_label"].tolist() == [2]
    assert results["output_probability"] == [pytest.approx({0: 0, 1: 0, 2: 1})]


NAMES = ["setosa", "", "größe"]
ANIMALS = np.array([["cat", "dog"], ["", "emu"], ["dog", "größe"]], object)


@each_host
@pytest.mark.parametrize(
    ("op", "attributes"),
    [
        ("TreeEnsembleClassifier", trees("class", [0, 1, 2])),
        ("LinearClassifier", {"coefficients": numbers(3 * FEATURES), "intercepts": numbers(3)}),
        ("SVMClassifier", {"coefficients": numbers(3 * FEATURES), "rho": [0.5], "kernel_params": [0.0] * 3}),
    ],
)
def test_labels_that_are_strings(op, attributes, device):
    model = ml_model(op, rows(), classlabels_strings=NAMES, **attributes)
    model.graph.node.append(
        helper.make_node("ZipMap", ["scores"], ["maps"], domain="ai.onnx.ml", classlabels_strings=NAMES)
    )
    model.graph.output.add(name="maps")
    assert_matches_onnxruntime(model, device, {"x": floats(20, FEATURES)})


@each_host
@pytest.mark.parametrize(
    ("op", "x", "attributes"),
    [
        ("OneHotEncoder", ANIMALS, {"cats_strings": ["dog", "", "cat"]}),
        ("LabelEncoder", ANIMALS, {"keys_strings": ["dog", ""], "values_int64s": [5, 6]}),
        ("LabelEncoder", ANIMALS, {"keys_strings": ["dog", "emu"], "values_floats": [0.5, 2], "default_float": 9.0}),
        ("LabelEncoder", ANIMALS, {"keys_strings": ["dog", "größe"], "values_strings": ["Hund", "size"]}),
        ("LabelEncoder", rows(), {"keys_floats": [0.5, -2], "values_strings": ["a", "b"], "default_string": "?"}),
        ("LabelEncoder", rows(np.int64), {"keys_int64s": [1, -2], "values_strings": ["a", "b"]}),
        ("CategoryMapper", ANIMALS, {"cats_strings": ["dog", "cat"], "cats_int64s": [7, 1], "default_int64": 4}),
        ("CategoryMapper", rows(np.int64), {"cats_strings": ["dog", "cat"], "cats_int64s": [2, 1]}),
    ],
)
def test_categories_that_are_strings(op, x, attributes, device):
    check(op, device, x, **attributes)


@pytest.mark.parametrize("x", [ANIMALS, rows(np.int64)], ids=["strings", "integers"])
def test_the_first_label_encoder(x):
    model = ml_model("LabelEncoder", x, classes_strings=["emu", "dog"])
    model.opset_import[-1].version = 1
    assert_matches_onnxruntime(model, "cpu", {"x": x})


def map_model(op, key, value, **attributes):
    model = ml_model(op, rows(), **attributes)
    declared = helper.make_map_type_proto(key, helper.make_tensor_type_proto(value, []))
    model.graph.input[0].type.CopyFrom(declared)
    return model


@each_host
@pytest.mark.parametrize(
    ("op", "key", "value", "attributes", "entries"),
    [
        ("DictVectorizer", STRING, FLOAT, {"string_vocabulary": NAMES}, {"größe": 1.5, "other": 2.0, "setosa": -1.0}),
        ("DictVectorizer", INT64, FLOAT, {"int64_vocabulary": [9, 3, 4]}, {4: 1.5, 7: 2.0, 9: 3.0}),
        ("CastMap", INT64, FLOAT, {"cast_to": "TO_INT64"}, {4: 1.5, -7: -2.5, 2: 3.0}),
        ("CastMap", INT64, FLOAT, {"map_form": "SPARSE", "max_map": 6}, {4: 1.5, 7: 2.0, 0: 3.0}),
    ],
)
def test_takes_a_dict(op, key, value, attributes, entries, device):
    model = map_model(op, key, value, **attributes)
    assert_matches_onnxruntime(model, device, {"x": entries}, {"x": dict(list(entries.items())[:1])})


def test_takes_a_dict_of_strings_or_an_empty_one():
    """ONNX Runtime's Python interface takes neither."""
    engine = willow.compile(map_model("DictVectorizer", INT64, STRING, int64_vocabulary=[9, 3]))
    assert engine.run({"x": {3: "three"}})["y"].tolist() == [["", "three"]]
    assert engine.run({"x": {}})["y"].tolist() == [["", ""]]
    with pytest.raises(willow.Error, match=r"'x\[keys\]' must be int64"):
        engine.run({"x": {"3": "three"}})
    engine = willow.compile(map_model("CastMap", INT64, STRING))
    assert engine.run({"x": {3: "2.5", 1: "-1"}})["y"].tolist() == [[-1, 2.5]]
