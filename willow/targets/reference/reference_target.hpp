// The reference evaluator as a device: the oracle for the others, and the host of what they lack.
#pragma once

#include "willow/runtime/target.hpp"

namespace willow::reference {

/// It shares no pass, plan or kernel with the other targets: its program is the graph itself.
std::shared_ptr<const runtime::Target> makeTarget();

}  // namespace willow::reference
