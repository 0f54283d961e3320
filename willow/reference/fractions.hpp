// Sizes that a model divides or scales in floating point, and then rounds, as integer arithmetic on dimensions.
#pragma once

#include <optional>

#include "willow/datatype.hpp"
#include "willow/ir/symbols.hpp"

namespace willow::reference {

enum class Direction { Down, Up };

/// `size / divisor`, computed in a float type that holds both exactly. Absent if either is negative, or the divisor 0.
std::optional<ir::Dim> roundedQuotient(ir::Symbols& symbols, const ir::Dim& size, const ir::Dim& divisor,
                                       Direction direction);

/// `size · factor`, computed in float32 or float64. Absent unless the factor stands for a simple fraction so closely
/// that the rounded product is that of the fraction, for all sizes within the guards that this adds.
std::optional<ir::Dim> roundedProduct(ir::Symbols& symbols, const ir::Dim& size, double factor, DataType type,
                                      Direction direction);

}  // namespace willow::reference
