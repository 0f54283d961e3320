// The core op that reads an element's bits as another type.
#pragma once

#include "willow/ir/op.hpp"

namespace willow::ir::op {

/// (x) {type}: the same bits, as a type of the same width.
extern const Op BitCast;

}  // namespace willow::ir::op
