// Writing elements at positions that the data give.
#pragma once

#include "willow/ir/op.hpp"

namespace willow::ir {

/// What an update does to the element that is there. On bools, Add and Max are Or, and the others And.
enum class Update : uint8_t { Replace, Add, Multiply, Max, Min };

namespace key {
inline constexpr Key<Update> update{"update"};
}

namespace op {

/// (x, indices, updates) {axis, update}: x with each of `updates` applied, in row-major order, at its own position but
/// for its index along `axis`. Negative indices count from the end, and one out of range is an error.
extern const Op Scatter;

}  // namespace op

std::vector<const Op*> scatterOps();

}  // namespace willow::ir
