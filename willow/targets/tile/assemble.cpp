#include "willow/targets/tile/assemble.hpp"

namespace willow::tile {

std::string assemble(Draft draft, const TilePlan& plan) {
  const auto resolved = [&](const sim::Address& address) {
    return sim::Address(draft.buffers[address.tile()].tile, plan.addresses[address.tile()] + address.byte());
  };
  const auto resolveAll = [&](sim::StepT& step) {
    if (step.condition) *step.condition = resolved(*step.condition);
    for (const auto& delivery : step.deliveries) {
      for (sim::Message& m : delivery->messages)
        m = {resolved(m.from()), m.from_pattern(), m.to_pattern(), m.to_byte()};
      for (sim::Address& receiver : delivery->receivers) receiver = resolved(receiver);
    }
  };
  resolveAll(*draft.program.load);
  for (auto& [step, vertices] : draft.steps) {
    resolveAll(step);
    for (const auto& [call, operands] : vertices) {
      step.vertices.insert(step.vertices.end(), {draft.buffers[operands.back().buffer].tile, call});
      for (const Place& operand : operands)
        step.vertices.push_back(static_cast<int>(plan.addresses[operand.buffer] + operand.byte));
    }
    draft.program.steps.push_back(std::make_unique<sim::StepT>(std::move(step)));
  }
  flatbuffers::FlatBufferBuilder out;
  out.Finish(sim::Program::Pack(out, &draft.program));
  return {reinterpret_cast<const char*>(out.GetBufferPointer()), out.GetSize()};
}

}  // namespace willow::tile
