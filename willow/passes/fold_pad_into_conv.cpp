// Lets a Conv do the zero padding that comes before it.
#include "willow/passes/passes.hpp"
#include "willow/passes/rewriter.hpp"

namespace willow::passes {
using namespace ir;
namespace {

constexpr size_t kFirstSpatialAxis = 2;

bool isSpatial(const Dims& amounts) { return amounts[0] == 0 && amounts[1] == 0; }

Dims widened(Dims padding, const Dims& amounts) {
  for (size_t axis = 0; axis < padding.size(); ++axis)
    padding[axis] = padding[axis] + amounts[kFirstSpatialAxis + axis];
  return padding;
}

// conv(pad(x, zeros)) → conv(x) with wider padding.
bool foldPad(Rewriter& rewriter, Node& conv) {
  const Node* pad = conv.is(op::Conv) ? conv.input(0)->producer(op::Pad) : nullptr;
  if (!pad) return false;
  // Conv pads with zeros,
  if ((*pad)[key::padMode] != PadMode::Constant || pad->input(1)->scalar() != 0) return false;
  // and only along spatial axes.
  const Dims &before = (*pad)[key::before], &after = (*pad)[key::after];
  if (!isSpatial(before) || !isSpatial(after)) return false;

  const Attributes attributes = conv.attributes().with(
      {key::before(widened(conv[key::before], before)), key::after(widened(conv[key::after], after))});
  return rewriter.replace(rewriter.add(op::Conv, {pad->input(0), conv.input(1), conv.input(2)}, attributes));
}

}  // namespace

bool foldPadIntoConv(Graph& graph) { return applyPatterns(graph, {foldPad}); }

}  // namespace willow::passes
