// From work and its split to steps: the exchange that brings each tile its operands, and then the vertices.
#pragma once

#include "willow/targets/tile/draft.hpp"
#include "willow/targets/tile/work.hpp"

namespace willow::tile {

/// A tensor of the host goes straight to the tiles that first need it: a weight once, at loading, and an input at the
/// start of its chip's turn. A streamed weight goes just before each use.
class Emitter {
 public:
  Emitter(Draft& draft, int64_t budgetBytes, bool streamsWeights);

  Draft& draft() const { return draft_; }
  int chip() const { return chip_; }
  /// The work that follows runs on that chip.
  void beginChip(int chip);

  Split choose(const Work& work);
  /// The result has an axis for each loop. It goes to the buffers of `into`, if given, which the same split made.
  Mapping run(const Work& work, const Split& split, const Mapping* into = nullptr);
  Mapping run(const Work& work) { return run(work, choose(work)); }

  /// Copies tensors of one chip to the same tiles of the current one, in one exchange.
  void bringHere(std::span<Mapping* const> tensors);
  void sendToHost(const Mapping& tensor, int hostBuffer);

 private:
  class Passes;

  Draft& draft_;
  int64_t budget_;
  bool streamsWeights_;
  int chip_ = 0;
  int inputStep_ = 0;
  /// For each chip, where the next work that does not fill it starts, so that weights spread over its tiles.
  std::vector<int64_t> nextTile_;
};

}  // namespace willow::tile
