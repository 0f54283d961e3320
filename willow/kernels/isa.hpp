// The instruction sets that kernels are compiled for, and the facts that their tiles are sized by.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace willow::kernels {

/// Baseline is SSE4.2 on x86 and NEON on Arm.
enum class Isa : uint8_t { Baseline, Avx2, Avx512 };

std::string_view toString(Isa isa);

/// Those that this processor runs, narrowest first.
std::vector<Isa> hostIsas();
Isa widestHostIsa();

/// Whether this processor's vector adders work beside its multipliers, as those of AMD's Zen do.
bool hostHasSpareAdders();

/// How many floats a vector holds.
constexpr int64_t lanesOf(Isa isa) { return isa == Isa::Avx512 ? 16 : isa == Isa::Avx2 ? 8 : 4; }

/// The vector registers of the instruction set with that many lanes.
constexpr int registersFor(int64_t lanes) { return lanes == 16 ? 32 : 16; }

/// The level-2 cache that tiles are sized for. It is the smallest among the server processors that stop at that
/// instruction set, and not the host's own, so that an executable gives the same bits wherever it runs.
constexpr int64_t cacheBytesOf(Isa isa) { return isa == Isa::Avx512 ? 1 << 20 : 512 << 10; }

}  // namespace willow::kernels
