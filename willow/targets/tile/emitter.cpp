#include "willow/targets/tile/emitter.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <utility>

#include "willow/ir/editor.hpp"
#include "willow/support/fail.hpp"
#include "willow/targets/tile/tile_plan.hpp"

namespace willow::tile {
namespace {

/// A box of the host's is not spread more thinly than this.
constexpr int64_t kLeastSpreadBytes = 64;

/// One box of an operand that some tiles need.
struct Need {
  Box box;
  std::vector<int> cells;
  /// What lies within the box.
  std::vector<Piece> pieces;
};

/// The needs form a grid, with `ranges[axis]` ascending along each axis, so each piece finds those that it overlaps.
void distribute(std::span<const Piece> pieces, const std::vector<std::vector<Range>>& ranges,
                std::vector<Need>& needs) {
  Extents first(ranges.size()), counts(ranges.size()), index(ranges.size());
  for (const Piece& piece : pieces) {
    for (size_t axis = 0; axis < ranges.size(); ++axis) {
      const auto begin = std::ranges::upper_bound(ranges[axis], piece.box[axis].begin, {}, &Range::end);
      first[axis] = begin - ranges[axis].begin();
      counts[axis] = std::ranges::lower_bound(ranges[axis], piece.box[axis].end, {}, &Range::begin) - begin;
    }
    if (std::ranges::any_of(counts, [](int64_t count) { return count <= 0; })) continue;
    do {
      size_t number = 0;
      for (size_t axis = 0; axis < ranges.size(); ++axis)
        number = number * ranges[axis].size() + first[axis] + index[axis];
      needs[number].pieces.push_back(piece.clippedTo(needs[number].box));
    } while (advance(index, counts));
  }
}

/// Cuts a box into at most `most` near-equal ones, along its outer axes first.
std::vector<Box> cut(const Box& box, int64_t most) {
  Extents parts, index(box.size());
  for (const Range& range : box) most /= parts.emplace_back(std::min(most, range.size()));
  std::vector<Box> boxes;
  do {
    Box& part = boxes.emplace_back(box);
    for (size_t axis = 0; axis < box.size(); ++axis) {
      const auto [begin, end] = partOf(box[axis].size(), parts[axis], index[axis]);
      part[axis] = {box[axis].begin + begin, box[axis].begin + end};
    }
  } while (advance(index, parts));
  return boxes;
}

}  // namespace

/// Writes the steps of one piece of work. A cell is one tile's share of the loops.
class Emitter::Passes {
 public:
  Passes(Emitter& emitter, const Work& work, const Split& split, const Mapping* into)
      : emitter_(emitter),
        draft_(emitter.draft_),
        work_(work),
        split_(split),
        into_(into),
        pass_(work.loops.size()),
        inputs_(work.inputs.size()) {
    const int tiles = draft_.machine().tiles;
    Extents cell(work.loops.size());
    do {
      cells_.push_back(cell);
      const int64_t tile =
          std::inner_product(cell.begin(), cell.end(), split.grid.tileSteps.begin(), split.grid.firstTile);
      tiles_.push_back(emitter.chip_ * tiles + static_cast<int>(tile % tiles));
    } while (advance(cell, split.grid.parts));
  }

  Mapping run() && {
    Mapping result{work_.outputType, {}, {}, emitter_.chip_, ir::identityPermutation(std::ssize(work_.loops))};
    for (size_t loop = 0; loop < work_.loops.size(); ++loop) {
      result.shape.push_back(isSummed(loop) ? split_.grid.parts[loop] * partialsInEachPart(loop)
                                            : work_.loops[loop].size);
    }
    const int64_t passes = elementCount(spanOf(split_.passes));
    if (passes == 1) result.grid = split_.grid;
    refuseOverflowingPartials(result);
    // Planning them would take time and memory in the square of their number, and then fail.
    refuseTooManyPasses(draft_.machine(), passes);

    // The first loop's passes are the innermost, so that one output gathers all its sums before the next is begun.
    Extents backwards(pass_.size());
    const Extents counts(split_.passes.rbegin(), split_.passes.rend());
    do {
      std::ranges::reverse_copy(backwards, pass_.begin());
      streamStep_ = emitter_.streamsWeights_ ? draft_.addStep(sim::StepKind::Transfer) : -1;
      exchangeStep_ = draft_.addStep(sim::StepKind::Exchange);
      for (size_t i = 0; i < inputs_.size(); ++i) fetch(work_.inputs[i], inputs_[i]);
      compute(result);
    } while (advance(backwards, counts));
    return result;
  }

 private:
  struct InputState {
    /// For each cell, in the passes that `key` names.
    std::vector<Place> places;
    std::optional<Extents> key;
    /// For each key, the pieces of a weight or an input that were put on tiles for it.
    std::map<Extents, std::vector<Need>> landed;
  };

  /// All of them are held until they are joined. Planning more than a chip holds would take long, and then fail.
  void refuseOverflowingPartials(const Mapping& result) const {
    const sim::MachineT& machine = draft_.machine();
    const int64_t share = byteCount(result.type, spanOf(result.shape)) / machine.tiles;
    if (work_.hidesFirstAxis && result.shape[0] > 1 && share > machine.tile_bytes)
      refuseAsTooLarge(machine, share,
                       fmt::format("the {} of a layer's partial results", describe(result.type, spanOf(result.shape))));
  }

  Range turnsOf(size_t loop, int64_t part) const {
    const Range share = partOf(work_.loops[loop].size, split_.grid.parts[loop], part);
    const auto [begin, end] = partOf(share.size(), split_.passes[loop], pass_[loop]);
    return {share.begin + begin, share.begin + end};
  }

  bool isSummed(size_t loop) const { return work_.loops[loop].kind == WorkLoop::Kind::Summed; }
  int64_t partialsInEachPart(size_t loop) const { return work_.accumulates ? 1 : split_.passes[loop]; }

  Range outputRange(size_t loop, int64_t part) const {
    const int64_t partial = part * partialsInEachPart(loop) + pass_[loop] % partialsInEachPart(loop);
    return isSummed(loop) ? Range{partial, partial + 1} : turnsOf(loop, part);
  }

  std::vector<Need> needsOf(const WorkInput& input) const {
    std::vector<std::vector<Range>> ranges;
    for (size_t axis = 0; axis < input.axes.size(); ++axis) {
      const AxisUse& use = input.axes[axis];
      const int64_t size = input.tensor.shape[axis];
      ranges.emplace_back(use.loop < 0 ? 1 : split_.grid.parts[use.loop], Range{0, size});
      for (int64_t part = 0; use.loop >= 0 && part < std::ssize(ranges.back()); ++part)
        ranges.back()[part] = use.rangeWithin(size, turnsOf(use.loop, part));
    }
    std::vector<Need> needs(
        std::transform_reduce(ranges.begin(), ranges.end(), size_t{1}, std::multiplies(), std::ranges::size));
    for (int cell = 0; cell < std::ssize(cells_); ++cell) {
      Box box;
      size_t number = 0;
      for (size_t axis = 0; axis < ranges.size(); ++axis) {
        const int64_t part = input.axes[axis].loop < 0 ? 0 : cells_[cell][input.axes[axis].loop];
        box.push_back(ranges[axis][part]);
        number = number * ranges[axis].size() + part;
      }
      needs[number].box = box;
      needs[number].cells.push_back(cell);
    }
    distribute(input.tensor.pieces, ranges, needs);
    return needs;
  }

  void fetch(const WorkInput& input, InputState& state) {
    Extents key;
    for (const AxisUse& use : input.axes) key.push_back(use.loop < 0 ? 0 : pass_[use.loop]);
    if (std::exchange(state.key, key) == key) return;
    state.places.assign(cells_.size(), {});
    const bool onHost = input.tensor.chip == kHost;
    if (!onHost || emitter_.streamsWeights_) state.landed.clear();
    const auto [entry, isNew] = state.landed.try_emplace(key);
    if (isNew) entry->second = needsOf(input);
    for (Need& need : entry->second) {
      if (onHost && isNew && !isEmpty(need.box)) land(input.tensor.type, need);
      satisfy(input.tensor.type, need, state.places);
    }
  }

  /// Replaces a need's pieces on the host by pieces on the tiles that need it: a whole copy each, or a share each.
  void land(DataType type, Need& need) {
    const bool isWeight = draft_.buffers[need.pieces.at(0).buffer].kind == BufferKind::Weights,
               stays = isWeight && !emitter_.streamsWeights_;
    sim::StepT& step = stays ? *draft_.program.load : draft_.steps[isWeight ? streamStep_ : emitter_.inputStep_].step;
    const int64_t bytes = bytesIn(type, need.box);
    const bool copies = bytes <= kReplicatedBytes;
    const std::vector<Box> boxes =
        cut(need.box, copies ? 1 : std::min<int64_t>(std::ssize(need.cells), bytes / kLeastSpreadBytes));
    const std::vector<Piece> sources = std::exchange(need.pieces, {});
    for (size_t i = 0; i < boxes.size(); ++i) {
      // Shares start at a different sharer for each layer, so that none is always the one with the most.
      const size_t holder = (i + draft_.steps.size()) % need.cells.size();
      std::vector<int> receivers;
      for (const int cell : copies ? std::span(need.cells) : std::span(need.cells).subspan(holder, 1)) {
        receivers.push_back(draft_.addBuffer(tiles_[cell], bytesIn(type, boxes[i]),
                                             stays ? BufferKind::Weights : BufferKind::Activations));
        need.pieces.push_back(Piece::dense(boxes[i], receivers.back()));
      }
      std::vector<Piece> parts;
      for (const Piece& source : sources) parts.push_back(source.clippedTo(boxes[i]));
      std::erase_if(parts, [](const Piece& part) { return isEmpty(part.box); });
      step.deliveries.push_back(draft_.delivery(type, boxes[i], parts, receivers));
    }
  }

  /// A tile that holds the whole box reads it where it lies. The others all listen to one delivery.
  void satisfy(DataType type, const Need& need, std::vector<Place>& places) {
    const Extents sizes = sizesOf(need.box);
    const bool whole = !need.pieces.empty() && sizesOf(need.pieces[0].box) == sizes;
    std::vector<int> receivers;
    for (size_t i = 0; i < need.cells.size(); ++i) {
      const int cell = need.cells[i];
      const Piece* own = whole ? &need.pieces[i % need.pieces.size()] : nullptr;
      if (own && draft_.buffers[own->buffer].tile == tiles_[cell]) {
        places[cell] = draft_.placeOf(type, *own);
        continue;
      }
      receivers.push_back(draft_.addBuffer(tiles_[cell], byteCount(type, spanOf(sizes)), BufferKind::Exchange));
      places[cell] = draft_.placeOf(type, Piece::dense(need.box, receivers.back()));
    }
    if (receivers.empty() || isEmpty(need.box)) return;
    draft_.steps[exchangeStep_].step.deliveries.push_back(draft_.delivery(type, need.box, need.pieces, receivers));
  }

  void compute(Mapping& result) {
    std::vector<DraftVertex>& vertices = draft_.steps[draft_.addStep(sim::StepKind::Compute)].vertices;
    const bool adds = work_.accumulates && pass_[0] > 0;
    const size_t firstPiece = result.pieces.size() - (adds ? cells_.size() : 0);
    for (size_t cell = 0; cell < cells_.size(); ++cell) {
      Box turns, box;
      for (size_t loop = 0; loop < pass_.size(); ++loop) {
        turns.push_back(turnsOf(loop, cells_[cell][loop]));
        box.push_back(outputRange(loop, cells_[cell][loop]));
      }
      if (!adds) {
        const int buffer = into_ ? into_->pieces.at(result.pieces.size()).buffer
                                 : draft_.addBuffer(tiles_[cell], bytesIn(result.type, box), BufferKind::Activations);
        result.pieces.push_back(Piece::dense(box, buffer));
      }
      if (work_.hidesFirstAxis) box.erase(box.begin());
      DraftVertex& vertex = vertices.emplace_back();
      for (const InputState& input : inputs_) vertex.operands.push_back(input.places[cell]);
      vertex.operands.push_back(
          draft_.placeOf(result.type, Piece::dense(box, result.pieces[firstPiece + cell].buffer)));
      vertex.call = draft_.call(work_.codelet, vertex.operands, work_.parameters(turns, adds), work_.epsilon);
    }
  }

  Emitter& emitter_;
  Draft& draft_;
  const Work& work_;
  const Split& split_;
  const Mapping* into_;
  std::vector<Extents> cells_;
  std::vector<int> tiles_;
  Extents pass_;
  std::vector<InputState> inputs_;
  int streamStep_ = -1;
  int exchangeStep_ = -1;
};

Emitter::Emitter(Draft& draft, int64_t budgetBytes, bool streamsWeights)
    : draft_(draft), budget_(budgetBytes), streamsWeights_(streamsWeights), nextTile_(draft.machine().chips) {}

void Emitter::beginChip(int chip) {
  chip_ = chip;
  inputStep_ = draft_.addStep(sim::StepKind::Transfer);
}

Split Emitter::choose(const Work& work) {
  Split split = chooseSplit(draft_.machine(), work, budget_);
  int64_t& next = nextTile_[chip_];
  if (!split.followsInput) split.grid.firstTile = std::exchange(next, (next + split.tiles()) % draft_.machine().tiles);
  return split;
}

Mapping Emitter::run(const Work& work, const Split& split, const Mapping* into) {
  return Passes(*this, work, split, into).run();
}

void Emitter::bringHere(std::span<Mapping* const> tensors) {
  sim::StepT& step = draft_.steps[draft_.addStep(sim::StepKind::Exchange)].step;
  for (Mapping* tensor : tensors) {
    const int shift = (chip_ - std::exchange(tensor->chip, chip_)) * draft_.machine().tiles;
    const ir::Ints order = tensor->order;
    // In its own order, a piece is one run.
    Mapping moved = transposed(std::move(*tensor), order);
    for (Piece& piece : moved.pieces) {
      const int buffer = draft_.addBuffer(draft_.buffers[piece.buffer].tile + shift, bytesIn(moved.type, piece.box),
                                          BufferKind::Activations);
      step.deliveries.push_back(draft_.delivery(moved.type, piece.box, {&piece, 1}, {&buffer, 1}));
      piece = Piece::dense(piece.box, buffer);
    }
    *tensor = transposed(std::move(moved), ir::inversePermutation(order));
  }
}

void Emitter::sendToHost(const Mapping& tensor, int hostBuffer) {
  if (tensor.pieces.empty()) return;
  sim::StepT& step = draft_.steps[draft_.addStep(sim::StepKind::Transfer)].step;
  step.deliveries.push_back(draft_.delivery(tensor.type, wholeBox(tensor.shape), tensor.pieces, {&hostBuffer, 1}));
}

}  // namespace willow::tile
