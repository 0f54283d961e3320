// Making up, reading and summarising the elements of a tensor, whatever their type.
#pragma once

#include <random>
#include <string>

#include "willow/tensor.hpp"

namespace willow::cli {

/// Floating-point elements are uniform from `low` to `high`. Integers are 0 or 1, which are valid as indices, token
/// numbers and masks. A generator's state gives the same elements on every machine.
Tensor randomTensor(DataType type, const Shape& shape, std::mt19937_64& generator, double low = 0, double high = 1);

/// The first few elements and, if there are more, the range and mean of them all. Each line starts with `indent`.
std::string summarize(const Tensor& tensor, std::string_view indent);

}  // namespace willow::cli
