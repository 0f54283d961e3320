// The ops that select elements by their data. Each result has a fixed size, the largest that it can need, and ends in a
// count. The importer observes that count, which makes it a symbol, and slices the result by it.
#pragma once

#include "willow/ir/op.hpp"

namespace willow::ir {

namespace key {
inline constexpr Key<bool> centred{"centred"};
/// One dimension.
inline constexpr Key<Dims> most{"most"};
}  // namespace key

namespace op {

/// (mask[n]): int64[n + 1], the positions that are true, then zeros, then their count.
extern const Op TruePositions;
/// (boxes[B,N,4], scores[B,C,N], overlap threshold, score threshold) {centred, most}: int64[B·C·most + 1, 3]. Its rows
/// are the (batch, class, box) that non-maximum suppression keeps, then zeros, and the last starts with their count.
extern const Op Suppress;
/// (rows[n,m]): int64[n], the order that sorts the rows as words are sorted. It is stable, and NaN comes last.
extern const Op SortRows;

}  // namespace op

std::vector<const Op*> selectionOps();

}  // namespace willow::ir
