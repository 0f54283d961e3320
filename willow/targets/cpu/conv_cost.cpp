// Costs are in cycles of one core that does two vector multiply-adds in each.
#include "willow/targets/cpu/conv_cost.hpp"

#include "willow/kernels/direct_conv.hpp"
#include "willow/kernels/winograd.hpp"

namespace willow::cpu {
namespace {

/// What a core reads from main memory while the others do the same. Weights are read once a run, so they are there.
constexpr double kWeightBytesPerCycle = 7;
/// Prefetching hides the shorter of computing and reading the weights, all but this share of it.
constexpr double kUnhiddenShare = 0.35;
/// For each vector of each point: its transform, and its trip through the level-2 cache.
constexpr double kTransformCycles = 3;
/// For each point of a tile: finding its pixel, and starting its product.
constexpr double kPointCycles = 4;
/// For each vector of weights that a run has to pack.
constexpr double kPackCycles = 8;

}  // namespace

ConvChoice chooseDenseConv(kernels::Isa isa, const kernels::Window& window, int64_t images, int64_t filters,
                           bool mayTransform, bool constantWeights) {
  const auto& [y, x, channels] = window;
  const int64_t lanes = lanesOf(isa), depth = y.taps * x.taps * channels;
  if (kernels::Packing::favorsThin(isa, depth, kernels::DirectConv::runLength(window), filters)) {
    return {ConvAlgorithm::DirectThin};
  }
  const auto vectorsIn = static_cast<double>(ceilDiv(channels, lanes)),
             vectorsOut = static_cast<double>(ceilDiv(filters, lanes));
  const auto costOf = [&](int64_t rows, int64_t points, double cyclesPerPoint) {
    const double weightVectors = static_cast<double>(points * channels) * vectorsOut;
    const double compute =
        static_cast<double>(rows) * (weightVectors / 2 + static_cast<double>(points) * cyclesPerPoint);
    const double memory = weightVectors * static_cast<double>(lanes * sizeof(float)) / kWeightBytesPerCycle;
    return std::max(compute, memory) + kUnhiddenShare * std::min(compute, memory) +
           (constantWeights ? 0 : weightVectors * kPackCycles);
  };

  ConvChoice best;
  if (!mayTransform || y.stride * x.stride * y.dilation * x.dilation != 1) return best;
  double lowest = costOf(images * y.outputs * x.outputs, y.taps * x.taps, 0);
  for (int64_t index = 0; index < std::ssize(kernels::kWinogradForms); ++index) {
    const kernels::WinogradForm& form = kernels::kWinogradForms[index];
    if (form.tapsY != y.taps || form.tapsX != x.taps) continue;
    const int64_t tiles = images * ceilDiv(y.outputs, form.outputsY) * ceilDiv(x.outputs, form.outputsX);
    const double cost = costOf(tiles, form.points(), kTransformCycles * (vectorsIn + vectorsOut) + kPointCycles);
    if (cost < lowest) {
      lowest = cost;
      best = {ConvAlgorithm::Winograd, index};
    }
  }
  return best;
}

}  // namespace willow::cpu
