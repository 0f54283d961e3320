#include "willow/kernels/reduce.hpp"

#include <cmath>
#include <limits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "willow/kernels/reduce.cpp"
#include <hwy/foreach_target.h>

#include "willow/kernels/vector_math-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace willow::kernels::HWY_NAMESPACE {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();

/// Finishing a short row takes long enough for the processor's own prefetching to fall behind.
constexpr int64_t kAheadFloats = 1024;

/// Each pass of a softmax or a norm runs over this many rows, since the end of one row's pass has a long latency.
constexpr int64_t kBatchRows = 8;

template <auto combine, float kIdentity>
struct Folder {
  /// Longer sequences are halved, so that rounding error grows with the logarithm of the length.
  static constexpr int64_t kLeafTerms = 256;

  static HWY_INLINE Vec identity() { return splat(kIdentity); }
  static HWY_INLINE Vec combined(Vec a, Vec b) { return combine(a, b); }

  /// Folds `term(begin)` … `term(end − 1)`, in four chains to hide the latency.
  template <class Term>
  static HWY_INLINE Vec over(int64_t begin, int64_t end, const Term& term) {
    if (HWY_UNLIKELY(end - begin > kLeafTerms)) return halves(begin, end, term);
    Vec a = identity(), b = a, c = a, d = a;
    for (; begin + 4 <= end; begin += 4) {
      a = combine(a, term(begin));
      b = combine(b, term(begin + 1));
      c = combine(c, term(begin + 2));
      d = combine(d, term(begin + 3));
    }
    for (; begin < end; ++begin) a = combine(a, term(begin));
    return combine(combine(a, b), combine(c, d));
  }

  template <class Term>
  static HWY_NOINLINE Vec halves(int64_t begin, int64_t end, Term term) {
    const int64_t middle = (begin + end) / 2;
    return combine(over(begin, middle, term), over(middle, end, term));
  }

  /// Folds `term(i, lanes)` along a row, and leaves the result in every lane.
  template <class Term>
  static HWY_INLINE Vec along(int64_t count, const Term& term) {
    Vec result =
        over(0, count / kLanes, [term](int64_t i) WILLOW_INLINE_LAMBDA { return term(i * kLanes, AllLanes()); });
    if (const int64_t rest = count % kLanes; rest > 0) {
      const Vec last = term(count - rest, FirstLanes(rest));
      result = combine(result, hn::IfThenElse(hn::FirstN(kFloats, rest), last, identity()));
    }
    return across(result);
  }

  static HWY_INLINE Vec across(Vec result) {
    const hn::RebindToSigned<Floats> indices;
    WILLOW_UNROLL for (int distance = kLanes / 2; distance > 0; distance /= 2) {
      const auto partners = hn::Xor(hn::Iota(indices, 0), hn::Set(indices, distance));
      result = combine(result, hn::TableLookupLanes(result, hn::IndicesFromVec(kFloats, partners)));
    }
    return result;
  }

  static HWY_INLINE Vec ofRow(const float* row, int64_t count) {
    return along(count, [row](int64_t i, auto lanes) WILLOW_INLINE_LAMBDA { return lanes.load(row + i); });
  }

  static HWY_INLINE Vec ofColumn(const float* top, int64_t stride, int64_t rows, FirstLanes lanes) {
    return over(0, rows, [=](int64_t row) WILLOW_INLINE_LAMBDA { return lanes.load(top + row * stride); });
  }
};

/// Softmax has no need to carry a NaN through its maximum: the NaN reaches the sum anyway.
HWY_INLINE Vec eitherMax(Vec a, Vec b) { return hn::Max(a, b); }

HWY_INLINE Vec eitherMin(Vec a, Vec b) { return hn::Min(a, b); }

using Trough = Folder<eitherMin, kInfinity>;
using Sum = Folder<math::Add, 0.0F>;
using Peak = Folder<eitherMax, -kInfinity>;

template <class Body>
void withFolder(Reduction fold, const Body& body) {
  switch (fold) {
    case Reduction::Mean:
    case Reduction::Sum: return body(Sum());
    case Reduction::Product: return body(Folder<math::Mul, 1.0F>());
    case Reduction::Max: return body(Folder<math::Max, -kInfinity>());
    case Reduction::Min: return body(Folder<math::Min, kInfinity>());
  }
}

/// Looking for NaNs on the side takes half the instructions of carrying them through each step.
template <class F>
void extremesOfRows(Plane matrix, int64_t rows, int64_t columns, float* result, int64_t resultStride) {
  for (int64_t row = 0; row < rows; ++row) {
    const float* x = matrix.floats(row);
    Vec a = F::identity(), b = a;
    math::Mask numbers = hn::FirstN(kFloats, kLanes);
    int64_t i = 0;
    for (; i + 2 * kLanes <= columns; i += 2 * kLanes) {
      __builtin_prefetch(x + i + kAheadFloats);
      __builtin_prefetch(x + i + kAheadFloats + kLanes);
      const Vec u = load(x + i), v = load(x + i + kLanes);
      numbers = hn::And(numbers, hn::And(hn::Eq(u, u), hn::Eq(v, v)));
      a = F::combined(a, u);
      b = F::combined(b, v);
    }
    for (; i < columns; i += kLanes) {
      const Vec u = FirstLanes(columns - i).loadOr(F::identity(), x + i);
      numbers = hn::And(numbers, hn::Eq(u, u));
      a = F::combined(a, u);
    }
    const Vec extreme = F::combined(a, b);
    result[row * resultStride] = hn::AllTrue(kFloats, numbers) ? hn::GetLane(F::across(extreme)) : std::nanf("");
  }
}

HWY_INLINE Vec squared(Vec x) { return hn::Mul(x, x); }

/// Softmax's two steps after the maximum. The first stores what the second reads, and returns a term of the sum.
template <bool kLogarithmic>
struct SoftmaxSteps {
  template <class Lanes>
  static HWY_INLINE Vec exponentiate(Lanes lanes, const float* input, Vec peak, float* output) {
    const Vec shifted = hn::Sub(lanes.load(input), peak), power = math::ExpOfNonPositive(shifted);
    lanes.store(kLogarithmic ? shifted : power, output);
    return power;
  }
  static HWY_INLINE Vec correctionFor(Vec sum) { return kLogarithmic ? math::Log(sum) : hn::Div(splat(1), sum); }
  template <class Lanes>
  static HWY_INLINE void correct(Lanes lanes, Vec correction, float* output) {
    lanes.store(kLogarithmic ? hn::Sub(lanes.load(output), correction) : hn::Mul(lanes.load(output), correction),
                output);
  }
};

template <class Steps>
void softmaxAlongRows(const Plane& input, const Plane& output, int64_t rows, int64_t columns) {
  for (int64_t first = 0; first < rows; first += kBatchRows) {
    const int64_t count = std::min(kBatchRows, rows - first);
    Vec found[kBatchRows];
    for (int64_t r = 0; r < count; ++r) found[r] = Peak::ofRow(input.floats(first + r), columns);
    for (int64_t r = 0; r < count; ++r) {
      found[r] = Steps::correctionFor(Sum::along(
          columns, [x = input.floats(first + r), y = output.floats(first + r), peak = found[r]](int64_t i, auto lanes)
                       WILLOW_INLINE_LAMBDA { return Steps::exponentiate(lanes, x + i, peak, y + i); }));
    }
    for (int64_t r = 0; r < count; ++r) {
      float* y = output.floats(first + r);
      forEachVector(columns,
                    [&](int64_t i, auto lanes) WILLOW_INLINE_LAMBDA { Steps::correct(lanes, found[r], y + i); });
    }
  }
}

template <class Steps>
void softmaxAlongColumns(Plane input, Plane output, int64_t rows, int64_t columns) {
  for (int64_t column = 0; column < columns; column += kLanes) {
    const FirstLanes lanes(columns - column);
    const Vec peak = Peak::ofColumn(input.floats() + column, input.rowStride, rows, lanes);
    const Vec correction = Steps::correctionFor(Sum::over(0, rows, [=](int64_t row) WILLOW_INLINE_LAMBDA {
      return Steps::exponentiate(lanes, input.floats(row) + column, peak, output.floats(row) + column);
    }));
    for (int64_t row = 0; row < rows; ++row) Steps::correct(lanes, correction, output.floats(row) + column);
  }
}

}  // namespace

void foldRows(Reduction fold, const Plane& matrix, int64_t rows, int64_t columns, float divisor, float* result,
              int64_t resultStride) {
  if (fold == Reduction::Max) return extremesOfRows<Peak>(matrix, rows, columns, result, resultStride);
  if (fold == Reduction::Min) return extremesOfRows<Trough>(matrix, rows, columns, result, resultStride);
  withFolder(fold, [&]<class F>(F) HWY_ATTR {
    const Plane own = matrix;
    for (int64_t row = 0; row < rows; ++row) {
      const float folded = hn::GetLane(F::ofRow(own.floats(row), columns));
      result[row * resultStride] = divisor == 1 ? folded : folded / divisor;
    }
  });
}

std::array<float, 2> extremesOf(const float* x, int64_t count) {
  Vec least = Trough::identity(), most = Peak::identity();
  math::Mask numbers = hn::FirstN(kFloats, kLanes);
  forEachVector(count, [&](int64_t i, auto lanes) WILLOW_INLINE_LAMBDA {
    const Vec value = lanes.loadOr(splat(*x), x + i);
    numbers = hn::And(numbers, hn::Eq(value, value));
    least = eitherMin(least, value);
    most = eitherMax(most, value);
  });
  if (!hn::AllTrue(kFloats, numbers)) return {std::nanf(""), std::nanf("")};
  return {hn::GetLane(Trough::across(least)), hn::GetLane(Peak::across(most))};
}

void foldColumns(Reduction fold, const Plane& matrix, int64_t rows, int64_t columns, float divisor, float* result) {
  withFolder(fold, [&]<class F>(F) HWY_ATTR {
    for (int64_t column = 0; column < columns; column += kLanes) {
      const FirstLanes lanes(columns - column);
      lanes.store(hn::Div(F::ofColumn(matrix.floats() + column, matrix.rowStride, rows, lanes), splat(divisor)),
                  result + column);
    }
  });
}

void columnMoments(Plane matrix, int64_t rows, int64_t columns, float* means, float* squares) {
  for (int64_t column = 0; column < columns; column += kLanes) {
    const FirstLanes lanes(columns - column);
    const auto distances = [&](Vec from) WILLOW_INLINE_LAMBDA {
      return [=](int64_t row) WILLOW_INLINE_LAMBDA { return hn::Sub(lanes.load(matrix.floats(row) + column), from); };
    };
    // Measured from the first value, a constant column has an exact mean.
    const Vec first = lanes.load(matrix.floats() + column);
    const Vec mean = hn::Add(first, hn::Div(Sum::over(0, rows, distances(first)), splat(static_cast<float>(rows))));
    const auto distance = distances(mean);
    lanes.store(mean, means + column);
    lanes.store(Sum::over(0, rows, [=](int64_t row) WILLOW_INLINE_LAMBDA { return squared(distance(row)); }),
                squares + column);
  }
}

void softmaxRows(bool logarithmic, const Plane& input, const Plane& output, int64_t rows, int64_t columns) {
  (logarithmic ? softmaxAlongRows<SoftmaxSteps<true>> : softmaxAlongRows<SoftmaxSteps<false>>)(input, output, rows,
                                                                                               columns);
}

void softmaxColumns(bool logarithmic, const Plane& input, const Plane& output, int64_t rows, int64_t columns) {
  (logarithmic ? softmaxAlongColumns<SoftmaxSteps<true>> : softmaxAlongColumns<SoftmaxSteps<false>>)(input, output,
                                                                                                     rows, columns);
}

void normalizeRows(const Plane& input, const float* scale, const float* bias, float epsilon, const Plane& output,
                   int64_t rows, int64_t columns) {
  const Vec share = splat(1.0F / static_cast<float>(columns));
  const auto distances = [&](int64_t row, Vec from) WILLOW_INLINE_LAMBDA {
    return [x = input.floats(row), from](int64_t i, auto lanes)
               WILLOW_INLINE_LAMBDA { return hn::Sub(lanes.load(x + i), from); };
  };
  for (int64_t first = 0; first < rows; first += kBatchRows) {
    const int64_t count = std::min(kBatchRows, rows - first);
    Vec means[kBatchRows], factors[kBatchRows];
    for (int64_t r = 0; r < count; ++r) {
      const Vec start = splat(*input.floats(first + r));
      means[r] = hn::MulAdd(Sum::along(columns, distances(first + r, start)), share, start);
    }
    for (int64_t r = 0; r < count; ++r) {
      const Vec squares = Sum::along(columns, [distance = distances(first + r, means[r])](int64_t i, auto lanes)
                                                  WILLOW_INLINE_LAMBDA { return squared(distance(i, lanes)); });
      factors[r] = hn::Div(splat(1), hn::Sqrt(hn::MulAdd(squares, share, splat(epsilon))));
    }
    for (int64_t r = 0; r < count; ++r) {
      forEachVector(columns, [=, distance = distances(first + r, means[r]), factor = factors[r],
                              y = output.floats(first + r)](int64_t i, auto lanes) WILLOW_INLINE_LAMBDA {
        lanes.store(hn::MulAdd(hn::Mul(distance(i, lanes), factor), lanes.load(scale + i), lanes.load(bias + i)),
                    y + i);
      });
    }
  }
}

}  // namespace willow::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace willow::kernels {

void foldRows(Isa isa, Reduction fold, const Plane& matrix, int64_t rows, int64_t columns, float divisor, float* result,
              int64_t resultStride) {
  WILLOW_DISPATCH(isa, foldRows)(fold, matrix, rows, columns, divisor, result, resultStride);
}

std::array<float, 2> extremesOf(Isa isa, const float* values, int64_t count) {
  return WILLOW_DISPATCH(isa, extremesOf)(values, count);
}

void foldColumns(Isa isa, Reduction fold, const Plane& matrix, int64_t rows, int64_t columns, float divisor,
                 float* result) {
  WILLOW_DISPATCH(isa, foldColumns)(fold, matrix, rows, columns, divisor, result);
}

void columnMoments(Isa isa, const Plane& matrix, int64_t rows, int64_t columns, float* means, float* squares) {
  WILLOW_DISPATCH(isa, columnMoments)(matrix, rows, columns, means, squares);
}

void softmaxRows(Isa isa, bool logarithmic, const Plane& input, const Plane& output, int64_t rows, int64_t columns) {
  WILLOW_DISPATCH(isa, softmaxRows)(logarithmic, input, output, rows, columns);
}

void softmaxColumns(Isa isa, bool logarithmic, const Plane& input, const Plane& output, int64_t rows, int64_t columns) {
  WILLOW_DISPATCH(isa, softmaxColumns)(logarithmic, input, output, rows, columns);
}

void normalizeRows(Isa isa, const Plane& input, const float* scale, const float* bias, float epsilon,
                   const Plane& output, int64_t rows, int64_t columns) {
  WILLOW_DISPATCH(isa, normalizeRows)(input, scale, bias, epsilon, output, rows, columns);
}

}  // namespace willow::kernels
#endif
