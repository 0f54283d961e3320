// The work that a step stands for, whatever algorithm does it.
#pragma once

#include "willow/runtime/target.hpp"

namespace willow::cpu {

struct Work {
  /// Twice the multiply-adds of direct arithmetic. Only products, convolutions, attention and recurrences have any.
  int64_t flops = 0;
  /// Of the operands, each read or written once.
  int64_t bytes = 0;
  /// The part of those that is weights.
  int64_t weightBytes = 0;
  /// The sizes that tell it from other steps of its kernel, as in "[1,8,4,4] * [16,8,3,3] -> [1,16,2,2]".
  std::string shape;
};

/// For a step with no bodies.
Work workOf(const runtime::Step& step, runtime::SymbolValues symbols);

}  // namespace willow::cpu
