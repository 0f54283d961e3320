#include "willow/device_sim/simulator.hpp"

#include <algorithm>

#include "willow/support/fail.hpp"

namespace willow::sim {
namespace {

constexpr uint32_t kMaxDepth = 16;
constexpr uint32_t kMaxTables = 1 << 30;
/// Threads take vertices and deliveries this many at a time.
constexpr int64_t kBatch = 16;

std::byte* inHost(std::span<const std::span<std::byte>> host, int tile, int64_t byte, const Access& access) {
  const size_t tensor = -1 - tile;
  if (tensor >= host.size() || byte + access.lowByte < 0 || byte + access.endByte > std::ssize(host[tensor])) {
    fail("a message reaches outside the host's tensor {}", tensor);
  }
  return host[tensor].data() + byte;
}

template <class Body>
void forEachInBatches(Team& team, int64_t count, const Body& body) {
  team.run(ceilDiv(count, kBatch), [&](int64_t batch, int member) {
    for (int64_t i = batch * kBatch; i < std::min(count, (batch + 1) * kBatch); ++i) body(i, member);
  });
}

}  // namespace

Simulator::Simulator(std::string_view program, int threads) : threads_(threads), benches_(threads) {
  flatbuffers::Verifier verifier(reinterpret_cast<const uint8_t*>(program.data()), program.size(), kMaxDepth,
                                 kMaxTables);
  if (!VerifyProgramBuffer(verifier)) fail("the tile program is malformed");
  program_ = UnPackProgram(program.data());
  if (!program_->machine || !program_->load) fail("the tile program is incomplete");
  for (const auto& pattern : program_->patterns) patterns_.emplace_back(*pattern);

  for (int next = 0; next < std::ssize(program_->steps);) {
    const StepT& step = *program_->steps[trace_.emplace_back(next++)];
    if (step.kind == StepKind::Jump) next = std::max(next, step.target);
  }
}

void Simulator::compute(const StepT& step, Team& team) {
  struct Entry {
    int tile, call;
    std::span<const int> addresses;
  };
  std::vector<Entry> entries;
  forEachVertex(*program_, step, [&](int tile, int call, std::span<const int> addresses) {
    entries.push_back({tile, call, addresses});
  });
  forEachInBatches(team, std::ssize(entries), [&](int64_t i, int member) {
    const auto& [tile, call, addresses] = entries[i];
    Vertex(*program_->calls[call], patterns_, (*memory_)[tile], addresses, benches_[member]).run();
  });
}

void Simulator::deliver(const DeliveryT& delivery, Host host) const {
  // All receivers hear the same, so the messages go to the first, and the others take a copy of its buffer.
  const Address& first = delivery.receivers.at(0);
  if (first.tile() >= 0) (*memory_)[first.tile()].forget(first.byte(), delivery.bytes);
  for (const Message& message : delivery.messages) {
    const Access &from = patterns_.at(message.from_pattern()), &to = patterns_.at(message.to_pattern());
    if (from.shape.sizes != to.shape.sizes || from.elementBytes != to.elementBytes ||
        message.to_byte() + to.lowByte < 0 || message.to_byte() + to.endByte > delivery.bytes) {
      fail("a message does not fit its buffer");
    }
    const int sender = message.from().tile();
    const int64_t address = first.byte() + message.to_byte();
    copy(from,
         sender < 0 ? inHost(host, sender, message.from().byte(), from)
                    : (*memory_)[sender].read(message.from().byte(), from),
         to, first.tile() < 0 ? inHost(host, first.tile(), address, to) : (*memory_)[first.tile()].write(address, to));
  }
  for (const Address& other : std::span(delivery.receivers).subspan(1)) {
    (*memory_)[other.tile()].mirror(other.byte(), (*memory_)[first.tile()], first.byte(), delivery.bytes);
  }
  if (first.tile() >= 0) return;
  // The host's memory has no record of what was written, so its messages have to add up.
  int64_t received = 0;
  for (const Message& message : delivery.messages) received += patterns_[message.to_pattern()].bytes();
  if (received != delivery.bytes)
    fail("the host reads bytes that nothing wrote: {} of {} arrive", received, delivery.bytes);
}

void Simulator::deliverAll(const StepT& step, Host host, Team& team) const {
  forEachInBatches(team, std::ssize(step.deliveries), [&](int64_t i, int) {
    deliver(*step.deliveries[i], step.kind == StepKind::Transfer ? host : Host());
  });
}

bool Simulator::execute(const StepT& step, Host host, Team& team) {
  switch (step.kind) {
    case StepKind::Compute: compute(step, team); return false;
    case StepKind::Exchange:
    case StepKind::Transfer: deliverAll(step, host, team); return false;
    case StepKind::Jump: return true;
    case StepKind::Branch: break;
  }
  return *(*memory_)[step.condition->tile()].read(step.condition->byte(), Access::dense(DataType::BOOL, {})) ==
         std::byte{0};
}

void Simulator::run(Host host, const std::function<void()>& checkpoint) {
  Team team(threads_);
  if (!loaded_) {
    memory_.emplace(program_->machine->chips * program_->machine->tiles, program_->machine->tile_bytes);
    deliverAll(*program_->load, host, team);
    loaded_ = true;
  }
  std::vector<int> trace;
  for (int next = 0; next < std::ssize(program_->steps);) {
    if (checkpoint) checkpoint();
    const StepT& step = *program_->steps.at(next);
    trace.push_back(next);
    next = withPlace([&] { return program_->layers.at(step.layer); }, [&] { return execute(step, host, team); })
               ? step.target
               : next + 1;
  }
  trace_ = std::move(trace);
}

Timing Simulator::timing() const { return timeSteps(*program_, patterns_, trace_); }

}  // namespace willow::sim
