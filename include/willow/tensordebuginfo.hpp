// PopART's name for the label of a tensor or a node.
#pragma once

#include <string>

#include "willow/tensorinfo.hpp"

namespace willow {

using DebugContext = std::string;

}  // namespace willow
