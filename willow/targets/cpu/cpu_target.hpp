// The host processor as a device.
#pragma once

#include "willow/kernels/isa.hpp"
#include "willow/runtime/target.hpp"

namespace willow::cpu {

inline constexpr std::string_view kFuseBands = "fuseBands", kFuseElementwise = "fuseElementwise",
                                  kPairProducts = "pairProducts", kUpdateInPlace = "updateInPlace",
                                  kWinograd = "winograd";

/// `threads` is how many a run, or the packing of weights, may use. `disabled` may name the rewrites above. `half`
/// allows 16-bit arithmetic.
std::shared_ptr<const runtime::Target> makeTarget(kernels::Isa isa, int threads, bool half,
                                                  std::vector<std::string> disabled);

}  // namespace willow::cpu
