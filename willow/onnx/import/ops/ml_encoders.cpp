// The ops that look numbers or strings up in a vocabulary: for categories, labels, maps and n-grams.
#include <map>

#include "willow/ir/lookup_ops.hpp"
#include "willow/ir/selection_ops.hpp"
#include "willow/onnx/import/containers.hpp"
#include "willow/onnx/import/lowerings.hpp"
#include "willow/onnx/import/ops/ml.hpp"
#include "willow/onnx/import/ops/text.hpp"
#include "willow/support/string_table.hpp"

namespace willow::importer {
namespace {

bool holdsStrings(const Value* value) { return value->element() == DataType::STRING; }

/// For each element of x, the value of the last key that equals it, or else `fallback`.
Value* translated(NodeReader& node, Value* x, Value* keys, Value* values, Value* fallback) {
  if (keys->shape() != values->shape()) fail("the keys and the values differ in number");
  if (keys->element() != x->element()) fail("{} keys cannot be compared with {} ones", keys->element(), x->element());
  // Position −1 is the fallback's.
  Value* table = node.add(op::Concat, {values, node.reshape(fallback, {1})}, {key::axis(0)});
  return node.add(op::Gather, {table, positionsAmong(node, x, keys)}, {key::axis(0)});
}

/// An unknown category must stop the run, which it does as an index out of range.
Value* stoppedIf(NodeReader& node, Value* hot, Value* isUnknown) {
  Value* index = node.cast(isUnknown, DataType::INT64);
  return node.add(op::Mul,
                  {hot, node.add(op::Gather, {ml::listOf(node, {1}, DataType::FLOAT), index}, {key::axis(0)})});
}

/// Whether the categories are distinct, and no other integer rounds to one of them as a float32.
bool areDistinctAsFloats(Ints categories) {
  constexpr int64_t kExact = 1 << 24;
  std::ranges::sort(categories);
  return !categories.empty() && categories.front() > -kExact && categories.back() < kExact &&
         std::ranges::adjacent_find(categories) == categories.end();
}

/// Compares in float32, which the tuned kernels do far faster than they could look each category up.
Value* oneHotOfSmallIntegers(NodeReader& node, Value* x, Value* categories) {
  Value* hot = node.cast(node.add(op::Equal, {node.cast(x, DataType::FLOAT), node.cast(categories, DataType::FLOAT)}),
                         DataType::FLOAT);
  if (node.flag("zeros")) return hot;
  Value* found = node.reduce(hot, {x->rank() - 1}, ir::Reduction::Sum);
  Value* allFound = node.reduce(found, axesFrom(0, x->rank()), ir::Reduction::Product);
  return stoppedIf(node, hot, node.add(op::Less, {allFound, node.like(hot, 1)}));
}

Value* oneHotEncoder(NodeReader& node) {
  Value* x = holdsStrings(node.input()) ? node.input() : node.cast(node.input(), DataType::INT64);
  Value* categories =
      holdsStrings(x) ? stringList(node, node.texts("cats_strings")) : ml::integerList(node, "cats_int64s");
  Dims shape = x->shape();
  shape.emplace_back(1);
  x = node.reshape(x, shape);
  if (!holdsStrings(x) && areDistinctAsFloats(node.integers("cats_int64s")))
    return oneHotOfSmallIntegers(node, x, categories);
  Value* positions = positionsAmong(node, x, categories);
  Value* hot =
      node.cast(node.add(op::Equal, {positions, node.positions(categories->shape()[0], 0, 1)}), DataType::FLOAT);
  return node.flag("zeros") ? hot : stoppedIf(node, hot, node.add(op::Less, {positions, node.like(positions, 0)}));
}

/// `role` is "keys" or "values".
Value* encoderList(NodeReader& node, const std::string& role) {
  if (node.has(role + "_int64s")) return ml::integerList(node, role + "_int64s");
  if (node.has(role + "_floats")) return ml::listOf(node, node.reals(role + "_floats"), DataType::FLOAT);
  if (node.has(role + "_strings")) return stringList(node, node.texts(role + "_strings"));
  if (!node.has(role + "_tensor")) fail("it has no {}", role);
  return node.flat(node.constant(node.tensor(role + "_tensor")));
}

Value* encoderDefault(NodeReader& node, DataType type) {
  if (node.has("default_tensor")) return node.constant(node.tensor("default_tensor"));
  if (type == DataType::STRING) return stringScalar(node, node.text("default_string"));
  if (isFloat(type)) return node.scalar(type, node.real("default_float"));
  return node.cast(node.sizes({node.integer("default_int64")}, {}), type);
}

Value* encoded(NodeReader& node, Value* keys, Value* values) {
  return translated(node, node.input(), keys, values, encoderDefault(node, values->element()));
}

/// Takes strings to their integers, or integers to their strings.
Value* eitherWay(NodeReader& node, Value* strings, Value* integers) {
  return holdsStrings(node.input()) ? encoded(node, strings, integers) : encoded(node, integers, strings);
}

Value* labelEncoder(NodeReader& node) {
  if (node.opset() == 1) {
    Value* classes = stringList(node, node.texts("classes_strings"));
    return eitherWay(node, classes, node.positions(classes->shape()[0], 0, 1));
  }
  Value* keys = encoderList(node, "keys");
  return encoded(node, keys, encoderList(node, "values"));
}

Value* categoryMapper(NodeReader& node) {
  Value* strings = stringList(node, node.texts("cats_strings"));
  return eitherWay(node, strings, ml::integerList(node, "cats_int64s"));
}

Value* asRow(NodeReader& node, Value* list) { return node.reshape(list, {1, list->shape()[0]}); }

Value* dictVectorizer(NodeReader& node) {
  const auto [keys, values] = MapParts::of(node.input());
  Value* vocabulary = holdsStrings(keys) ? stringList(node, node.texts("string_vocabulary"))
                                         : ml::integerList(node, "int64_vocabulary");
  return asRow(node, translated(node, vocabulary, keys, values, node.like(values, 0)));
}

Value* castMap(NodeReader& node) {
  using enum DataType;
  const auto [keys, given] = MapParts::of(node.input());
  if (holdsStrings(keys)) fail("the keys of the map must be integers");
  Value* values = castAny(
      node, given, node.choice<DataType>("cast_to", {{"TO_FLOAT", FLOAT}, {"TO_STRING", STRING}, {"TO_INT64", INT64}}));
  if (node.choice<bool>("map_form", {{"DENSE", false}, {"SPARSE", true}})) {
    Value* zero = castAny(node, node.scalar(FLOAT, 0), values->element());
    return asRow(node, translated(node, node.positions(node.integer("max_map"), 0, 1), keys, values, zero));
  }
  Value* order = node.add(op::SortRows, {node.reshape(keys, {keys->shape()[0], 1})});
  return asRow(node, node.add(op::Gather, {values, order}, {key::axis(0)}));
}

/// The n-grams of a TfIdfVectorizer's pool whose lengths it counts, as CountGrams takes them.
Tensor trieOf(const NodeReader& node, const Ints& pool, const Ints& columns) {
  Ints bounds = node.integers("ngram_counts");
  bounds.push_back(std::ssize(pool));
  if (bounds[0] < 0 || !std::ranges::is_sorted(bounds)) fail("'ngram_counts' must ascend within the pool");
  struct End {
    int64_t node, column;
  };
  std::map<std::pair<int64_t, int64_t>, End> edges;
  size_t gram = 0;
  for (int64_t length = 1; length < std::ssize(bounds); ++length) {
    const int64_t size = bounds[length] - bounds[length - 1];
    if (size % length != 0) fail("the pool's {}-grams have {} tokens in all", length, size);
    const bool isCounted = length >= node.integer("min_gram_length") && length <= node.integer("max_gram_length");
    for (int64_t start = bounds[length - 1]; start < bounds[length]; start += length, ++gram) {
      if (!isCounted || gram >= columns.size()) continue;
      End root{0, -1}, *end = &root;
      for (const int64_t token : std::span(pool).subspan(start, length))
        end = &edges.try_emplace({end->node, token}, End{std::ssize(edges) + 1, -1}).first->second;
      if (std::exchange(end->column, columns[gram]) >= 0) fail("the pool has a {}-gram twice", length);
    }
  }
  if (gram != columns.size()) fail("'ngram_indexes' must give an output to each of {} n-grams", gram);
  Ints rows;
  for (const auto& [start, end] : edges) rows.insert(rows.end(), {start.first, start.second, end.node, end.column});
  return Tensor::of<int64_t>({std::ssize(edges), ir::kTrieFields}, rows);
}

/// The node's `weights` are in the pool's order.
ir::Floats weightsByColumn(const NodeReader& node, const Ints& columns, int64_t width) {
  const ir::Floats& given = node.reals("weights");
  if (given.size() != columns.size()) fail("'weights' must have {} entries", columns.size());
  ir::Floats weights(width);
  for (size_t gram = 0; gram < columns.size(); ++gram) weights[columns[gram]] = given[gram];
  for (size_t gram = 0; gram < columns.size(); ++gram) {
    if (weights[columns[gram]] != given[gram]) unsupported("an output that n-grams of different weights share");
  }
  return weights;
}

Value* tfIdfVectorizer(NodeReader& node) {
  enum class Mode : uint8_t { Count, Presence, WeightedCount };
  const auto mode =
      node.choice<Mode>("mode", {{"TF", Mode::Count}, {"IDF", Mode::Presence}, {"TFIDF", Mode::WeightedCount}});
  const Ints& columns = node.integers("ngram_indexes");
  if (columns.empty() || std::ranges::min(columns) < 0 || std::ranges::max(columns) >= INT32_MAX)
    fail("'ngram_indexes' must list outputs from 0 on");
  const int64_t width = std::ranges::max(columns) + 1;
  const bool isText = holdsStrings(node.input());
  Ints pool = isText ? Ints() : node.integers("pool_int64s");
  if (isText) std::ranges::transform(node.texts("pool_strings"), std::back_inserter(pool), handleOf);

  Value* rows = ml::rowsOf(node, node.input()->element());
  Value* y = node.add(op::CountGrams, {rows, node.constant(trieOf(node, pool, columns))},
                      {key::columns(width), key::mostSkipped(node.integer("max_skip_count"))});
  if (mode == Mode::Presence) y = node.add(op::Min, {y, node.like(y, 1)});
  if (mode != Mode::Count && node.has("weights"))
    y = node.add(op::Mul, {y, ml::listOf(node, weightsByColumn(node, columns, width), DataType::FLOAT)});
  return node.input()->rank() == 1 ? node.reshape(y, {width}) : y;
}

constexpr Lowering kLowerings[] = {
    {"TfIdfVectorizer", tfIdfVectorizer},          {"ai.onnx.ml.CastMap", castMap},
    {"ai.onnx.ml.CategoryMapper", categoryMapper}, {"ai.onnx.ml.DictVectorizer", dictVectorizer},
    {"ai.onnx.ml.LabelEncoder", labelEncoder},     {"ai.onnx.ml.OneHotEncoder", oneHotEncoder},
};

}  // namespace

std::span<const Lowering> encoderLowerings() { return kLowerings; }

}  // namespace willow::importer
