// The ops that sum or compare along axes: Reduce, the pools, softmax and the norms.
#include <cmath>
#include <limits>

#include "willow/reference/arithmetic.hpp"
#include "willow/reference/elements.hpp"
#include "willow/reference/families.hpp"
#include "willow/reference/steps.hpp"

namespace willow::reference {
namespace {

namespace key = ir::key;
namespace op = ir::op;

template <class Wide>
Wide highestOf(DataType type) {
  if constexpr (std::is_floating_point_v<Wide>) {
    return std::numeric_limits<Wide>::infinity();
  } else {
    return type == DataType::BOOL ? 1 : ~uint64_t{0} >> (64 - bitsOf(type) + (isSignedInteger(type) ? 1 : 0));
  }
}

template <class Wide>
Wide lowestOf(DataType type) {
  if (isFloat(type)) return -highestOf<Wide>(type);
  return isSignedInteger(type) ? -highestOf<Wide>(type) - 1 : 0;
}

template <class Wide, class Combine>
Wide fold(const View& view, Wide result, const Combine& combine) {
  forEachElement<Wide>(view, [&](Wide x) { result = combine(result, x); });
  return result;
}

template <class Wide>
Wide reduceAll(const View& view, ir::Reduction reduction) {
  switch (reduction) {
    case ir::Reduction::Sum: return fold<Wide>(view, 0, [](Wide a, Wide b) { return plus(a, b); });
    case ir::Reduction::Product: return fold<Wide>(view, 1, [](Wide a, Wide b) { return times(a, b); });
    case ir::Reduction::Max: return fold(view, lowestOf<Wide>(view.type), [](Wide a, Wide b) { return larger(a, b); });
    case ir::Reduction::Min:
      return fold(view, highestOf<Wide>(view.type), [](Wide a, Wide b) { return smaller(a, b); });
    case ir::Reduction::Mean: break;
  }
  // The mean of nothing is NaN, which an integer holds as zero.
  if (std::is_integral_v<Wide> && view.size() == 0) return 0;
  return reduceAll<Wide>(view, ir::Reduction::Sum) / static_cast<Wide>(view.size());
}

void reduce(const Call& call) {
  const ir::Reduction reduction = call.attributes[key::reduction];
  visitWide(call.inputs[0].type, [&]<class Wide>(Wide) {
    const auto reducePart = [&](const View& x, const View& y) { write(y, 0, reduceAll<Wide>(x, reduction)); };
    forEachPart(call.attributes[key::axes], reducePart, call.inputs[0], call.outputs[0]);
  });
}

/// Sets each output to `pool(elements, paddedCount)`: what its window covers of the input, and how many of its taps
/// lie within the input or the padding.
template <class Pool>
void forEachWindow(const Call& call, const Pool& pool) {
  const View& x = call.inputs[0];
  const View& output = call.outputs[0];
  const ir::Ints& window = call.attributes[key::window];
  const ir::Ints& strides = call.attributes[key::strides];
  const ir::Ints& dilations = call.attributes[key::dilations];
  const ir::Dims& before = call.attributes[key::before];
  const ir::Dims& after = call.attributes[key::after];
  View taps{x.type, Extents(window.size()), Extents(window.size()), x.data};
  forEachIndex(output.shape, [&](const Extents& index) {
    int64_t offset = index[0] * x.strides[0] + index[1] * x.strides[1];
    double paddedCount = 1;
    for (size_t i = 0; i < window.size(); ++i) {
      const int64_t size = x.shape[i + 2];
      const int64_t padding = before[i].offset();
      const int64_t start = index[i + 2] * strides[i];
      const Steps inside = stepsWithin(start - padding, dilations[i], window[i], size);
      paddedCount *= static_cast<double>(
          stepsWithin(start, dilations[i], window[i], checkedAdd(padding + size, after[i].offset())).count);
      taps.shape[i] = inside.count;
      taps.strides[i] = inside.count > 1 ? x.strides[i + 2] * dilations[i] : 0;
      if (inside.count > 0) offset += (start - padding + inside.first * dilations[i]) * x.strides[i + 2];
    }
    write(output, offsetOf(output, index), pool(shifted(taps, offset), paddedCount));
  });
}

void maxPool(const Call& call) {
  visitWide(call.inputs[0].type, [&]<class Wide>(Wide) {
    forEachWindow(call, [](const View& elements, double) { return reduceAll<Wide>(elements, ir::Reduction::Max); });
  });
}

void averagePool(const Call& call) {
  const bool countPadding = call.attributes[key::countPadding];
  forEachWindow(call, [&](const View& elements, double paddedCount) {
    const double divisor = countPadding ? paddedCount : static_cast<double>(elements.size());
    return reduceAll<double>(elements, ir::Reduction::Sum) / divisor;
  });
}

template <bool Logarithm>
void softmax(const Call& call) {
  const auto normalize = [](const View& x, const View& y) {
    const auto peak = reduceAll<double>(x, ir::Reduction::Max);
    const double total = fold(x, 0.0, [&](double sum, double value) { return sum + std::exp(value - peak); });
    const double logTotal = std::log(total);
    mapElements<double>(
        y, [&](double value) { return Logarithm ? value - peak - logTotal : std::exp(value - peak) / total; }, x);
  };
  const int64_t axis = call.attributes[key::axis];
  forEachPart({&axis, 1}, normalize, call.inputs[0], call.outputs[0]);
}

/// Repeats values[C] along every axis of `shape` but the second.
View perChannel(const View& values, const Extents& shape) {
  View result{values.type, shape, Extents(shape.size(), 0), values.data};
  result.strides[1] = values.strides[0];
  return result;
}

void batchNorm(const Call& call) {
  const double epsilon = call.attributes[key::epsilon];
  const auto normalize = [&](double x, double scale, double bias, double mean, double variance) {
    return (x - mean) / std::sqrt(variance + epsilon) * scale + bias;
  };
  const auto operand = [&](size_t index) { return perChannel(call.inputs[index], call.outputs[0].shape); };
  mapElements<double>(call.outputs[0], normalize, call.inputs[0], operand(1), operand(2), operand(3), operand(4));
}

/// Normalises over `firstAxis` and all after it. `scales` and `biases` have the input's shape.
void normalizeFrom(const Call& call, int64_t firstAxis, const View& scales, const View& biases) {
  const double epsilon = call.attributes[key::epsilon];
  const auto normalize = [&](const View& x, const View& scale, const View& bias, const View& y) {
    const auto mean = reduceAll<double>(x, ir::Reduction::Mean);
    const double squares =
        fold(x, 0.0, [&](double sum, double value) { return sum + (value - mean) * (value - mean); });
    const double deviation = std::sqrt(squares / static_cast<double>(x.size()) + epsilon);
    mapElements<double>(
        y, [&](double value, double s, double b) { return (value - mean) / deviation * s + b; }, x, scale, bias);
  };
  Extents axes;
  for (int64_t axis = firstAxis; axis < call.inputs[0].rank(); ++axis) axes.push_back(axis);
  forEachPart(spanOf(axes), normalize, call.inputs[0], scales, biases, call.outputs[0]);
}

void instanceNorm(const Call& call) {
  const Extents& shape = call.inputs[0].shape;
  normalizeFrom(call, 2, perChannel(call.inputs[1], shape), perChannel(call.inputs[2], shape));
}

void layerNorm(const Call& call) {
  const Extents& shape = call.inputs[0].shape;
  normalizeFrom(call, call.attributes[key::axis], broadcast(call.inputs[1], shape), broadcast(call.inputs[2], shape));
}

constexpr OpEvaluator kEvaluators[] = {
    {&op::Reduce, reduce},
    {&op::MaxPool, maxPool},
    {&op::AveragePool, averagePool},
    {&op::Softmax, softmax<false>},
    {&op::LogSoftmax, softmax<true>},
    {&op::BatchNorm, batchNorm},
    {&op::InstanceNorm, instanceNorm},
    {&op::LayerNorm, layerNorm},
};

}  // namespace

std::span<const OpEvaluator> reductionEvaluators() { return kEvaluators; }

}  // namespace willow::reference
