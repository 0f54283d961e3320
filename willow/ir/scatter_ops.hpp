// Reading and writing elements at positions that the data give.
#pragma once

#include "willow/ir/op.hpp"

namespace willow::ir {

/// What an update does to the element that is there. On bools, Add and Max are Or, and the others And.
enum class Update : uint8_t { Replace, Add, Multiply, Max, Min };

namespace key {
inline constexpr Key<bool> clears{"clears"};
inline constexpr Key<Update> update{"update"};
}  // namespace key

namespace op {

/// (x, indices) {axis}: for each index, the element of x at the index's own position, but at that index along `axis`.
/// Negative indices count from the end, and one out of range is an error.
extern const Op GatherAlong;
/// (x, indices, updates) {axis, update}: x with each of `updates` applied, in row-major order, at its own position but
/// for its index along `axis`. Negative indices count from the end, and one out of range is an error.
extern const Op Scatter;
/// (x, updates, int64 starts) {axis, shape, clears}: x, lengthened with zeros along `axis` to that shape, with
/// `updates` in place of as many positions from a start on. With `clears`, those after them are zeros too. `starts`
/// broadcasts to the axes before `axis`, and one that leaves the updates no room is an error. This is how caches and
/// stacks are filled.
extern const Op Overwrite;

}  // namespace op

/// Throws unless that many updates, from `start` on, lie within `size` positions.
void requireRoom(int64_t start, int64_t count, int64_t size);

std::vector<const Op*> scatterOps();

}  // namespace willow::ir
