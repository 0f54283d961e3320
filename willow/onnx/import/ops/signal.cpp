// Fourier transforms, and the mel filter bank.
#include <cmath>

#include "willow/ir/series_ops.hpp"
#include "willow/onnx/import/lowerings.hpp"
#include "willow/onnx/import/ops/series.hpp"

namespace willow::importer {
namespace {

/// The mel scale is kMelsPerDecade · log₁₀(1 + hertz / kMelKnee).
constexpr double kMelsPerDecade = 2595;
constexpr double kMelKnee = 700;

/// The last axis of x holds the parts of a number.
Value* transform(NodeReader& node, Value* x, int64_t axis, const Dim& period, bool inverse, Value* window = nullptr) {
  const bool onesided = node.flag("onesided"), realResult = onesided && inverse;
  const Dim outer = flattenedAt(x->shape(), axis)[0];
  const Dim inner = ir::product(std::span(x->shape()).first(x->rank() - 1).subspan(axis + 1));
  Dims shape = x->shape();
  Value* series = node.reshape(x, {outer, shape[axis], inner, shape.back()});
  shape[axis] = onesided && !inverse ? floorDiv(period, 2) + 1 : period;
  shape.back() = realResult ? 1 : 2;
  Value* y =
      node.add(op::Fourier, window ? Values{series, window} : Values{series},
               {key::period({period}), key::inverse(inverse), key::shape({outer, shape[axis], inner, shape.back()})});
  return node.reshape(y, shape);
}

Value* dft(NodeReader& node) {
  Value* x = node.input();
  requireRankAtLeast(x, 2);
  const int64_t given = node.opset() < 20       ? node.integer("axis")
                        : node.optionalInput(2) ? node.symbols().specialize(onlyDimOf(node, 2))
                                                : -2;
  const int64_t axis = axisWithin(given, x->rank());
  if (axis == x->rank() - 1) fail("axis {} holds the parts of numbers, and cannot be transformed", given);
  const bool inverse = node.flag("inverse");
  const Dim& size = x->shape()[axis];
  const Dim usual = inverse && node.flag("onesided") ? 2 * (size - 1) : size;
  return transform(node, x, axis, node.optionalInput(1) ? onlyDimOf(node, 1) : usual, inverse);
}

Value* stft(NodeReader& node) {
  Value* x = node.widened(node.input());
  // Exporters leave out the last axis of a real signal.
  if (x->rank() == 2) x = node.reshape(x, {x->shape()[0], x->shape()[1], 1});
  if (x->rank() != 3) fail("the signal must have three axes, but {}", describe(node.input()));
  Value* window = node.optionalInput(2);
  const Dim size = x->shape()[1], step = onlyDimOf(node, 1);
  const Dim length = node.optionalInput(3) ? onlyDimOf(node, 3) : window ? window->type().size() : size;
  ir::Symbols& symbols = node.symbols();
  if (!symbols.lessOrEqual(1, step) || !symbols.lessOrEqual(1, length) || !symbols.lessOrEqual(length, size)) {
    fail("a signal of {} cannot be cut into frames of {} at steps of {}", size.example(), length.example(),
         step.example());
  }
  Value* starts = node.add(op::Mul, {node.positions(floorDiv(size - length, step) + 1, 0, 2), node.sizes({step}, {})});
  Value* frames = node.add(op::Gather, {x, node.add(op::Add, {starts, node.positions(length, 1, 2)})}, {key::axis(1)});
  if (window) window = node.flat(node.widened(window));
  return node.cast(transform(node, frames, 2, length, false, window), node.input()->element());
}

/// Triangles whose corners are evenly spaced in mels, and rounded down to bins of the spectrum.
Value* melWeightMatrix(NodeReader& node) {
  const auto integer = [&](size_t index) { return node.symbols().specialize(onlyDimOf(node, index)); };
  const auto mels = [&](size_t index) {
    return kMelsPerDecade * std::log10(1 + node.realsOf(node.asScalar(node.input(index)))[0] / kMelKnee);
  };
  const int64_t bands = integer(0), length = integer(1), rate = integer(2), bins = length / 2 + 1;
  if (bands < 0 || length < 1 || rate < 1)
    fail("there cannot be {} bands of {} samples at a rate of {}", bands, length, rate);
  const double lowest = mels(3), step = (mels(4) - lowest) / (static_cast<double>(bands) + 2);
  const auto corner = [&](int64_t index) {
    const double hertz = kMelKnee * (std::pow(10, (lowest + static_cast<double>(index) * step) / kMelsPerDecade) - 1);
    const double bin = std::floor((static_cast<double>(length) + 1) * hertz / static_cast<double>(rate));
    if (!(step >= 0 && bin >= 0 && bin < static_cast<double>(bins)))
      fail("the edges must ascend, from 0 to half the sample rate");
    return static_cast<int64_t>(bin);
  };
  const Tensor matrix(DataType::DOUBLE, {bins, bands});
  const std::span<double> weights = matrix.values<double>();
  std::ranges::fill(weights, 0);
  for (int64_t band = 0; band < bands; ++band) {
    const int64_t left = corner(band), peak = corner(band + 1), right = corner(band + 2);
    for (int64_t bin = left; bin <= right; ++bin) {
      const int64_t foot = bin < peak ? left : right;
      weights[bin * bands + band] =
          bin == peak ? 1 : std::abs(static_cast<double>(bin - foot) / static_cast<double>(peak - foot));
    }
  }
  return node.cast(node.constant(matrix), node.type("output_datatype"));
}

constexpr Lowering kLowerings[] = {{"DFT", dft}, {"MelWeightMatrix", melWeightMatrix}, {"STFT", stft}};

}  // namespace

std::span<const Lowering> signalLowerings() { return kLowerings; }

}  // namespace willow::importer
