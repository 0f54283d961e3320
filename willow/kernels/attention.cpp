#include "willow/kernels/attention.hpp"

#include <algorithm>
#include <cmath>

#include "willow/kernels/dot_rows.hpp"
#include "willow/kernels/reduce.hpp"

namespace willow::kernels {
namespace {

/// A multiple of every register tile's rows.
constexpr int64_t kBandRows = 24;
/// Up to here, adding up lanes for each query costs less than transposing the keys.
constexpr int64_t kFewQueries = 6;

/// A row of probabilities shares one divisor, so it is NaN as a whole or not at all.
void zeroNaNRows(const Plane& probabilities, int64_t rows, int64_t columns) {
  for (int64_t row = 0; columns > 0 && row < rows; ++row) {
    if (std::isnan(*probabilities.floats(row))) std::fill_n(probabilities.floats(row), columns, 0.0F);
  }
}

}  // namespace

Attention::Attention(Isa isa, const Sizes& sizes, const Operands& layout, bool masked, float scale, bool zeroNaNs)
    : packsKeys_(sizes.queries > kFewQueries || layout.keys.columnStride != 1),
      packsValues_(layout.values.columnStride != 1 || sizes.valueDepth % lanesOf(isa) != 0 ||
                   (sizes.queries > kFewQueries && layout.values.rowStride != sizes.valueDepth)),
      bandRows_(std::min(kBandRows, sizes.queries)),
      keys_(isa, sizes.depth, sizes.keys),
      values_(packsValues_ ? Packing(isa, sizes.keys, sizes.valueDepth)
                           : Packing::unpacked(isa, sizes.keys, sizes.valueDepth, layout.values.rowStride)),
      scale_(scale),
      zeroNaNs_(zeroNaNs) {
  // Scaling the keys costs less than scaling the scores. A scale above 1 could make them overflow.
  scalesKeys_ =
      packsKeys_ && sizes.queries > sizes.depth && std::abs(scale) <= 1 && (!masked || layout.mask.columnStride == 1);
  if (scalesKeys_) {
    scoring_.addsResidual = masked;
  } else {
    scoring_.program = {masked ? Instruction{Function::MulAdd, {0, 2, 1}} : Instruction{Function::Mul, {0, 1}}};
  }
}

int64_t Attention::scratchFloats() const {
  return restStart() + std::max(multiplyScratch(keys_, bandRows_), multiplyScratch(values_, bandRows_));
}

void Attention::run(const Operands& operands, Range queries, float* scratch) const {
  const int64_t length = keys_.columns();
  float* packedKeys = scratch;
  float* packedValues = packsValues_ ? scratch + valuesStart() : operands.values.floats();
  const Plane scores{scratch + scoresStart(), scoreStride()};
  float* rest = scratch + restStart();
  const Plane transposedKeys{operands.keys.data, operands.keys.columnStride, operands.keys.rowStride};
  for (int64_t panel = 0; packsKeys_ && panel < keys_.panels(); ++panel)
    pack(keys_, transposedKeys, 1, panel, packedKeys);
  for (int64_t panel = 0; packsValues_ && panel < values_.panels(); ++panel)
    pack(values_, operands.values, 1, panel, packedValues);

  float scale = scale_;
  const Plane scales{&scale, 0, 0};
  if (scalesKeys_) map(keys_.isa(), scaling_, std::array{Plane{packedKeys}, scales}, {packedKeys}, 1, keys_.floats());
  const Epilogue plain;
  for (int64_t first = queries.begin; first < queries.end; first += kBandRows) {
    const int64_t rows = std::min(kBandRows, queries.end - first);
    Sink toScores{&scoring_, nullptr, {scores}};
    if (operands.mask.data) toScores.planes.push_back(operands.mask.at(first, 0));
    toScores.planes.push_back(scales);
    if (packsKeys_) {
      multiply(keys_, {operands.queries.floats(first), rows, operands.queries.rowStride, keys_.depth()}, packedKeys,
               {0, keys_.panels()}, toScores, rest);
    } else {
      dotRows(keys_.isa(), operands.queries.at(first, 0), rows, operands.keys, length, keys_.depth(), scores);
      toScores.finish(keys_.isa(), {0, rows}, {0, length});
    }
    softmaxRows(keys_.isa(), false, scores, scores, rows, length);
    if (zeroNaNs_) zeroNaNRows(scores, rows, length);
    multiply(values_, {scores.floats(), rows, scores.rowStride, length}, packedValues, {0, values_.panels()},
             {&plain, nullptr, {operands.output.at(first, 0)}}, rest);
  }
}

}  // namespace willow::kernels
