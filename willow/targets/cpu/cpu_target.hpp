// The host processor as a device.
#pragma once

#include "willow/kernels/isa.hpp"
#include "willow/runtime/target.hpp"

namespace willow::cpu {

/// `threads` is how many a run, or the packing of weights, may use.
std::shared_ptr<const runtime::Target> makeTarget(kernels::Isa isa, int threads);

}  // namespace willow::cpu
