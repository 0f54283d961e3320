// NumPy's .npy format: a header that is a Python dictionary literal, and then the elements.
#pragma once

#include <string>
#include <string_view>

#include "willow/tensor.hpp"

namespace willow {

/// Reads versions 1 to 3, in either axis order and either byte order. The result has elements of its own.
Tensor parseNpy(std::string_view bytes);

/// What comes before the tensor's elements in a file. Throws on an element type that NumPy lacks.
std::string npyHeader(const Tensor& tensor);

}  // namespace willow
