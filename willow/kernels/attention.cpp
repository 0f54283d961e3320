#include "willow/kernels/attention.hpp"

#include <algorithm>
#include <cmath>

#include "willow/kernels/reduce.hpp"

namespace willow::kernels {
namespace {

/// A multiple of every register tile's rows.
constexpr int64_t kBandRows = 24;

/// A row of probabilities shares one divisor, so it is NaN as a whole or not at all.
void zeroNaNRows(const Plane& probabilities, int64_t rows, int64_t columns) {
  for (int64_t row = 0; columns > 0 && row < rows; ++row) {
    if (std::isnan(*probabilities.floats(row))) std::fill_n(probabilities.floats(row), columns, 0.0F);
  }
}

}  // namespace

Attention::Attention(Isa isa, int64_t keys, int64_t depth, int64_t valueDepth, float scale, bool masked, bool zeroNaNs)
    : keys_(isa, depth, keys), values_(isa, keys, valueDepth), scale_(scale), zeroNaNs_(zeroNaNs) {
  scoring_.program = {masked ? Instruction{Function::MulAdd, {0, 1, 2}} : Instruction{Function::Mul, {0, 1}}};
}

int64_t Attention::scratchFloats() const {
  return keys_.floats() + values_.floats() + kBandRows * roundUp(keys_.columns(), lanesOf(keys_.isa())) +
         std::max(multiplyScratch(keys_, kBandRows), multiplyScratch(values_, kBandRows));
}

void Attention::run(const Operands& operands, Range queries, float* scratch) const {
  const int64_t length = keys_.columns();
  float* packedKeys = scratch;
  float* packedValues = packedKeys + keys_.floats();
  const Plane scores{packedValues + values_.floats(), roundUp(length, lanesOf(keys_.isa()))};
  float* rest = scores.floats(kBandRows);

  const Plane transposedKeys{operands.keys.data, operands.keys.columnStride, operands.keys.rowStride};
  for (int64_t panel = 0; panel < keys_.panels(); ++panel) pack(keys_, transposedKeys, 1, panel, packedKeys);
  for (int64_t panel = 0; panel < values_.panels(); ++panel) pack(values_, operands.values, 1, panel, packedValues);

  float scale = scale_;
  const Epilogue plain;
  for (int64_t first = queries.begin; first < queries.end; first += kBandRows) {
    const int64_t rows = std::min(kBandRows, queries.end - first);
    Sink toScores{&scoring_, nullptr, {scores, Plane{&scale, 0, 0}}};
    if (operands.mask.data) toScores.planes.push_back(operands.mask.at(first, 0));
    multiply(keys_, {operands.queries.floats(first), rows, operands.queries.rowStride, keys_.depth()}, packedKeys,
             {0, keys_.panels()}, toScores, rest);
    softmaxRows(keys_.isa(), false, scores, scores, rows, length);
    if (zeroNaNs_) zeroNaNRows(scores, rows, length);
    multiply(values_, {scores.floats(), rows, scores.rowStride, length}, packedValues, {0, values_.panels()},
             {&plain, nullptr, {operands.output.at(first, 0)}}, rest);
  }
}

}  // namespace willow::kernels
