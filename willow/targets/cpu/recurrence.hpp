// Recurrences on the CPU: the op with packed weights, the rewrite that makes it, and its kernel.
#pragma once

#include "willow/passes/rewriter.hpp"
#include "willow/targets/cpu/steps/steps.hpp"

namespace willow::cpu {

namespace op {
/// As the core op, with the weights packed. A Cell::Gru has those of its candidate apart, as one more operand.
extern const ir::Op Recurrence;
}  // namespace op

bool lowerRecurrence(passes::Rewriter& rewriter, ir::Node& node, kernels::Isa isa);
Kernel makeRecurrence(const Request& request);

}  // namespace willow::cpu
