// The core op that stands for all of a user's own.
#pragma once

#include "willow/ir/ops.hpp"

namespace willow::ir {

namespace key {
inline constexpr Key<Ints> ranks{"ranks"};
inline constexpr Key<Ints> types{"types"};
}  // namespace key

namespace op {

/// (uint8 call[n], x…) {types, ranks, shape}: a result for each type and rank, whose sizes follow one another in
/// `shape`. The importer writes the call, which names the op and holds its attributes. Operands are dense, and it is
/// never folded.
extern const Op Custom;

}  // namespace op

std::vector<const Op*> customOps();

}  // namespace willow::ir
