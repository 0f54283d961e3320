#include "willow/targets/tile/draft.hpp"

namespace willow::tile {
namespace {

template <class... Numbers>
void append(std::string& key, const Numbers&... numbers) {
  (key.append(reinterpret_cast<const char*>(&numbers), sizeof numbers), ...);
}

}  // namespace

Draft::Draft(const sim::MachineT& machine) {
  program.machine = std::make_unique<sim::MachineT>(machine);
  program.load = std::make_unique<sim::StepT>();
  program.load->kind = sim::StepKind::Transfer;
}

void Draft::beginLayer(const std::string& name) {
  const auto [entry, isNew] = layers_.try_emplace(name, program.layers.size());
  if (isNew) program.layers.push_back(name);
  layer_ = entry->second;
}

int Draft::addBuffer(int tile, int64_t bytes, BufferKind kind) {
  buffers.push_back({tile, bytes, kind, layer_});
  return static_cast<int>(buffers.size()) - 1;
}

int Draft::addStep(sim::StepKind kind) {
  sim::StepT& step = steps.emplace_back().step;
  step.kind = kind;
  step.layer = layer_;
  return static_cast<int>(steps.size()) - 1;
}

int Draft::pattern(DataType type, const Extents& sizes, const Extents& strides) {
  // The stride of an axis of size 1 means nothing, and would only tell equal patterns apart.
  const auto strideOf = [&](size_t axis) { return sizes[axis] == 1 ? 0 : strides[axis]; };
  key_.assign(1, static_cast<char>(type));
  for (size_t axis = 0; axis < sizes.size(); ++axis) append(key_, sizes[axis], strideOf(axis));
  const auto [entry, isNew] = patterns_.try_emplace(key_, program.patterns.size());
  if (isNew) {
    sim::PatternT& made = *program.patterns.emplace_back(std::make_unique<sim::PatternT>());
    made.type = static_cast<uint8_t>(type);
    made.sizes.assign(sizes.begin(), sizes.end());
    for (size_t axis = 0; axis < sizes.size(); ++axis) made.strides.push_back(strideOf(axis));
  }
  return entry->second;
}

int Draft::call(sim::Codelet codelet, const SmallVector<Place, 4>& operands, const ir::Ints& parameters,
                float epsilon) {
  key_.clear();
  append(key_, codelet, epsilon, operands.size());
  for (const Place& operand : operands) append(key_, operand.pattern);
  for (const int64_t parameter : parameters) append(key_, parameter);
  const auto [entry, isNew] = calls_.try_emplace(key_, program.calls.size());
  if (isNew) {
    sim::CallT& made = *program.calls.emplace_back(std::make_unique<sim::CallT>());
    made.codelet = codelet;
    made.parameters = parameters;
    made.epsilon = epsilon;
    for (const Place& operand : operands) made.patterns.push_back(operand.pattern);
  }
  return entry->second;
}

Place Draft::placeOf(DataType type, const Piece& piece) {
  return {piece.buffer, piece.offset * bitsOf(type) / 8, pattern(type, sizesOf(piece.box), piece.strides)};
}

std::unique_ptr<sim::DeliveryT> Draft::delivery(DataType type, const Box& box, std::span<const Piece> pieces,
                                                std::span<const int> receivers) {
  const Piece whole = Piece::dense(box, 0);
  auto made = std::make_unique<sim::DeliveryT>();
  made->bytes = bytesIn(type, box);
  for (const Piece& piece : pieces) {
    const Place from = placeOf(type, piece), to = placeOf(type, whole.clippedTo(piece.box));
    made->messages.emplace_back(sim::Address(from.buffer, from.byte), from.pattern, to.pattern, to.byte);
  }
  for (const int receiver : receivers) made->receivers.emplace_back(receiver, 0);
  return made;
}

}  // namespace willow::tile
