#include "willow/kernels/isa.hpp"

#include <hwy/targets.h>

namespace willow::kernels {

std::string_view toString(Isa isa) { return isa == Isa::Avx512 ? "avx512" : isa == Isa::Avx2 ? "avx2" : "baseline"; }

std::vector<Isa> hostIsas() {
  static const int64_t supported = hwy::SupportedTargets() & HWY_TARGETS;
  std::vector<Isa> isas{Isa::Baseline};
  if (supported & HWY_AVX2) isas.push_back(Isa::Avx2);
  if (supported & HWY_AVX3) isas.push_back(Isa::Avx512);
  return isas;
}

Isa widestHostIsa() {
  static const Isa widest = hostIsas().back();
  return widest;
}

}  // namespace willow::kernels
