// Core ops on series of numbers. Their operand is x[outer,n,inner], and a series runs along its axis 1.
#pragma once

#include "willow/ir/ops.hpp"

namespace willow::ir {

namespace key {
inline constexpr Key<bool> exclusive{"exclusive"};
inline constexpr Key<bool> fromEnd{"fromEnd"};
inline constexpr Key<bool> inverse{"inverse"};
inline constexpr Key<bool> largest{"largest"};
/// One dimension.
inline constexpr Key<Dims> period{"period"};
}  // namespace key

namespace op {

/// (x) {largest, fromEnd}: int64[outer,1,inner], where the extreme first occurs, or last. NaN counts as the extreme.
extern const Op ArgExtreme;
/// (x) {largest, shape}: int64[outer,k,inner], where the k most extreme elements are, in order. Equal elements keep
/// their order, and NaN is larger than any number.
extern const Op TopIndices;
/// (x) {reduction, exclusive, fromEnd}: the running Sum or Product.
extern const Op Cumulate;
/// (x[outer,n,inner,parts], optional window[n]) {period, inverse, shape}: the first terms of the discrete Fourier
/// transform of x times the window, which is cut or padded with zeros to the period. Real numbers have one part and
/// complex ones two. Where the result is real, x is the first half of a symmetric spectrum.
extern const Op Fourier;
/// (x[…,n,n])
extern const Op Determinant;

}  // namespace op

std::vector<const Op*> seriesOps();

}  // namespace willow::ir
