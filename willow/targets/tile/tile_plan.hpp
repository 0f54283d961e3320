// Planning each tile's memory, and refusing what does not fit.
#pragma once

#include "willow/targets/tile/draft.hpp"

namespace willow::tile {

/// One tile's bytes. Code comes first, then weights, and then one arena for the other two kinds.
struct TileUse {
  int64_t total = 0;
  int64_t code = 0;
  int64_t weights = 0;
  /// The most that are live at once.
  int64_t activations = 0;
  int64_t exchange = 0;
};

struct TilePlan {
  /// For each buffer.
  std::vector<int64_t> addresses;
  std::vector<TileUse> tiles;
};

/// Throws MemoryError, which says what fills the fullest tile, if the draft does not fit.
TilePlan planTiles(const Draft& draft, int threads);

/// Throws MemoryError for a tensor of which every tile would hold `share` bytes.
[[noreturn]] void refuseAsTooLarge(const sim::MachineT& machine, int64_t share, const std::string& tensor);
/// Throws MemoryError if the code of that many passes alone overfills a tile.
void refuseTooManyPasses(const sim::MachineT& machine, int64_t passes);

}  // namespace willow::tile
