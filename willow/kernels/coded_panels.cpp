// Reading panels of codes. Both ways give the same weights, so a row's result does not depend on which it takes.
#include "willow/kernels/sweep.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "willow/kernels/coded_panels.cpp"
#include <hwy/foreach_target.h>

#include "willow/kernels/tile-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace willow::kernels::HWY_NAMESPACE {
namespace {

constexpr hn::RebindToSigned<Floats> kWords;
using Words = hn::Vec<decltype(kWords)>;
/// Far enough for memory's latency, at the pace of decoding.
constexpr int64_t kPrefetchFloats = 1024;

template <int kBits>
HWY_INLINE Vec lowestCodes(Words words) {
#if HWY_TARGET == HWY_AVX3
  // This lookup reads only the low four bits of an index.
  if constexpr (kBits == 4) return hn::TableLookupLanes(hn::Iota(kFloats, 0), hn::Indices512<float>{words.raw});
#endif
  return hn::ConvertTo(kFloats, hn::And(words, hn::Set(kWords, (1 << kBits) - 1)));
}

/// `offsets` are the zeros, or else −middle·scale, which is exact since the middle code is a power of two.
template <bool kHasZeros>
HWY_INLINE Vec weightsOf(Vec codes, Vec scales, Vec offsets) {
  return kHasZeros ? hn::Mul(hn::Sub(codes, offsets), scales) : hn::MulAdd(codes, scales, offsets);
}

/// Calls `body(step, vector, weights)` for those depth steps in order.
template <int kBits, int kVectors, bool kHasZeros, class Body>
HWY_INLINE void decodeAs(const Codes& codes, const float* panel, Range steps, const Body& body) {
  constexpr int64_t kWidth = kVectors * kLanes, kPerWord = 32 / kBits;
  const Vec middle = splat(-static_cast<float>(1 << (codes.bits - 1)));
  const int64_t length = codes.block, blockFloats = codes.blockRows() * kWidth;
  const float* block = panel + steps.begin / length * blockFloats;
  for (int64_t first = steps.begin / length * length; first < steps.end; first += length, block += blockFloats) {
    Vec scales[kVectors], offsets[kVectors];
    WILLOW_UNROLL for (int v = 0; v < kVectors; ++v) {
      __builtin_prefetch(block + v * kLanes + kPrefetchFloats);
      scales[v] = load(block + v * kLanes);
      offsets[v] = kHasZeros ? load(block + kWidth + v * kLanes) : hn::Mul(middle, scales[v]);
    }
    const auto takeLowest = [&](int64_t step, Words* words) WILLOW_INLINE_LAMBDA {
      WILLOW_UNROLL for (int v = 0; v < kVectors; ++v) {
        body(step, v, weightsOf<kHasZeros>(lowestCodes<kBits>(words[v]), scales[v], offsets[v]));
        words[v] = hn::ShiftRight<kBits>(words[v]);
      }
    };
    int64_t step = std::max(first, steps.begin);
    const float* row = block + (codes.leadingRows() + (step - first) / kPerWord) * kWidth;
    for (const int64_t end = std::min(first + length, steps.end); step < end; row += kWidth) {
      Words words[kVectors];
      WILLOW_UNROLL for (int v = 0; v < kVectors; ++v) {
        __builtin_prefetch(row + v * kLanes + kPrefetchFloats);
        words[v] = hn::BitCast(kWords, load(row + v * kLanes));
      }
      const int64_t count = std::min(end - step, kPerWord);
      if (HWY_LIKELY(count == kPerWord)) {
        WILLOW_UNROLL for (int i = 0; i < kPerWord; ++i) takeLowest(step + i, words);
      } else {
        for (int i = 0; i < count; ++i) takeLowest(step + i, words);
      }
      step += count;
    }
  }
}

template <int kBits, int kVectors, class Body>
HWY_INLINE void decode(const Codes& codes, const float* panel, Range steps, const Body& body) {
  codes.hasZeros ? decodeAs<kBits, kVectors, true>(codes, panel, steps, body)
                 : decodeAs<kBits, kVectors, false>(codes, panel, steps, body);
}

template <int kBits, int kVectors>
void sweepOneRow(const Packing& packing, const Sweep& sweep) {
  Tile<1, kVectors> tile(sweep, 0);
  tile.loadStart();
  decode<kBits, kVectors>(*packing.codes(), sweep.panel, {0, packing.depth()},
                          [&, row = sweep.left.data](int64_t step, int v, Vec weights) WILLOW_INLINE_LAMBDA {
                            tile.sums[0][v] = hn::MulAdd(splat(row[step]), weights, tile.sums[0][v]);
                          });
  tile.finish();
}

template <int kBits, int kVectors>
void expand(Codes codes, const float* panel, Range steps, float* plain) {
  decode<kBits, kVectors>(codes, panel, steps, [=](int64_t step, int v, Vec weights) WILLOW_INLINE_LAMBDA {
    store(weights, plain + ((step - steps.begin) * kVectors + v) * kLanes);
  });
}

}  // namespace

void sweepOneRowOf(const Packing& packing, const Sweep& sweep) {
  withVectors(sweep.columns, [&]<int kVectors>() HWY_ATTR {
    (packing.codes()->bits == 8 ? sweepOneRow<8, kVectors> : sweepOneRow<4, kVectors>)(packing, sweep);
  });
}

void expandCodes(const Codes& codes, const float* panel, int64_t width, Range steps, float* plain) {
  withVectors(width, [&]<int kVectors>() HWY_ATTR {
    (codes.bits == 8 ? expand<8, kVectors> : expand<4, kVectors>)(codes, panel, steps, plain);
  });
}

}  // namespace willow::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace willow::kernels {

void sweepCodes(const Packing& packing, const Sweep& sweep) {
  WILLOW_DISPATCH(packing.isa(), sweepOneRowOf)(packing, sweep);
}

void expandCodes(const Packing& packing, const float* panel, int64_t width, Range steps, float* plain) {
  WILLOW_DISPATCH(packing.isa(), expandCodes)(*packing.codes(), panel, width, steps, plain);
}

}  // namespace willow::kernels
#endif
