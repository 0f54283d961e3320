// ConvTranspose as Convs that multiply no inserted zeros.
//
// Along an axis, input i and tap k meet at position i·stride + k·dilation. Written as q·stride + phase, the positions
// of one phase are a Conv of stride 1 over q, with some of the taps in reverse. Neighbouring phases with equally many
// taps are extra filters of one Conv, and the phases are interleaved at the end.
#include <map>
#include <numeric>

#include "willow/onnx/import/lowerings.hpp"
#include "willow/onnx/import/ops/geometry.hpp"

namespace willow::importer {
namespace {

/// Up to this stride a depthwise layer has a Conv for each phase, since extra filters would cost it its kernel.
constexpr int64_t kMostDepthwisePhases = 4;

/// Neighbouring phases of one axis. Each starts one tap after the one before, and there may be no taps at all.
struct Phases {
  int64_t count = 1;
  int64_t firstTap = 0;
  int64_t taps = 0;
};

struct Axis {
  int64_t stride;
  int64_t dilation;
  /// The positions that make the output.
  Dim start, size;
  std::vector<Phases> phases;

  /// From one tap of a phase to its next, in taps and in inputs.
  int64_t tapStep() const { return stride / std::gcd(stride, dilation); }
  int64_t inputStep() const { return dilation / std::gcd(stride, dilation); }
  /// The values of q that the output touches.
  Dim first() const { return floorDiv(start, stride); }
  Dim count() const { return ceilDiv(start + size, stride) - first(); }
};

std::vector<Phases> phasesOf(const Axis& axis, int64_t window, bool together) {
  std::map<int64_t, int64_t> firstTaps;
  for (int64_t tap = 0; tap < std::min(window, axis.tapStep()); ++tap) {
    firstTaps[checkedMultiply(tap, axis.dilation) % axis.stride] = tap;
  }
  std::vector<Phases> all;
  int64_t next = 0;
  for (const auto& [phase, tap] : firstTaps) {
    if (phase > next) all.push_back({phase - next});
    const int64_t taps = willow::ceilDiv(window - tap, axis.tapStep());
    if (together && axis.dilation == 1 && !all.empty() && all.back().taps == taps) {
      ++all.back().count;
    } else {
      all.push_back({1, tap, taps});
    }
    next = phase + 1;
  }
  if (next < axis.stride) all.push_back({axis.stride - next});
  return all;
}

std::vector<Axis> axesOf(const NodeReader& node, const Dims& window, bool depthwise) {
  const Value* x = node.input();
  const size_t count = window.size();
  const AutoPad autoPad = autoPadOf(node);
  const Ints strides = perAxis(node, "strides", count, 1), dilations = perAxis(node, "dilations", count, 1);
  const Ints pads = autoPad == AutoPad::Explicit ? perAxis(node, "pads", 2 * count, 0) : Ints(2 * count, 0);
  const Ints extra = perAxis(node, "output_padding", count, 0);
  // Some exporters include the batch and the channels.
  const Ints given = node.integers("output_shape", {});
  if (!given.empty() && given.size() != count && given.size() != count + 2) {
    fail("output_shape has {} sizes, but {}", given.size(), describe(x));
  }
  std::vector<Axis> axes;
  for (size_t i = 0; i < count; ++i) {
    const Dim& input = x->shape()[i + 2];
    const Dim whole = (input - 1) * strides[i] + (window[i] - 1) * dilations[i] + 1 + extra[i];
    Axis axis{strides[i], dilations[i], pads[i], whole - pads[i] - pads[i + count]};
    if (!given.empty() || autoPad == AutoPad::SameUpper || autoPad == AutoPad::SameLower) {
      axis.size = given.empty() ? input * strides[i] : given[given.size() - count + i];
      const Dim excess = maxOf(whole - axis.size, 0);
      axis.start = autoPad == AutoPad::SameUpper ? floorDiv(excess, 2) : ceilDiv(excess, 2);
    }
    const int64_t taps = node.symbols().specialize(window[i]);
    if (taps < 1 || !node.symbols().lessOrEqual(1, axis.size)) {
      fail("axis {} of the output would be empty: {} and {}", i + 2, describe(x), describe(node.input(1)));
    }
    axis.phases = phasesOf(axis, taps, !depthwise || axis.stride > kMostDepthwisePhases);
    axes.push_back(std::move(axis));
  }
  return axes;
}

class Interleaver {
 public:
  Interleaver(NodeReader& node, const Dims& window)
      : node_(node), x_(node.input(0)), weights_(node.input(1)), groups_(node.integer("group")) {
    const Dim& channels = x_->shape()[1];
    if (groups_ < 1 || !node.symbols().equal(floorDiv(weights_->shape()[0], groups_) * groups_, channels) ||
        !node.symbols().equal(weights_->shape()[0], channels)) {
      fail("the channels must agree and split into {} groups, but {} and {}", groups_, describe(x_),
           describe(weights_));
    }
    channels_ = floorDiv(weights_->shape()[0], groups_);
    filters_ = weights_->shape()[1];
    bias_ = node.optionalInput(2) ? node.input(2) : node.filled(x_->element(), 0, {filters_ * groups_});
    if (!node.hasShape(bias_, {filters_ * groups_})) {
      fail("it needs a bias for each of {} channels, but {}", (filters_ * groups_).example(), describe(bias_));
    }
    axes_ = axesOf(node, window, groups_ > 1 && channels_ == 1 && filters_ == 1);
  }

  Value* result() {
    Dims shape{x_->shape()[0], filters_ * groups_};
    for (const Axis& axis : axes_) shape.push_back(axis.count() * axis.stride);
    Value* y = node_.reshape(joined({}), shape);
    for (int64_t i = 0; i < std::ssize(axes_); ++i) {
      y = node_.slice(y, i + 2, axes_[i].start - axes_[i].first() * axes_[i].stride, axes_[i].size);
    }
    return y;
  }

 private:
  /// Some phases of each axis.
  using Choice = std::vector<Phases>;

  /// [N, groups, filters, q₁, phase₁, q₂, phase₂, …], with all phases of the axes after those chosen.
  Value* joined(Choice chosen) {
    const int64_t axis = std::ssize(chosen);
    if (axis == std::ssize(axes_)) return part(chosen);
    Values parts;
    chosen.emplace_back();
    for (const Phases& phases : axes_[axis].phases) {
      chosen.back() = phases;
      parts.push_back(joined(chosen));
    }
    return parts.size() == 1 ? parts[0] : node_.add(op::Concat, parts, {key::axis(4 + 2 * axis)});
  }

  Value* part(const Choice& chosen) {
    const int64_t rank = std::ssize(axes_);
    Dims shape{x_->shape()[0], groups_, filters_};
    Ints order{0, 1, rank + 2};
    for (int64_t i = 0; i < rank; ++i) {
      shape.insert(shape.end(), {axes_[i].count(), chosen[i].count});
      order.insert(order.end(), {rank + 3 + i, 2 + i});
    }
    if (Value* y = convolved(chosen)) {
      return node_.transpose(node_.reshape(y, ir::permuted(shape, ir::inversePermutation(order))), order);
    }
    Dims biasShape(shape.size() - 1, 1);
    std::copy_n(shape.begin() + 1, 2, biasShape.begin());
    return node_.expand(node_.reshape(bias_, biasShape), shape);
  }

  /// [N, groups·phases·filters, q…], or null if no tap meets the input.
  Value* convolved(const Choice& chosen) {
    const auto positive = [&](const Dim& amount) { return node_.symbols().lessOrEqual(0, amount) ? amount : 0; };
    Value* x = x_;
    Dims before, after;
    Ints dilations;
    Dim phases = 1;
    for (int64_t i = 0; i < std::ssize(axes_); ++i) {
      const Axis& axis = axes_[i];
      const Dim size = x->shape()[i + 2], delay = Dim(chosen[i].firstTap * axis.dilation / axis.stride) - axis.first();
      const Dim lead = delay + Dim(chosen[i].taps - 1) * axis.inputStep(), trail = axis.count() - delay - size;
      before.push_back(positive(lead));
      after.push_back(positive(trail));
      const Dim skipped = before[i] - lead, kept = size - skipped - (after[i] - trail);
      if (chosen[i].taps == 0 || !node_.symbols().lessOrEqual(1, kept)) return nullptr;
      x = node_.slice(x, i + 2, skipped, kept);
      dilations.push_back(chosen[i].taps == 1 ? 1 : axis.inputStep());
      phases = phases * chosen[i].count;
    }
    Value* bias = node_.expand(node_.reshape(bias_, {groups_, 1, filters_}), {groups_, phases, filters_});
    const Dim filters = bias->type().size();
    return node_.add(op::Conv, {x, weightsFor(chosen, filters), node_.reshape(bias, {filters})},
                     {key::strides(Ints(axes_.size(), 1)), key::dilations(dilations), key::before(before),
                      key::after(after), key::groups(groups_)});
  }

  Value* weightsFor(const Choice& chosen, const Dim& filters) {
    Dims split = weights_->shape(), shape{filters, channels_};
    split[0] = channels_;
    split.insert(split.begin(), groups_);
    Value* weights = node_.reshape(weights_, split);
    Ints order{0}, inner{2, 1};
    for (int64_t i = 0; i < std::ssize(axes_); ++i) {
      const auto [count, firstTap, taps] = chosen[i];
      Ints picked;
      for (int64_t phase = 0; phase < count; ++phase) {
        for (int64_t tap = taps - 1; tap >= 0; --tap) picked.push_back(firstTap + phase + tap * axes_[i].tapStep());
      }
      const int64_t axis = 3 + 2 * i;
      weights = node_.add(op::Gather, {weights, node_.constant(Tensor::of<int64_t>({count, taps}, picked))},
                          {key::axis(axis)});
      order.push_back(axis);
      inner.push_back(axis + 1);
      shape.emplace_back(taps);
    }
    order.insert(order.end(), inner.begin(), inner.end());
    return node_.reshape(node_.transpose(weights, order), shape);
  }

  NodeReader& node_;
  Value *x_, *weights_, *bias_ = nullptr;
  int64_t groups_;
  /// In each group.
  Dim channels_, filters_;
  std::vector<Axis> axes_;
};

Value* convTranspose(NodeReader& node) {
  return Interleaver(node, windowOf(node, node.input(0), node.input(1))).result();
}

constexpr Lowering kLowerings[] = {{"ConvTranspose", convTranspose}};

}  // namespace

std::span<const Lowering> convTransposeLowerings() { return kLowerings; }

}  // namespace willow::importer
