// The host processor as a device.
#pragma once

#include "willow/kernels/isa.hpp"
#include "willow/runtime/target.hpp"

namespace willow::cpu {

inline constexpr std::string_view kFuseElementwise = "fuseElementwise", kUpdateInPlace = "updateInPlace";

/// `threads` is how many a run, or the packing of weights, may use. `disabled` may name the two rewrites above.
std::shared_ptr<const runtime::Target> makeTarget(kernels::Isa isa, int threads, std::vector<std::string> disabled);

}  // namespace willow::cpu
