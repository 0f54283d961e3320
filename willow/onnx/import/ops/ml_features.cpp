// The ops that prepare features for classical models, and label their results.
#include <cmath>

#include "willow/onnx/import/lowerings.hpp"
#include "willow/onnx/import/ops/ml.hpp"

namespace willow::importer {
namespace {

using ir::Reduction;

Value* integerList(NodeReader& node, std::string_view name) {
  return node.constant(Tensor::of<int64_t>({std::ssize(node.integers(name))}, node.integers(name)));
}

/// Takes a list with one entry, or with one for each feature of x.
Value* perFeature(NodeReader& node, Value* list, const Value* x) {
  if (list->type().size() == 1) return node.asScalar(list);
  node.requireBroadcastsTo(list, x->shape());
  return list;
}

Value* isNaN(NodeReader& node, Value* x) { return node.add(op::Not, {node.add(op::Equal, {x, x})}); }

Value* withLastUnitAxis(NodeReader& node, Value* x) {
  Dims shape = x->shape();
  shape.emplace_back(1);
  return node.reshape(x, shape);
}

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
    imputed = node.cast(integerList(node, "imputed_value_int64s"), x->element());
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
  return node.add(op::Gather, {x, node.reshape(indices, {indices->type().size()})}, {key::axis(x->rank() - 1)});
}

Value* oneHotEncoder(NodeReader& node) {
  if (!node.has("cats_int64s")) unsupported("a category that is not an integer");
  Value* x = withLastUnitAxis(node, node.cast(node.input(), DataType::INT64));
  Value* hot = node.cast(node.add(op::Equal, {x, integerList(node, "cats_int64s")}), DataType::FLOAT);
  if (node.flag("zeros")) return hot;
  // An unknown category must stop the run, which it does as an index out of range.
  Value* isUnknown = node.add(op::Equal, {node.reduce(hot, {hot->rank() - 1}, Reduction::Sum), node.like(hot, 0)});
  Value* ones = node.add(op::Gather, {ml::listOf(node, {1}, DataType::FLOAT), node.cast(isUnknown, DataType::INT64)},
                         {key::axis(0)});
  return node.add(op::Mul, {hot, ones});
}

/// `role` is "keys" or "values".
Value* encoderList(NodeReader& node, const std::string& role) {
  if (node.has(role + "_int64s")) return integerList(node, role + "_int64s");
  if (node.has(role + "_floats")) return ml::listOf(node, node.reals(role + "_floats"), DataType::FLOAT);
  if (!node.has(role + "_tensor")) unsupported(fmt::format("an encoder whose {} are not numbers", role));
  Value* list = node.constant(node.tensor(role + "_tensor"));
  return node.reshape(list, {list->type().size()});
}

Value* encoderDefault(NodeReader& node, DataType type) {
  if (node.has("default_tensor")) return node.constant(node.tensor("default_tensor"));
  if (isFloat(type)) return node.scalar(type, node.real("default_float"));
  return node.cast(node.sizes({node.integer("default_int64")}, {}), type);
}

Value* labelEncoder(NodeReader& node) {
  Value *keys = encoderList(node, "keys"), *values = encoderList(node, "values");
  if (keys->shape() != values->shape()) fail("the keys and the values differ in number");
  // The last key that matches counts. Where none does, position −1 is the default's.
  Value* x = withLastUnitAxis(node, node.input());
  Value* matches = node.add(op::Equal, {x, keys});
  if (isFloat(x->element()))
    matches = node.add(op::Or, {matches, node.add(op::And, {isNaN(node, x), isNaN(node, keys)})});
  Value* found = node.add(op::Where, {matches, node.positions(keys->shape()[0], 0, 1), node.sizes({-1}, {})});
  Value* positions = node.reshape(node.reduce(found, {x->rank() - 1}, Reduction::Max), node.input()->shape());
  Value* table =
      node.add(op::Concat, {values, node.reshape(encoderDefault(node, values->element()), {1})}, {key::axis(0)});
  return node.add(op::Gather, {table, positions}, {key::axis(0)});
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

/// How often each of grams[count,length] occurs in each of rows[N,L], with up to `maxSkip` tokens between its own.
Value* gramCounts(NodeReader& node, Value* rows, Value* grams, int64_t maxSkip) {
  const Dim &tokens = rows->shape()[1], &count = grams->shape()[0];
  const int64_t length = grams->shape()[1].example();
  Value* total = node.filled(DataType::FLOAT, 0, {rows->shape()[0], 1, count});
  for (int64_t skip = 0; skip <= (length == 1 ? 0 : maxSkip); ++skip) {
    const Dim starts = tokens - (length - 1) * (skip + 1);
    if (!node.symbols().lessOrEqual(1, starts)) break;
    Value* matches = node.scalar(DataType::BOOL, 1);
    for (int64_t i = 0; i < length; ++i) {
      Value* seen = withLastUnitAxis(node, node.slice(rows, 1, i * (skip + 1), starts));
      Value* wanted = node.reshape(node.slice(grams, 1, i, 1), {count});
      matches = node.add(op::And, {matches, node.add(op::Equal, {seen, wanted})});
    }
    total = node.add(op::Add, {total, node.reduce(node.cast(matches, DataType::FLOAT), {1}, Reduction::Sum)});
  }
  return node.reshape(total, {rows->shape()[0], count});
}

/// For each output of a TfIdfVectorizer, its n-gram's place in the pool, or −1 if it has none.
Value* gramsOfOutputs(NodeReader& node, const Dim& gramCount) {
  const Ints& outputs = node.integers("ngram_indexes");
  if (outputs.empty() || gramCount != std::ssize(outputs) || std::ranges::min(outputs) < 0 ||
      std::ranges::max(outputs) >= INT32_MAX)
    fail("'ngram_indexes' must give an output to each of {} n-grams", gramCount.example());
  Ints grams(std::ranges::max(outputs) + 1, -1);
  for (int64_t gram = 0; gram < std::ssize(outputs); ++gram) {
    if (std::exchange(grams[outputs[gram]], gram) >= 0) unsupported("an output that several n-grams share");
  }
  return node.constant(Tensor::of<int64_t>({std::ssize(grams)}, grams));
}

Value* tfIdfVectorizer(NodeReader& node) {
  enum class Mode : uint8_t { Count, Presence, WeightedCount };
  const auto mode =
      node.choice<Mode>("mode", {{"TF", Mode::Count}, {"IDF", Mode::Presence}, {"TFIDF", Mode::WeightedCount}});
  if (!node.has("pool_int64s")) unsupported("a pool of strings");
  Value *rows = ml::rowsOf(node, DataType::INT64), *pool = integerList(node, "pool_int64s");
  Ints bounds = node.integers("ngram_counts");
  bounds.push_back(pool->shape()[0].example());
  if (bounds[0] < 0 || !std::ranges::is_sorted(bounds)) fail("'ngram_counts' must ascend within the pool");

  Values counts;
  for (int64_t length = 1; length < std::ssize(bounds); ++length) {
    const int64_t size = bounds[length] - bounds[length - 1];
    if (size % length != 0) fail("the pool's {}-grams have {} tokens in all", length, size);
    Value* grams = node.reshape(node.slice(pool, 0, bounds[length - 1], size), {size / length, length});
    const bool isCounted = length >= node.integer("min_gram_length") && length <= node.integer("max_gram_length");
    counts.push_back(isCounted ? gramCounts(node, rows, grams, node.integer("max_skip_count"))
                               : node.filled(DataType::FLOAT, 0, {rows->shape()[0], size / length}));
  }
  Value* y = node.add(op::Concat, counts, {key::axis(1)});
  if (mode == Mode::Presence) y = node.add(op::Min, {y, node.like(y, 1)});
  if (mode != Mode::Count && node.has("weights"))
    y = node.add(op::Mul, {y, perFeature(node, ml::listOf(node, node.reals("weights"), DataType::FLOAT), y)});
  Value* padded = node.add(op::Concat, {y, node.filled(DataType::FLOAT, 0, {y->shape()[0], 1})}, {key::axis(1)});
  y = node.add(op::Gather, {padded, gramsOfOutputs(node, y->shape()[1])}, {key::axis(1)});
  return node.input()->rank() == 1 ? node.reshape(y, {y->shape()[1]}) : y;
}

/// The maps stay a matrix. The model's Interface has their keys.
Value* zipMap(NodeReader& node) {
  const Ints& keys = ml::labelsOf(node, "classlabels_int64s");
  Value* x = ml::rowsOf(node, DataType::FLOAT);
  if (!node.symbols().equal(x->shape()[1], std::ssize(keys)))
    fail("there are {} labels, but {}", keys.size(), describe(node.input()));
  return x;
}

constexpr Lowering kLowerings[] = {
    {"TfIdfVectorizer", tfIdfVectorizer},  {"ai.onnx.ml.ArrayFeatureExtractor", arrayFeatureExtractor},
    {"ai.onnx.ml.Binarizer", binarizer},   {"ai.onnx.ml.FeatureVectorizer", featureVectorizer},
    {"ai.onnx.ml.Imputer", imputer},       {"ai.onnx.ml.LabelEncoder", labelEncoder},
    {"ai.onnx.ml.Normalizer", normalizer}, {"ai.onnx.ml.OneHotEncoder", oneHotEncoder},
    {"ai.onnx.ml.Scaler", scaler},         {"ai.onnx.ml.ZipMap", zipMap},
};

}  // namespace

std::span<const Lowering> featureLowerings() { return kLowerings; }

}  // namespace willow::importer
