// Type names that the whole API shares.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace willow {

/// The sizes of a tensor's axes. Empty for a scalar.
using Shape = std::vector<int64_t>;
/// A tensor's name in its model.
using TensorId = std::string;

}  // namespace willow
