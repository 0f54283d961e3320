#include "willow/plan/unfused.hpp"

#include <algorithm>
#include <unordered_map>

#include "willow/ir/ops.hpp"

namespace willow::plan {

ir::Dim bytesOf(const ir::Type& type) { return ir::ceilDiv(type.size() * bitsOf(type.element), 8); }

UnfusedMemory UnfusedMemory::of(const ir::Graph& graph) {
  UnfusedMemory memory;
  std::unordered_map<const ir::Value*, size_t> buffers;
  int job = 0;
  for (const ir::Node& node : graph.nodes()) {
    if (node.is(ir::op::Constant)) continue;
    for (const ir::Value* input : node.inputs()) {
      if (buffers.contains(input)) memory.lifetimes[buffers.at(input)].last = job;
    }
    for (const ir::Value* output : node.outputs()) {
      if (output->isGraphOutput()) continue;
      buffers[output] = memory.bytes.size();
      memory.lifetimes.push_back({job, job});
      memory.bytes.push_back(bytesOf(output->type()));
    }
    ++job;
  }
  return memory;
}

}  // namespace willow::plan
