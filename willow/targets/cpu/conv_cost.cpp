// Costs are in cycles of one core that does two vector multiply-adds in each.
#include "willow/targets/cpu/conv_cost.hpp"

#include "willow/kernels/balanced.hpp"
#include "willow/kernels/direct_conv.hpp"
#include "willow/kernels/winograd.hpp"

namespace willow::cpu {
namespace {

using kernels::Method;
using kernels::Packing;

/// Balancing takes time when compiling, so it must bring the cost down to this share.
constexpr double kWorthwhileShare = 0.96;
/// Nor is it worth its rounding for less than this.
constexpr double kLeastSavedCycles = 2000;
/// What a core reads from main memory while the others do the same. Weights are read once a run, so they are there.
constexpr double kWeightBytesPerCycle = 7;
/// Prefetching hides the shorter of computing and reading the weights, all but this share of it.
constexpr double kUnhiddenShare = 0.35;
/// For each vector of each point: its transform, and its trip through the level-2 cache.
constexpr double kTransformCycles = 3;
/// For each point of a tile: finding its pixel, and starting its product.
constexpr double kPointCycles = 4;
/// To start a product.
constexpr double kCallCycles = 150;
/// For each vector of weights that a run has to pack.
constexpr double kPackCycles = 8;

/// For a balanced product: staging each vector of a row, scaling a row's slab, and scaling back each vector of sums.
constexpr double kStagingCycles = 4, kRowCycles = 40, kRescalingCycles = 1.5;
/// Below this length, staging a window's runs costs more than their vectors do.
constexpr int64_t kShortestStagedRun = 16;

/// The cycles of `matrices` products of that packing, each with that many rows, and of other work on each row.
double costOf(const Packing& packing, int64_t rows, int64_t matrices, double otherRowCycles = 0) {
  const int64_t lanes = lanesOf(packing.isa());
  const auto vectors = static_cast<double>(ceilDiv(packing.columns(), lanes)),
             depth = static_cast<double>(packing.depth());
  double rowCycles = otherRowCycles + vectors * depth / kernels::stepsInCycle(packing.method());
  if (packing.isBalanced()) {
    rowCycles += depth / static_cast<double>(lanes) * kStagingCycles +
                 static_cast<double>(kernels::Slabs(packing).count()) * (kRowCycles + vectors * kRescalingCycles);
  }
  const double compute = static_cast<double>(rows * matrices) * rowCycles;
  const double memory = static_cast<double>(matrices * packing.floats() * sizeof(float)) / kWeightBytesPerCycle;
  const double cycles = std::max(compute, memory) + kUnhiddenShare * std::min(compute, memory);
  return packing.isBalanced() ? cycles / kWorthwhileShare + kLeastSavedCycles : cycles;
}

}  // namespace

Method chooseMethod(const Arithmetic& arithmetic, int64_t rows, int64_t depth, int64_t columns, bool constantWeights) {
  if (Packing::favorsThin(arithmetic.isa, depth, depth, columns)) return Method::Thin;
  if (!constantWeights || depth == 0 || columns == 0) return Method::Plain;
  const auto cost = [&](Method method) { return costOf({arithmetic.isa, depth, columns, method}, rows, 1); };
  return cost(arithmetic.fastest) < cost(Method::Plain) ? arithmetic.fastest : Method::Plain;
}

ConvChoice chooseDenseConv(const Arithmetic& arithmetic, const kernels::Window& window, int64_t images, int64_t filters,
                           int64_t groups, bool constantWeights) {
  const auto& [y, x, channels] = window;
  const kernels::Isa isa = arithmetic.isa;
  const int64_t lanes = lanesOf(isa), depth = y.taps * x.taps * channels, run = kernels::DirectConv::runLength(window);
  if (Packing::favorsThin(isa, depth, run, filters)) return {ConvAlgorithm::Direct, Method::Thin};
  if (depth == 0 || filters == 0) return {};

  ConvChoice best;
  double lowest = std::numeric_limits<double>::infinity();
  const auto consider = [&](const ConvChoice& choice, int64_t rows, int64_t steps, int64_t matrices,
                            double transformCycles) {
    const Packing packing(isa, steps, filters, choice.method);
    double cost = costOf(packing, rows, matrices, transformCycles) + static_cast<double>(matrices) * kCallCycles;
    if (!constantWeights) cost += static_cast<double>(matrices * ceilDiv(packing.floats(), lanes)) * kPackCycles;
    if (cost < lowest) std::tie(best, lowest) = std::pair(choice, cost);
  };
  for (const Method method :
       {Method::Plain,
        constantWeights && groups == 1 && run >= kShortestStagedRun ? arithmetic.fastest : Method::Plain}) {
    consider({ConvAlgorithm::Direct, method}, images * y.outputs * x.outputs, depth, 1, 0);
    if (y.stride * x.stride != 1 || !arithmetic.allowsWinograd) continue;
    if (method != Method::Plain && kernels::Slabs({isa, channels, filters, method}).count() > 1) continue;
    for (int64_t index = 0; index < std::ssize(kernels::kWinogradForms); ++index) {
      const kernels::WinogradForm& form = kernels::kWinogradForms[index];
      if (form.tapsY != y.taps || form.tapsX != x.taps) continue;

      consider(
          {ConvAlgorithm::Winograd, method, index},
          images * tilesAlong(y, form.outputsY) * tilesAlong(x, form.outputsX), channels, form.points(),
          kTransformCycles * static_cast<double>(ceilDiv(channels, lanes) + ceilDiv(filters, lanes)) + kPointCycles);
    }
  }
  return best;
}

}  // namespace willow::cpu
