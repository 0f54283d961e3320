// Summarising the elements of a tensor, whatever their type.
#pragma once

#include <string>

#include "willow/tensor.hpp"

namespace willow::cli {

/// The first few elements and, if there are more, the range and mean of them all. Each line starts with `indent`.
std::string summarize(const Tensor& tensor, std::string_view indent);

}  // namespace willow::cli
