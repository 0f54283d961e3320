// Results by the textbook, in double, from code that shares nothing with the library.
#pragma once

#include <vector>

#include "willow/tensor.hpp"

namespace willow::test {

/// NCHW, with stride 1 and the same padding all round.
std::vector<double> convolve(const Tensor& x, const Tensor& weights, const Tensor& bias, int64_t padding);

/// max|got − expected| / max|expected| over the finite expected values. Infinite where the two differ in any other.
double relativeError(const Tensor& got, const std::vector<double>& expected);

/// The element of `tensor` that broadcasting pairs with element `index` of a tensor of that shape.
float broadcastElement(const Tensor& tensor, const Shape& shape, int64_t index);

}  // namespace willow::test
