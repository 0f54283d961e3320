// The shapes of the matrix kernel's register tiles, which follow from the vector width and the register count.
#pragma once

#include <algorithm>

#include "willow/kernels/isa.hpp"

namespace willow::kernels {

/// Each row of a tile holds a pointer, and x86 has general registers for no more than this many.
inline constexpr int kMaxTileRows = 8;

/// With the rows below, this gives the fewest loads for each multiply-add.
constexpr int maxTileVectors(int64_t lanes) { return registersFor(lanes) / 8; }

/// The sums take the registers that one step of the panel and one broadcast leave.
constexpr int tileRowsFor(int64_t lanes, int64_t vectors) {
  return static_cast<int>(std::min<int64_t>(kMaxTileRows, (registersFor(lanes) - vectors - 1) / vectors));
}

/// A paired step holds two steps of the panel, two broadcasts and their two sums.
constexpr int pairedTileRows(int64_t lanes, int64_t vectors) {
  return static_cast<int>(std::min<int64_t>(kMaxTileRows, (registersFor(lanes) - 2 * vectors - 4) / vectors));
}

/// The depth of the widest panel that fills an eighth of the cache. The rest is for the next such slab, on its way in,
/// and for the rows.
constexpr int64_t slabDepth(Isa isa) {
  return cacheBytesOf(isa) / 8 / (maxTileVectors(lanesOf(isa)) * lanesOf(isa) * int64_t{sizeof(float)});
}

/// A thin tile takes this many columns: the channels of a colour picture.
inline constexpr int kThinTileColumns = 3;

constexpr int thinTileRows(int64_t lanes) { return tileRowsFor(lanes, kThinTileColumns); }

}  // namespace willow::kernels
