// Kernels that look along a whole row or column of a matrix: reductions, softmax and the norms.
// Matrices have unit column stride, and hold floats unless another type is named.
#pragma once

#include <array>

#include "willow/kernels/isa.hpp"
#include "willow/kernels/plane.hpp"
#include "willow/support/reduction.hpp"

namespace willow::kernels {

// With nothing to fold, each reduction gives its identity. A mean is taken as a sum: its divisor is the caller's.

/// result[r·resultStride] = the fold of row r, divided by `divisor`.
void foldRows(Isa isa, Reduction fold, const Plane& matrix, int64_t rows, int64_t columns, float divisor, float* result,
              int64_t resultStride);
/// result[c] = the fold of column c, divided by `divisor`. Rounding error grows with `rows`, so fold long columns in
/// stages.
void foldColumns(Isa isa, Reduction fold, const Plane& matrix, int64_t rows, int64_t columns, float divisor,
                 float* result);

/// The Min and the Max, in one pass.
std::array<float, 2> extremesOf(Isa isa, const float* values, int64_t count);

/// `foldRows` and `foldColumns` for float64, int32 and int64, whose sums wrap. There is no Product, and only float64
/// has a Mean. `result` has a row for each row of the matrix, or else is one row.
void foldWide(Isa isa, Reduction fold, bool alongRows, const Plane& matrix, int64_t rows, int64_t columns,
              double divisor, const Plane& result);

/// Row r of `positions`, which holds int64, gets where the Max or the Min of row r first occurs, or last. NaN counts as
/// both.
void findInRows(Isa isa, Reduction extreme, bool last, const Plane& matrix, int64_t rows, int64_t columns,
                const Plane& positions);
/// The same down each column, of fewer than 2³¹ rows.
void findInColumns(Isa isa, Reduction extreme, bool last, const Plane& matrix, int64_t rows, int64_t columns,
                   const Plane& positions);

/// Each column's mean, and its sum of squared distances from that mean.
void columnMoments(Isa isa, const Plane& matrix, int64_t rows, int64_t columns, float* means, float* squares);

/// In these, the output may be the input.
void softmaxRows(Isa isa, bool logarithmic, const Plane& input, const Plane& output, int64_t rows, int64_t columns);
void softmaxColumns(Isa isa, bool logarithmic, const Plane& input, const Plane& output, int64_t rows, int64_t columns);
/// `scale` and `bias` have a value for each column.
void normalizeRows(Isa isa, const Plane& input, const float* scale, const float* bias, float epsilon,
                   const Plane& output, int64_t rows, int64_t columns);

}  // namespace willow::kernels
