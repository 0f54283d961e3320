// Where a tensor's elements lie: boxes of it, each in one buffer. Ops that only move elements just redraw the boxes.
#pragma once

#include <optional>
#include <vector>

#include "willow/ir/attributes.hpp"
#include "willow/kernels/plane.hpp"
#include "willow/reference/elements.hpp"

namespace willow::tile {

using kernels::Range;
using reference::advance;
using Box = SmallVector<Range, 6>;

Extents sizesOf(const Box& box);
Box wholeBox(const Extents& shape);
bool isEmpty(const Box& box);
int64_t bytesIn(DataType type, const Box& box);

/// One of `parts` near-equal parts of an axis.
inline Range partOf(int64_t size, int64_t parts, int64_t part) {
  return {size * part / parts, size * (part + 1) / parts};
}

struct Piece {
  Box box;
  int buffer = 0;
  /// Of the box's first element. This and the strides count elements.
  int64_t offset = 0;
  Extents strides;

  /// A box that fills its buffer, in row-major order.
  static Piece dense(const Box& box, int buffer);
  /// The part that lies within `bounds`, which it overlaps.
  Piece clippedTo(const Box& bounds) const;
};

/// Equal parts along each axis. The cell (i, j, …) is on a chip's tile `firstTile + i·tileSteps[0] + …`, modulo its
/// tiles.
struct Grid {
  Extents parts;
  Extents tileSteps;
  int64_t firstTile = 0;
};

inline constexpr int kHost = -1;

struct Mapping {
  DataType type = DataType::FLOAT;
  Extents shape;
  /// They cover the tensor once.
  std::vector<Piece> pieces;
  int chip = kHost;
  /// The axes from the outermost in memory to the innermost. Only a hint.
  ir::Ints order;
  /// Present if the pieces are just a grid's cells. An op that follows the same grid needs no exchange.
  std::optional<Grid> grid;

  /// All of it in one buffer, in row-major order.
  static Mapping dense(DataType type, const Extents& shape, int buffer);
  int rank() const { return static_cast<int>(shape.size()); }
};

Mapping transposed(Mapping x, const ir::Ints& permutation);
Mapping reshaped(const Mapping& x, const Extents& shape);
Mapping expanded(const Mapping& x, const Extents& shape);
Mapping sliced(const Mapping& x, const ir::Ints& starts, const ir::Ints& steps, const Extents& shape);
Mapping concatenated(const std::vector<Mapping>& parts, int64_t axis);
/// With axes of size 1 in front.
Mapping withRank(const Mapping& x, int rank);

}  // namespace willow::tile
