// The ops that prepare features for classical models, and label their results.
#include <cmath>

#include "willow/onnx/import/lowerings.hpp"
#include "willow/onnx/import/ops/ml.hpp"

namespace willow::importer {
namespace {

using ir::Reduction;

/// Takes a list with one entry, or with one for each feature of x.
Value* perFeature(NodeReader& node, Value* list, const Value* x) {
  if (list->type().size() == 1) return node.asScalar(list);
  node.requireBroadcastsTo(list, x->shape());
  return list;
}

Value* isNaN(NodeReader& node, Value* x) { return node.add(op::Not, {node.add(op::Equal, {x, x})}); }

Value* scaler(NodeReader& node) {
  Value* x = node.cast(node.input(), DataType::FLOAT);
  for (const auto& [name, step] : {std::pair("offset", &op::Sub), std::pair("scale", &op::Mul)}) {
    if (node.has(name)) x = node.add(*step, {x, perFeature(node, ml::listOf(node, node.reals(name), x->element()), x)});
  }
  return x;
}

Value* normalizer(NodeReader& node) {
  enum class Norm : uint8_t { Max, L1, L2 };
  const auto kind = node.choice<Norm>("norm", {{"MAX", Norm::Max}, {"L1", Norm::L1}, {"L2", Norm::L2}});
  Value* x = ml::rowsOf(node, DataType::FLOAT);
  Value* terms = kind == Norm::Max ? x : kind == Norm::L1 ? node.add(op::Abs, {x}) : node.add(op::Mul, {x, x});
  Value* norm = node.reduce(terms, {1}, kind == Norm::Max ? Reduction::Max : Reduction::Sum);
  if (kind == Norm::L2) norm = node.add(op::Sqrt, {norm});
  Value* divisor = node.add(op::Where, {node.add(op::Equal, {norm, node.like(x, 0)}), node.like(x, 1), norm});
  return node.reshape(node.add(op::Div, {x, divisor}), node.input()->shape());
}

Value* imputer(NodeReader& node) {
  Value* x = node.input();
  Value *isMissing = nullptr, *imputed = nullptr;
  if (isFloat(x->element())) {
    const double replaced = node.real("replaced_value_float");
    isMissing = std::isnan(replaced) ? isNaN(node, x) : node.add(op::Equal, {x, node.like(x, replaced)});
    imputed = ml::listOf(node, node.reals("imputed_value_floats"), x->element());
  } else {
    Value* replaced = node.sizes({node.integer("replaced_value_int64")}, {});
    isMissing = node.add(op::Equal, {node.cast(x, DataType::INT64), replaced});
    imputed = node.cast(ml::integerList(node, "imputed_value_int64s"), x->element());
  }
  return node.add(op::Where, {isMissing, perFeature(node, imputed, x), x});
}

Value* binarizer(NodeReader& node) {
  Value* x = isFloat(node.input()->element()) ? node.input() : node.cast(node.input(), DataType::DOUBLE);
  return node.cast(node.add(op::Less, {node.like(x, node.real("threshold")), x}), node.input()->element());
}

Value* arrayFeatureExtractor(NodeReader& node) {
  Value *x = node.input(0), *indices = node.input(1);
  requireRankAtLeast(x, 1);
  if (x->rank() == 1) x = node.reshape(x, {1, x->shape()[0]});
  return node.add(op::Gather, {x, node.flat(indices)}, {key::axis(x->rank() - 1)});
}

/// Each input is cut, or filled with zeros, to its declared width.
Value* featureVectorizer(NodeReader& node) {
  const Ints& widths = node.integers("inputdimensions");
  if (widths.size() != node.inputs().size()) fail("'inputdimensions' must have {} entries", node.inputs().size());
  Values columns;
  for (size_t i = 0; i < widths.size(); ++i) {
    Value* x = node.cast(node.input(i), DataType::FLOAT);
    x = node.reshape(x, flattenedAt(x->shape(), x->rank() > 1 ? 1 : 0));
    const Dim kept = minOf(x->shape()[1], widths[i]);
    columns.push_back(node.slice(x, 1, 0, kept));
    if (kept != widths[i]) columns.push_back(node.filled(DataType::FLOAT, 0, {x->shape()[0], widths[i] - kept}));
  }
  return node.add(op::Concat, columns, {key::axis(1)});
}

/// The maps stay a matrix. The model's Interface has their keys.
Value* zipMap(NodeReader& node) {
  const ml::Labels keys = ml::labelsOf(node, "classlabels_int64s");
  Value* x = ml::rowsOf(node, DataType::FLOAT);
  if (!node.symbols().equal(x->shape()[1], std::ssize(keys)))
    fail("there are {} labels, but {}", keys.size(), describe(node.input()));
  return x;
}

constexpr Lowering kLowerings[] = {
    {"ai.onnx.ml.ArrayFeatureExtractor", arrayFeatureExtractor},
    {"ai.onnx.ml.Binarizer", binarizer},
    {"ai.onnx.ml.FeatureVectorizer", featureVectorizer},
    {"ai.onnx.ml.Imputer", imputer},
    {"ai.onnx.ml.Normalizer", normalizer},
    {"ai.onnx.ml.Scaler", scaler},
    {"ai.onnx.ml.ZipMap", zipMap},
};

}  // namespace

std::span<const Lowering> featureLowerings() { return kLowerings; }

}  // namespace willow::importer
