// Products that pass the multiply-add peak, and that need both operands brought to one scale first.
//
// Paired is Winograd's inner product, for processors whose vector adders sit idle beside their multipliers:
//     a₀b₀ + a₁b₁ = (a₀ + b₁)(a₁ + b₀) − a₀a₁ − b₀b₁
// The last two terms are summed once for each row and each column. Two of every three depth steps go that way, and the
// third is a plain multiply-add. Halved rounds both operands to int16, scaled so that their int32 sums cannot overflow.
//
// The error of either follows the lengths of a row and a column, where a plain product's follows their terms. So the
// depth is cut into slabs, and in each the weights are scaled to equal rows and equal columns. The left operand takes
// over the scales of those rows, and is scaled to a fixed length, as it is staged. No row depends on another.
#pragma once

#include "willow/kernels/matmul.hpp"
#include "willow/kernels/tile_shapes.hpp"

namespace willow::kernels {

/// Where the parts of a balanced matrix lie, in floats.
///
/// A slab has a line whose first float says whether it is balanced; the scale of each step; for each step, 1 if it is
/// the first of a pair; and its panels. A panel has the scale of each column, its −Σb₀b₁, and the weights. A Paired
/// slab is left unbalanced, and multiplied plainly, where that is exact or its weights are not finite.
class Slabs {
 public:
  static constexpr int64_t kLine = 16;
  static constexpr int64_t kLeadingRows = 2;

  explicit Slabs(const Packing& packing) : packing_(packing) {
    // Whole vectors, pairs and triples.
    constexpr int64_t kGranule = 48;
    const int64_t depth = std::max<int64_t>(packing.depth(), 1), most = roundUp(kMostSteps, kGranule);
    length_ = depth <= most ? depth : roundUp(ceilDiv(depth, ceilDiv(depth, most)), kGranule);
  }

  const Packing& packing() const { return packing_; }
  int64_t count() const { return ceilDiv(packing_.depth(), length_); }
  Range stepsOf(int64_t slab) const { return {slab * length_, std::min(packing_.depth(), (slab + 1) * length_)}; }

  int64_t startOf(int64_t slab) const { return slab * floatsOf(length_); }
  int64_t scalesOf(int64_t slab) const { return startOf(slab) + kLine; }
  int64_t pairingOf(int64_t slab) const { return scalesOf(slab) + roundUp(length_, kLine); }
  int64_t panelOf(int64_t slab, int64_t panel) const {
    return pairingOf(slab) + roundUp(length_, kLine) + packing_.columnsOf(panel).begin * rowsOf(stepsOf(slab).size());
  }
  int64_t floats() const { return startOf(count() - 1) + floatsOf(stepsOf(count() - 1).size()); }

  /// A staged row has its values, and then a line that ends in a RowScale.
  int64_t stagedStride() const { return roundUp(length_, kLine) + kLine; }

 private:
  /// A longer slab would round int16 more coarsely, and crowd the level-2 cache.
  static constexpr int64_t kMostSteps = 512;

  int64_t rowsOf(int64_t steps) const {
    return kLeadingRows + (packing_.method() == Method::Halved ? ceilDiv(steps, 2) : steps);
  }
  int64_t floatsOf(int64_t steps) const {
    return kLine + 2 * roundUp(length_, kLine) +
           roundUp(roundUp(packing_.columns(), lanesOf(packing_.isa())) * rowsOf(steps), kLine);
  }

  Packing packing_;
  int64_t length_;
};

struct RowScale {
  /// What the staged values are multiplied by to give the true ones.
  float scale;
  /// −Σa₀a₁. NaN marks a row that is too large, too small or not finite to be scaled, and that is staged as it is.
  float pairs;

  static RowScale& of(float* row, int64_t stride) { return reinterpret_cast<RowScale*>(row + stride)[-1]; }
  static const RowScale& of(const float* row, int64_t stride) { return of(const_cast<float*>(row), stride); }
};

/// The length to which Halved scales each row, and the most for a column. Their product is below 2³¹, with room for
/// rounding, and by Cauchy and Schwarz no sum is larger.
inline constexpr float kHalvedRowLength = 32700, kHalvedColumnLength = 65000;

/// Writes one slab. Its weights are those of the plain matrix `source` from the depth step `first` on.
void balance(const Slabs& slabs, int64_t slab, const Packing& plain, const float* source, int64_t first, float* packed);

/// Stages one slab's steps of all the rows. Where there is only one slab, `staged` may be where they lie.
void stageRows(const Slabs& slabs, int64_t slab, const LeftRows& left, const float* packed, float* staged);

/// The first slab writes the sink's output, the others add to it, and the last clamps it. The sink's program is left
/// to the caller. `upcoming` is where the weights that are read next start.
void multiplySlab(const Slabs& slabs, int64_t slab, const float* staged, int64_t rows, const float* packed,
                  int64_t panel, const Sink& sink, const float* upcoming);

/// `multiply`, and its scratch, for these methods.
void multiplyBalanced(const Packing& packing, const LeftRows& left, const float* packed, Range panels, const Sink& sink,
                      float* scratch);
int64_t balancedScratch(const Packing& packing, int64_t rows);

}  // namespace willow::kernels
