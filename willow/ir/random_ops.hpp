// Core ops that give random numbers.
#pragma once

#include "willow/ir/ops.hpp"

namespace willow::ir {

/// `Twister` is uniform too, but drawn in order from MT19937, as `numpy.random.seed` and `numpy.random.uniform` do.
enum class Distribution { Uniform, Normal, Twister };

namespace key {
inline constexpr Key<Distribution> distribution{"distribution"};
}  // namespace key

namespace op {

/// (int64 scalar): its operand, scrambled in another way each time that it runs. It is the one op that is not pure, so
/// it is never folded, merged or followed while compiling.
extern const Op FreshSeed;
/// (int64 scalar seed) {shape, type, distribution}: uniform between 0 and 1, which are excluded, or standard normal.
/// Each element is a function of the seed and of its row-major position.
extern const Op Random;

}  // namespace op

std::vector<const Op*> randomOps();

}  // namespace willow::ir
