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

bool hostHasSpareAdders() {
#if HWY_ARCH_X86
  return __builtin_cpu_is("amd") && !__builtin_cpu_is("amdfam15h");
#else
  return false;
#endif
}

Isa widestHostIsa() {
  static const Isa widest = hostIsas().back();
  return widest;
}

}  // namespace willow::kernels
