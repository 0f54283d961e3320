// Steps on the reference evaluator. Threads share one along an axis whose positions do not bear on each other.
#include "willow/ir/editor.hpp"
#include "willow/ir/image_ops.hpp"
#include "willow/ir/lookup_ops.hpp"
#include "willow/ir/scatter_ops.hpp"
#include "willow/ir/series_ops.hpp"
#include "willow/reference/elements.hpp"
#include "willow/reference/evaluate.hpp"
#include "willow/targets/cpu/ops.hpp"
#include "willow/targets/cpu/steps/loops.hpp"
#include "willow/targets/cpu/steps/steps.hpp"

namespace willow::cpu {
namespace {

namespace core = ir::op;

/// What the quickest evaluators take for each element that they read or write.
constexpr double kElementCycles = 2;
/// For an input that every part reads whole.
constexpr int64_t kWhole = -1;

/// An axis of the output, and the axis of each input that goes with it. Inputs that are left out are read whole.
struct Cut {
  int64_t axis;
  ir::Ints inputAxes;
};

/// The best come first.
std::vector<Cut> cutsOf(const ir::Op& op, const Request& request) {
  const View& output = request.outputs[0];
  if (op == core::SampleAt) {
    ir::Ints points(request.inputs.size(), 1);
    points[0] = kWhole;
    return {{2, points}};
  }
  if (op == core::RoiAlign || op == core::RoiPool) return {{1, {1}}};
  if (op == core::MaxPool || op == core::AveragePool) return {{0, {0}}, {1, {1}}};
  if (op == core::Conv) return {{0, {0}}};
  if (op == core::ArgExtreme || op == core::TopIndices || op == core::Cumulate || op == core::Fourier ||
      op == core::ResizeAxis)
    return {{0, {0}}, {2, {2}}};

  std::vector<Cut> cuts;
  for (int64_t axis = 0; axis < output.rank(); ++axis) {
    Cut broadcasting{axis};
    for (const View& input : request.inputs) {
      const int64_t own = axis + input.rank() - output.rank();
      broadcasting.inputAxes.push_back(own >= 0 && input.shape[own] == output.shape[axis] ? own : kWhole);
    }
    const bool isIndexed = op == core::Scatter || op == core::GatherAlong;
    if (op.kind == ir::OpKind::Elementwise || (op == core::MatMul && axis + 2 < output.rank()) ||
        (op == core::Reduce && broadcasting.inputAxes[0] != kWhole) ||
        (isIndexed && axis != request[key::axis] && std::ranges::count(broadcasting.inputAxes, kWhole) == 0))
      cuts.push_back(broadcasting);
    if (op == core::Find) cuts.push_back({axis, {axis}});
  }
  return cuts;
}

}  // namespace

Kernel makeEvaluator(const ir::Op& op, const Request& request) {
  std::vector<View> views = request.inputs;
  views.insert(views.end(), request.outputs.begin(), request.outputs.end());
  double elements = 0;
  for (const View& view : views) elements += static_cast<double>(view.size());
  const bool hasWholeBytes = std::ranges::all_of(views, [](const View& view) { return bitsOf(view.type) >= 8; });
  const int64_t wanted = hasWholeBytes ? taskCount(elements * kElementCycles, request.threads) : 1;

  Cut cut{kWhole};
  int64_t length = 1;
  for (const Cut& other : wanted > 1 ? cutsOf(op, request) : std::vector<Cut>()) {
    if (length >= wanted || request.outputs[0].shape[other.axis] <= length) continue;
    cut = other;
    length = request.outputs[0].shape[cut.axis];
  }
  ir::Ints axes = cut.inputAxes;
  axes.resize(request.inputs.size(), kWhole);
  axes.resize(views.size(), cut.axis);

  const int64_t tasks = std::min(wanted, length);
  return {{{tasks, [=, evaluate = reference::evaluatorFor(op),
                    attributes = request.attributes.bound(request.values.symbols())](int64_t task, const Frame& frame) {
              const Range part = partOf(length, tasks, task);
              const size_t inputs = frame.inputs.size();
              SmallVector<View, 8> parts(views.begin(), views.end());
              for (size_t i = 0; i < parts.size(); ++i) {
                parts[i].data = i < inputs ? frame.inputs[i] : frame.outputs[i - inputs];
                if (axes[i] != kWhole) parts[i] = reference::narrowed(parts[i], axes[i], part.begin, part.size());
              }
              evaluate({attributes, {parts.data(), inputs}, {parts.data() + inputs, parts.size() - inputs}});
            }}}};
}

}  // namespace willow::cpu
