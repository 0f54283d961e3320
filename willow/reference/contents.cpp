#include "willow/reference/contents.hpp"

#include <algorithm>

#include "willow/ir/ops.hpp"
#include "willow/ir/random_ops.hpp"
#include "willow/reference/evaluate.hpp"
#include "willow/reference/fractions.hpp"
#include "willow/reference/symbolic.hpp"
#include "willow/support/fail.hpp"
#include "willow/support/visit_type.hpp"

namespace willow::reference {
namespace {

using Values = std::vector<const ir::Value*>;
using Known = std::unordered_map<const ir::Value*, std::optional<ir::Dims>>;

/// No deadline stops a compile, so a loop that decides a shape gets this many nodes, which take under a second.
constexpr int64_t kMaxEvaluatedNodes = 1 << 18;

/// `root` and all that `sourcesOf` leads to, each after its sources. A loop, since chains can be deeper than the stack.
Values sourcesFirst(const ir::Value& root, const std::function<Values(const ir::Value&)>& sourcesOf) {
  Values order;
  std::unordered_set<const ir::Value*> opened;
  std::vector<std::pair<const ir::Value*, bool>> stack{{&root, false}};
  while (!stack.empty()) {
    const auto [value, sourcesDone] = stack.back();
    stack.pop_back();
    if (sourcesDone) {
      order.push_back(value);
    } else if (opened.insert(value).second) {
      stack.emplace_back(value, true);
      for (const ir::Value* source : sourcesOf(*value)) stack.emplace_back(source, false);
    }
  }
  return order;
}

Values operandsOf(const ir::Value& value) {
  const ir::Node* node = value.producer();
  return node ? Values(node->inputs().begin(), node->inputs().end()) : Values();
}

/// `known` has an entry for each operand of a value that `isFollowed`.
std::optional<ir::Dims> fromOperands(const ir::Value& value, const Known& known, ir::Symbols* symbols) {
  if (!value.producer() || !isFollowed(value)) return std::nullopt;
  // What may add guards may also pin a variable. What only proves may not.
  if (!symbols && value.recipe() && value.recipe()->isVariable()) return std::nullopt;
  std::vector<ir::Dims> operands;
  for (const ir::Value* operand : value.producer()->inputs()) {
    const std::optional<ir::Dims>& dims = known.at(operand);
    if (!dims) return std::nullopt;
    operands.push_back(*dims);
  }
  return evaluateSymbolically(*value.producer(), operands, symbols);
}

/// Element `index` of a float quotient of whole numbers, or of the product of one and a constant, rounded.
std::optional<ir::Dim> roundedElement(const ir::Node& node, int64_t index, Direction direction, const Known& known,
                                      ir::Symbols& symbols) {
  const auto wholeAt = [&](const ir::Value* operand) -> std::optional<ir::Dim> {
    const std::optional<ir::Dims>& dims = known.at(operand);
    return dims ? std::optional((*dims)[index % std::ssize(*dims)]) : std::nullopt;
  };
  const std::optional<ir::Dim> left = wholeAt(node.input(0)), right = wholeAt(node.input(1));
  if (node.is(ir::op::Div)) return left && right ? roundedQuotient(symbols, *left, *right, direction) : std::nullopt;
  const std::optional<ir::Dim>& size = left ? left : right;
  const ir::RecipePtr factors = node.input(left ? 1 : 0)->recipe();
  if (!size || !factors) return std::nullopt;
  const Tensor all = factors->evaluate();
  const auto factor = elementAs<double>(all.type(), all.data(), index % all.size());
  return roundedProduct(symbols, *size, factor, all.type(), direction);
}

/// For a Floor, a Ceil or a Cast to int64 of such a fraction, as in `ceil(height / stride)`.
std::optional<ir::Dims> fromFraction(const ir::Value& value, const Known& known, ir::Symbols& symbols) {
  const bool truncates = value.producer(ir::op::Cast) && value.element() == DataType::INT64;
  if (!truncates && !value.producer(ir::op::Floor) && !value.producer(ir::op::Ceil)) return std::nullopt;
  const ir::Value* fraction = value.producer()->input(0);
  while (fraction->producer(ir::op::Reshape)) fraction = fraction->producer()->input(0);
  const ir::Node* node = fraction->producer();
  if (!node || !(node->is(ir::op::Mul) || node->is(ir::op::Div))) return std::nullopt;
  if (!isFloat(fraction->element()) || !isFollowed(*fraction)) return std::nullopt;
  const auto linesUp = [&](const ir::Value* x) { return x->type().size() == 1 || x->shape() == fraction->shape(); };
  if (!std::ranges::all_of(node->inputs(), linesUp)) return std::nullopt;

  const Direction direction = value.producer(ir::op::Ceil) ? Direction::Up : Direction::Down;
  ir::Dims dims;
  for (int64_t i = 0; i < fraction->type().size().example(); ++i) {
    const std::optional<ir::Dim> dim = roundedElement(*node, i, direction, known, symbols);
    if (!dim) return std::nullopt;
    dims.push_back(*dim);
  }
  return dims;
}

std::vector<int64_t> specializeAll(ir::Symbols& symbols, const ir::Dims& dims) {
  std::vector<int64_t> values;
  for (const ir::Dim& dim : dims) values.push_back(symbols.specialize(dim));
  return values;
}

void specializeAttributes(ir::Symbols& symbols, const ir::Node& node) {
  for (const ir::Attribute& attribute : node.attributes()) {
    if (const auto* dims = std::get_if<ir::Dims>(&attribute.value)) specializeAll(symbols, *dims);
  }
  for (const ir::Graph* subgraph : ir::subgraphsOf(node)) {
    for (const ir::Node& inner : subgraph->nodes()) specializeAttributes(symbols, inner);
  }
}

}  // namespace

std::optional<ir::Dims> ProvenContents::dimsOf(const ir::Value& value) {
  if (isFloat(value.element())) return std::nullopt;
  const auto unknownOperands = [&](const ir::Value& next) {
    return known_.contains(&next) || !isFollowed(next) ? Values() : operandsOf(next);
  };
  for (const ir::Value* next : sourcesFirst(value, unknownOperands)) {
    if (!known_.contains(next)) known_.emplace(next, fromOperands(*next, known_, nullptr));
  }
  return known_.at(&value);
}

Values GuardedContents::sourcesOf(const ir::Value& value) const {
  const auto outer = captured_.find(&value);
  return outer == captured_.end() ? operandsOf(value) : Values{outer->second};
}

Values GuardedContents::allBehind(const ir::Value& value) const {
  return sourcesFirst(value, [&](const ir::Value& next) { return sourcesOf(next); });
}

bool GuardedContents::followsFromSizes(const ir::Value& value) const {
  return std::ranges::none_of(allBehind(value), [&](const ir::Value* next) {
    return isUncapturedInput(*next) || next->producer(ir::op::Loop) || next->producer(ir::op::FreshSeed);
  });
}

const ir::Value* GuardedContents::obstacleBehind(const ir::Value& value) const {
  const auto unknownSources = [&](const ir::Value& next) { return knownIntegers(next) ? Values() : sourcesOf(next); };
  for (const ir::Value* next : sourcesFirst(value, unknownSources)) {
    if (next->producer(ir::op::FreshSeed)) return next;
    if (!isUncapturedInput(*next)) continue;
    if (carried_.contains(next) || elementCount(ir::examples(next->shape())) > kMaxContents) return next;
  }
  return nullptr;
}

ir::Dims GuardedContents::dimsOf(const ir::Value& value) {
  if (isFloat(value.element())) fail("'{}' must hold integers, but is {}", value.name, value.type().describe());
  std::optional<ir::Dims> dims = wholeNumbersOf(value);
  if (!dims) dims = toDims(specialize(value));
  if (!dims) fail("'{}' holds a number that is too large", value.name);
  return *dims;
}

std::optional<ir::Dims> GuardedContents::wholeNumbersOf(const ir::Value& value) {
  follow(value);
  return known_.at(&value);
}

Tensor GuardedContents::tensorOf(const ir::Value& value) {
  if (const ir::RecipePtr recipe = value.recipe()) return recipe->evaluate();
  follow(value);
  return specialize(value);
}

bool GuardedContents::isInMainGraph(const ir::Value& value) const {
  if (!value.producer()) return std::ranges::count(main_.inputs(), &value) > 0;
  return std::ranges::any_of(main_.nodes(), [&](const ir::Node& node) { return &node == value.producer(); });
}

ir::Dims GuardedContents::observe(const ir::Value& value, std::optional<int64_t> guess) {
  // What no input's data bears on is known already.
  if (followsFromSizes(value)) return dimsOf(value);
  if (!observe_ || !isInMainGraph(value))
    fail("a size that depends on data is not supported inside a branch or a loop");
  return *(known_[&value] = observe_(value, guess));
}

/// Gives the value, and all behind it, an entry in `known_`.
void GuardedContents::follow(const ir::Value& value) {
  if (known_.contains(&value)) return;
  // Where a large input bears on it, the first small integers on the way from there are observed.
  const auto isSmallInteger = [](const ir::Value* next) { return isFollowed(*next) && !isFloat(next->element()); };
  const auto isBlocked = [&](const ir::Value* next) { return !known_.contains(next) && obstacleBehind(*next); };
  std::unordered_set<const ir::Value*> seen;
  for (Values blocked = isBlocked(&value) ? Values{&value} : Values(); !blocked.empty();) {
    const ir::Value* next = blocked.back();
    blocked.pop_back();
    if (!seen.insert(next).second) continue;
    Values sources = sourcesOf(*next);
    std::erase_if(sources, std::not_fn(isBlocked));
    if (!sources.empty() && std::ranges::all_of(sources, isSmallInteger)) {
      blocked.insert(blocked.end(), sources.begin(), sources.end());
    } else if (isSmallInteger(next) && observe_ && isInMainGraph(*next)) {
      observe(*next, std::nullopt);
    } else if (const ir::Value* input = obstacleBehind(*next); !sources.empty() || !next->producer()) {
      if (input->producer()) fail("'{}' is needed to compile the node, but is random", value.name);
      fail("'{}' is needed to compile the node, but depends on {} '{}'", value.name,
           carried_.contains(input) ? "the turn of a loop, through" : "the data in input", input->name);
    }
  }
  const auto unknownSources = [&](const ir::Value& next) {
    return known_.contains(&next) ? Values() : sourcesOf(next);
  };
  for (const ir::Value* next : sourcesFirst(value, unknownSources)) {
    if (!known_.contains(next)) known_.emplace(next, derive(*next));
  }
}

std::optional<ir::Dims> GuardedContents::derive(const ir::Value& value) {
  if (const auto outer = captured_.find(&value); outer != captured_.end()) return known_.at(outer->second);
  if (std::optional<ir::Dims> dims = fromOperands(value, known_, &symbols_)) return dims;
  if (std::optional<ir::Dims> dims = fromFraction(value, known_, symbols_)) return dims;
  // A float may yet be dropped by a Slice or a Gather, so it ties nothing to the example until it is needed.
  if (!isFollowed(value) || isFloat(value.element())) return std::nullopt;
  if (!value.producer() && value.element() != DataType::UINT64) return symbolsFor(readInput_(value));
  if (isWorthObserving(value)) return observe_(value, std::nullopt);
  return toDims(specialize(value));
}

/// Whether tying the value to the example would compile again for each size, or for each feed of a small input that a
/// network reads. A condition chooses what is compiled, so it is tied in any case.
bool GuardedContents::isWorthObserving(const ir::Value& value) const {
  if (!observe_ || value.element() == DataType::BOOL || value.element() == DataType::UINT64) return false;
  const Values behind = allBehind(value);
  const auto isOpen = [](const ir::Value* next) {
    const ir::Node* sizes = next->producer(ir::op::Sizes);
    return !ir::constants(next->shape()) || (sizes && !ir::constants((*sizes)[ir::key::values]));
  };
  const auto isLarge = [](const ir::Value* next) { return next->type().size().example() > kMaxContents; };
  const bool varies =
      std::ranges::any_of(behind, isOpen) || (std::ranges::any_of(behind, isLarge) && !followsFromSizes(value));
  const auto isLoop = [](const ir::Value* next) { return next->producer(ir::op::Loop) != nullptr; };
  // Only `specialize` bounds the time that a loop takes.
  return varies && isInMainGraph(value) && std::ranges::none_of(behind, isLoop);
}

ir::Dims GuardedContents::symbolsFor(const FedInput& input) {
  ir::Dims dims;
  for (int64_t i = 0; i < input.values.size(); ++i) {
    dims.push_back(
        symbols_.add({ir::Symbol::Source::InputElement, input.position, i, ir::symbolValue(input.values, i)}));
  }
  return dims;
}

const ir::Dims* GuardedContents::knownIntegers(const ir::Value& value) const {
  const auto found = known_.find(&value);
  return found == known_.end() || !found->second || isFloat(value.element()) ? nullptr : &*found->second;
}

/// Evaluates from the nearest integers that are known, so only the dimensions that bear on the value are tied.
Tensor GuardedContents::specialize(const ir::Value& value) {
  const auto neededSources = [&](const ir::Value& next) { return knownIntegers(next) ? Values() : sourcesOf(next); };
  std::unordered_map<const ir::Value*, Tensor> tensors;
  for (const ir::Value* next : sourcesFirst(value, neededSources)) {
    std::vector<Tensor> sources;
    for (const ir::Value* source : neededSources(*next)) sources.push_back(tensors.at(source));
    tensors[next] = specializeStep(*next, sources);
  }
  return tensors.at(&value);
}

Tensor GuardedContents::specializeStep(const ir::Value& value, std::span<const Tensor> sources) {
  Shape shape = specializeAll(symbols_, value.shape());
  if (const ir::Dims* dims = knownIntegers(value)) {
    return toTensor(value.element(), std::move(shape), specializeAll(symbols_, *dims));
  }
  if (captured_.contains(&value)) return sources[0];
  const ir::Node* node = value.producer();
  if (!node) {
    const FedInput input = readInput_(value);
    specializeAll(symbols_, symbolsFor(input));
    return input.values;
  }
  specializeAttributes(symbols_, *node);
  const std::vector<int64_t> examples = ir::examplesOf(symbols_.all());
  const std::vector<ir::Value*> results = node->outputs();
  const auto bound = [&, evaluated = int64_t{0}]() mutable {
    if (++evaluated > kMaxEvaluatedNodes)
      fail("'{}' is needed to compile the node, but its loop runs too long", value.name);
  };
  return evaluate(*node, sources, examples, bound).at(std::ranges::find(results, &value) - results.begin());
}

}  // namespace willow::reference
