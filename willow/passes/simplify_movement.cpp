// Identities of the ops that move elements.
#include <algorithm>
#include <cmath>
#include <limits>

#include "willow/passes/matching.hpp"
#include "willow/passes/patterns.hpp"
#include "willow/passes/simplify.hpp"

namespace willow::passes {
using namespace ir;
namespace {

template <class Values>
bool allAre(const Values& values, int64_t expected) {
  return std::ranges::all_of(values, [&](const auto& value) { return value == expected; });
}

/// Whether a result with the shape of the first operand would have its elements too.
bool copiesItsOperand(const Node& node) {
  if (node.is(op::Pad) || node.is(op::Reduce)) return true;
  if (node.is(op::Slice)) return allAre(node[key::starts], 0) && allAre(node[key::strides], 1);
  if (node.is(op::MaxPool) || node.is(op::AveragePool)) {
    return allAre(node[key::window], 1) && allAre(node[key::strides], 1) && allAre(node[key::before], 0);
  }
  // A scale near 1 keeps the size but moves the samples, and so does the mode that adds half a pixel on one side only.
  const auto keepsScale = [](double scale) { return scale == 0 || scale == 1; };
  return node.is(op::Resize) && std::ranges::all_of(node[key::scales], keepsScale) &&
         node[key::coordinates] != Coordinates::TfHalfPixelForNn;
}

bool dropCopy(Rewriter& rewriter, Node& node) {
  if (!copiesItsOperand(node)) return false;
  return sameShape(rewriter.symbols(), node.input(0)->shape(), node.output()->shape()) &&
         rewriter.replace(node.input(0));
}

bool simplifyExpand(Rewriter& rewriter, Node& node) {
  if (!node.is(op::Expand)) return false;
  Value* x = node.input(0);
  const Dims& shape = node[key::shape];
  if (sameShape(rewriter.symbols(), withRank(x->shape(), node.output()->rank()), shape)) {
    return rewriter.replace(rewriter.reshape(x, shape));
  }
  const Node* first = x->producer(op::Expand);
  return first && rewriter.replace(rewriter.expand(first->input(0), shape));
}

// slice(slice(x)) → slice(x).
bool mergeSlices(Rewriter& rewriter, Node& node) {
  const Node* first = node.is(op::Slice) ? node.input(0)->producer(op::Slice) : nullptr;
  if (!first) return false;
  Dims starts = (*first)[key::starts];
  Ints strides = (*first)[key::strides];
  for (size_t axis = 0; axis < starts.size(); ++axis) {
    // An empty slice may start anywhere, so its numbers may overflow.
    if (node[key::shape][axis].example() == 0) return false;
    // So may the product of strides that are never stepped over.
    int64_t stride = 0;
    if (__builtin_mul_overflow(strides[axis], node[key::strides][axis], &stride)) return false;
    starts[axis] = starts[axis] + node[key::starts][axis] * strides[axis];
    strides[axis] = stride;
  }
  const Attributes merged = node.attributes().with({key::starts(starts), key::strides(strides)});
  return rewriter.replace(rewriter.add(op::Slice, {first->input(0)}, merged));
}

// slice(concat(a, b)) → slice(b), if it reads nothing else.
bool sliceOnePart(Rewriter& rewriter, Node& node) {
  const Node* concat = node.is(op::Slice) ? node.input(0)->producer(op::Concat) : nullptr;
  if (!concat) return false;
  const int64_t axis = (*concat)[key::axis];
  if (node[key::strides][axis] != 1) return false;
  Dims starts = node[key::starts];
  for (Value* part : concat->inputs()) {
    if (!starts[axis].provablyNonNegative()) break;
    if ((part->shape()[axis] - starts[axis] - node[key::shape][axis]).provablyNonNegative()) {
      return rewriter.replace(rewriter.add(op::Slice, {part}, node.attributes().with({key::starts(starts)})));
    }
    starts[axis] = starts[axis] - part->shape()[axis];
  }
  return false;
}

bool dropEmptyParts(Rewriter& rewriter, Node& node) {
  if (!node.is(op::Concat)) return false;
  std::vector<Value*> parts = node.inputs();
  std::erase_if(parts, [&](const Value* part) { return part->shape()[node[key::axis]] == 0; });
  if (parts.size() <= 1) return rewriter.replace(parts.empty() ? node.input(0) : parts.front());
  return parts != node.inputs() && rewriter.replace(withInputs(rewriter, node, parts));
}

/// Whether those are a Concat's operands, with those of a Concat on the same axis in place of the first. It compares
/// from the end, and so goes no further down a chain than `parts` is long.
bool hasParts(const Node& concat, std::span<Value* const> parts) {
  const auto rest = std::span(concat.inputs()).subspan(1);
  if (parts.size() <= rest.size() || !std::ranges::equal(rest, parts.last(rest.size()))) return false;
  parts = parts.first(parts.size() - rest.size());
  const Node* inner = concat.input(0)->producer(op::Concat);
  if (inner && (*inner)[key::axis] == concat[key::axis]) return hasParts(*inner, parts);
  return parts.size() == 1 && parts.front() == concat.input(0);
}

/// Follows first operands alone, and no further than a layer of a densely connected network is deep.
bool isMadeFrom(const Value* value, const Node& source) {
  constexpr int kMostSteps = 16;
  const Node* node = value->producer();
  for (int step = 0; step < kMostSteps && node && node != &source && !node->inputs().empty(); ++step)
    node = node->input(0)->producer();
  return node == &source;
}

// concat(a, b, c) → concat(concat(a, b), c), where that is there already. A target can then grow it in place.
bool reuseFirstParts(Rewriter& rewriter, Node& node) {
  if (!node.is(op::Concat) || node.inputs().size() < 3) return false;
  const auto first = std::span(node.inputs()).first(node.inputs().size() - 1);
  for (const Node* other : first.back()->users()) {
    if (!other->is(op::Concat) || (*other)[key::axis] != node[key::axis] || !hasParts(*other, first)) continue;
    // That the last part is made from it shows that it comes before this node.
    if (isMadeFrom(node.inputs().back(), *other))
      return rewriter.replace(withInputs(rewriter, node, {other->output(), node.inputs().back()}));
  }
  return false;
}

// gather(x, one constant index) → reshape(slice(x)), which is a view.
bool gatherAsSlice(Rewriter& rewriter, Node& node) {
  const std::optional<double> index = node.is(op::Gather) ? node.input(1)->scalar() : std::nullopt;
  // A larger one may have been rounded.
  if (!index || std::abs(*index) > std::numeric_limits<int32_t>::max()) return false;
  const int64_t axis = node[key::axis];
  const Dim& size = node.input(0)->shape()[axis];
  const Dim start = static_cast<int64_t>(*index) + (*index < 0 ? size : 0);
  // An index out of range must stay an error of the run that has it.
  if (!start.provablyNonNegative() || !(size - start - 1).provablyNonNegative()) return false;
  return rewriter.replace(rewriter.reshape(rewriter.slice(node.input(0), axis, start, 1), node.output()->shape()));
}

}  // namespace

bool simplifyReshape(Rewriter& rewriter, Node& node) {
  if (!node.is(op::Reshape)) return false;
  Value* source = beforeReshapes(node.input(0));
  if (sameShape(rewriter.symbols(), source->shape(), node[key::shape])) return rewriter.replace(source);
  return source != node.input(0) && rewriter.replace(rewriter.reshape(source, node[key::shape]));
}

bool simplifyTranspose(Rewriter& rewriter, Node& node) {
  if (!node.is(op::Transpose)) return false;
  Value* x = node.input(0);
  const Ints& permutation = node[key::permutation];
  if (const Node* first = x->producer(op::Transpose)) {
    return rewriter.replace(rewriter.transpose(first->input(0), permuted((*first)[key::permutation], permutation)));
  }
  return keepsOrder(x->shape(), permutation) && rewriter.replace(rewriter.reshape(x, node.output()->shape()));
}

bool simplifyMovement(Rewriter& rewriter, Node& node) {
  static constexpr std::array kPatterns{simplifyReshape, simplifyTranspose, simplifyExpand,  dropCopy,     mergeSlices,
                                        sliceOnePart,    dropEmptyParts,    reuseFirstParts, gatherAsSlice};
  return std::ranges::any_of(kPatterns, [&](auto* pattern) { return pattern(rewriter, node); });
}

}  // namespace willow::passes
