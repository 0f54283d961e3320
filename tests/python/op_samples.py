"""Models of one node, each with a feed, for every op: ONNX's test cases, or others where none is typical."""

import re
from collections import defaultdict
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

DATA = Path(onnx.__file__).parent / "backend/test/data"
UNUSUAL = re.compile("empty|cubic|antialias|tf_crop")

TREE = """nodes_treeids = [0, 0, 0], nodes_nodeids = [0, 1, 2], nodes_modes = ["BRANCH_LEQ", "LEAF", "LEAF"],
    nodes_featureids = [0, 0, 0], nodes_values = [0.5, 0.0, 0.0], nodes_truenodeids = [1, 0, 0],
    nodes_falsenodeids = [2, 0, 0], ROLE_treeids = [0, 0], ROLE_nodeids = [1, 2], ROLE_ids = [0, 0],
    ROLE_weights = [0.25, 0.75]"""
WEIGHTS = "coefficients = [1.0, 2.0, 3.0, 4.0], classlabels_ints = [0, 1]"
ROWS, LIST, MAP = "float[2,2] x", "seq(float[2]) x", "map(int64, float) x"

#: The inputs of each, and its node.
WRITTEN = [
    (ROWS, "y = Cast<to = 9>(x)"),
    (f"{ROWS}, bool like", "y = CastLike(x, like)"),
    (LIST, "y = ConcatFromSequence<axis = 0>(x)"),
    (
        f"bool c, {ROWS}",
        "y = If(c) <then_branch = a () => (p) { p = Sin(x) }, else_branch = b () => (p) { p = Cos(x) }>",
    ),
    (
        f"int64 n, bool c, {ROWS}",
        "y = Loop(n, c, x) <body = b (int64 i, bool d, float[2,2] v) => (d, w) { w = Sin(v) }>",
    ),
    (LIST, "y = SequenceMap(x) <body = b (float[2] v) => (w) { w = Sin(v) }>"),
    (f"{LIST}, float[2] item", "y = SequenceInsert(x, item)"),
    ("string[2] x", 'y = StringNormalizer<case_change_action = "LOWER">(x)'),
    ("float[1,2,3,3] x", "y = GlobalLpPool(x)"),
    ("float[1,2,3,3] x, float[1,5] r", "y = MaxRoiPool<pooled_shape = [2, 2]>(x, r)"),
    (ROWS, "y = Multinomial(x)"),
    (ROWS, "y = Optional(x)"),
    ("", "y = RandomNormal<shape = [2]>()"),
    (ROWS, "y = RandomNormalLike<dtype = 1>(x)"),
    ("", "y = RandomUniform<shape = [2]>()"),
    (ROWS, "y = RandomUniformLike<dtype = 1>(x)"),
    (f"{LIST}, int64 i", "y = SequenceAt(x, i)"),
    (ROWS, "y = SequenceConstruct(x)"),
    ("", "y = SequenceEmpty()"),
    (LIST, "y = SequenceErase(x)"),
    (LIST, "y = SequenceLength(x)"),
    (MAP, "y = ai.onnx.ml.CastMap(x)"),
    ("int64[2] x", 'y = ai.onnx.ml.CategoryMapper<cats_strings = ["a"], cats_int64s = [0]>(x)'),
    (MAP, "y = ai.onnx.ml.DictVectorizer<int64_vocabulary = [0, 1]>(x)"),
    (ROWS, "y = ai.onnx.ml.FeatureVectorizer<inputdimensions = [3]>(x)"),
    (ROWS, "y = ai.onnx.ml.Imputer<imputed_value_floats = [1.0], imputed_value_int64s = [1]>(x)"),
    *(
        (f"{name}[2] x", f"y = ai.onnx.ml.LabelEncoder<keys_tensor = {name}[1] {{1}}, values_int64s = [1]>(x)")
        for name in ["float", "double", "int16", "int32", "int64"]
    ),
    (ROWS, f"y, z = ai.onnx.ml.LinearClassifier<{WEIGHTS}>(x)"),
    (ROWS, "y = ai.onnx.ml.LinearRegressor<coefficients = [1.0, 2.0]>(x)"),
    (ROWS, "y = ai.onnx.ml.Normalizer(x)"),
    (ROWS, 'y = ai.onnx.ml.OneHotEncoder<cats_int64s = [0, 1], cats_strings = ["a", "b"]>(x)'),
    (ROWS, f"y, z = ai.onnx.ml.SVMClassifier<{WEIGHTS}>(x)"),
    (ROWS, "y = ai.onnx.ml.SVMRegressor<coefficients = [1.0, 2.0]>(x)"),
    (ROWS, "y = ai.onnx.ml.Scaler<scale = [2.0]>(x)"),
    (
        ROWS,
        f"y, z = ai.onnx.ml.TreeEnsembleClassifier<classlabels_int64s = [0, 1], {TREE.replace('ROLE', 'class')}>(x)",
    ),
    (ROWS, f"y = ai.onnx.ml.TreeEnsembleRegressor<n_targets = 1, {TREE.replace('ROLE', 'target')}>(x)"),
    (ROWS, "y = ai.onnx.ml.ZipMap<classlabels_int64s = [0, 1]>(x)"),
    (
        "string[2] x",
        """y = TfIdfVectorizer<mode = "TF", min_gram_length = 1, max_gram_length = 1, max_skip_count = 0,
            pool_strings = ["a"], ngram_counts = [0], ngram_indexes = [0]>(x)""",
    ),
]


def zeros(declared):
    if declared.HasField("sequence_type"):
        return [zeros(declared.sequence_type.elem_type)] * 2
    if declared.HasField("map_type"):
        return {0: 0.0, 1: 0.0}
    tensor = declared.tensor_type
    array = np.zeros([size.dim_value for size in tensor.shape.dim], helper.tensor_dtype_to_np_dtype(tensor.elem_type))
    return array.astype(str) if array.dtype == object else array


def stored(path, declared):
    if declared.HasField("sequence_type"):
        return numpy_helper.to_list(onnx.SequenceProto.FromString(path.read_bytes()))
    if declared.HasField("optional_type"):
        return numpy_helper.to_optional(onnx.OptionalProto.FromString(path.read_bytes()))
    return numpy_helper.to_array(onnx.load_tensor(path))


class Sample:
    def __init__(self, model, folder=None):
        self.model, self.node, self._folder = model, model.graph.node[0], folder
        self.opset = next(entry.version for entry in model.opset_import if entry.domain == self.node.domain)

    def feed(self):
        return {
            value.name: stored(self._folder / f"test_data_set_0/input_{i}.pb", value.type)
            if self._folder
            else zeros(value.type)
            for i, value in enumerate(self.model.graph.input)
        }


def samples_by_op():
    """Keyed by domain and op, the most typical first."""
    header = f'<ir_version: 10, opset_import: ["": {onnx.defs.onnx_opset_version()}, "ai.onnx.ml": 4]>'
    samples = [Sample(onnx.parser.parse_model(f"{header} g ({fed}) => (y) {{ {node} }}")) for fed, node in WRITTEN]
    folders = sorted(DATA.glob("node/*"), key=lambda path: (bool(UNUSUAL.search(path.name)), len(path.name), path))
    models = {folder: onnx.load(folder / "model.onnx") for folder in folders if "expanded" not in folder.name}
    cases = [Sample(model, folder) for folder, model in models.items() if len(model.graph.node) == 1]
    by_op = defaultdict(list)
    for sample in samples + sorted(cases, key=lambda sample: -sample.opset):
        by_op[sample.node.domain, sample.node.op_type].append(sample)
    return by_op
