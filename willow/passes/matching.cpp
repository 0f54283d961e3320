#include "willow/passes/matching.hpp"

#include <algorithm>
#include <cmath>

#include "willow/support/extents.hpp"
#include "willow/support/visit_type.hpp"

namespace willow::passes {
using namespace ir;
namespace {

/// Holds a value for each channel of any usual layer.
constexpr int64_t kSmallConstantElements = 1 << 16;
/// More scalings in a row than any exporter writes. The limit keeps matching linear on a long chain.
constexpr int kMostScalings = 4;

/// Two roundings to a 16-bit type. For float32, a constant that was typed with six digits, as in 0.166667.
double constantTolerance(DataType type) {
  switch (type) {
    case DataType::BFLOAT16: return 0x1p-7;
    case DataType::FLOAT16: return 0x1p-10;
    case DataType::FLOAT: return 3e-6;
    default: return 1e-14;
  }
}

}  // namespace

bool sameSize(const Symbols& symbols, const Dim& a, const Dim& b) {
  if (a == b) return true;
  if (a.example() != b.example()) return false;
  const Dim difference = a - b, opposite = b - a;
  return std::ranges::any_of(symbols.guards(), [&](const Guard& guard) {
    return guard.test == Guard::Test::Zero && (guard.dim == difference || guard.dim == opposite);
  });
}

bool sameShape(const Symbols& symbols, const Dims& a, const Dims& b) {
  return std::ranges::equal(a, b, [&](const Dim& x, const Dim& y) { return sameSize(symbols, x, y); });
}

bool fitsInto(const Symbols& symbols, const Dims& shape, const Dims& target) {
  const auto fits = [&](const Dim& size, const Dim& full) { return size == 1 || sameSize(symbols, size, full); };
  return shape.size() <= target.size() && std::equal(shape.rbegin(), shape.rend(), target.rbegin(), fits);
}

Dims withRank(Dims shape, int rank) {
  if (std::ssize(shape) < rank) shape.insert(shape.begin(), rank - shape.size(), 1);
  return shape;
}

bool keepsOrder(const Dims& shape, const Ints& permutation) {
  Ints moved = permutation;
  std::erase_if(moved, [&](int64_t axis) { return shape[axis] == 1; });
  return std::ranges::is_sorted(moved);
}

Node* soleProducer(const Value* value, const Op& op) {
  Node* producer = value->producer(op);
  return producer && value->soleUser() ? producer : nullptr;
}

Value* beforeReshapes(Value* value) {
  while (const Node* reshape = value->producer(op::Reshape)) value = reshape->input(0);
  return value;
}

std::array<std::pair<Value*, Value*>, 2> bothOrders(const Node& node) {
  return {{{node.input(0), node.input(1)}, {node.input(1), node.input(0)}}};
}

std::optional<std::vector<double>> smallConstant(const Value* value) {
  const RecipePtr recipe = value->recipe();
  if (!recipe || recipe->isVariable() || elementCount(recipe->shape()) > kSmallConstantElements) return std::nullopt;
  const Tensor tensor = recipe->evaluate();
  std::vector<double> elements(tensor.size());
  for (int64_t i = 0; i < std::ssize(elements); ++i) elements[i] = elementAs<double>(tensor.type(), tensor.data(), i);
  return elements;
}

bool holdsSmallIntegers(const Value* value) {
  if (!isInteger(value->element())) return false;
  const auto isSmall = [](double number) { return std::abs(number) <= 0x1p24; };
  const std::optional<std::vector<double>> numbers = smallConstant(value);
  return bitsOf(value->element()) <= 16 || (numbers && std::ranges::all_of(*numbers, isSmall));
}

bool approximates(double actual, double ideal, DataType type) {
  return std::abs(actual - ideal) <= constantTolerance(type) * std::abs(ideal);
}

Scaled withoutScale(Value* value) {
  Scaled scaled{value};
  for (int step = 0; step < kMostScalings && isFloat(value->element()); ++step) {
    const Node* node = scaled.value->producer();
    if (!node || (!node->is(op::Mul) && !node->is(op::Div))) break;
    if (step > 0 && scaled.value->users().size() > 1) break;
    const std::optional<double> constant = node->input(1)->scalar();
    // A scalar of a higher rank would add axes.
    if (!constant || node->input(0)->rank() != value->rank()) break;
    const double factor = node->is(op::Mul) ? scaled.factor * *constant : scaled.factor / *constant;
    if (!std::isnormal(static_cast<float>(factor))) break;
    scaled = {node->input(0), factor};
  }
  return scaled;
}

bool linesUpWith(const Value* statistic, const Node& reduce) {
  return withRank(statistic->shape(), reduce.output()->rank()) == reduce.output()->shape();
}

Value* withInputs(Editor& editor, const Node& node, std::vector<Value*> inputs) {
  return editor.add(node.op(), std::move(inputs), node.attributes());
}

}  // namespace willow::passes
