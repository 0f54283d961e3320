// Applying one node to operands whose elements are dimensions.
#pragma once

#include <optional>
#include <span>

#include "willow/ir/graph.hpp"

namespace willow::reference {

/// Whether the value has a constant shape of at most kMaxContents elements, and a type that dimensions can stand for.
/// Floats count, for as long as they are whole and exact, since exporters take sizes through them.
bool isFollowed(const ir::Value& value);

/// Absent unless every element is a whole number that int64_t holds.
std::optional<ir::Dims> toDims(const Tensor& tensor);
Tensor toTensor(DataType type, Shape shape, std::span<const int64_t> values);

/// The elements of the node's one result, which `isFollowed`. `symbols` answers the questions that cannot be proved;
/// where it is null, or no rule applies, the result is absent.
std::optional<ir::Dims> evaluateSymbolically(const ir::Node& node, std::span<const ir::Dims> operands,
                                             ir::Symbols* symbols);

}  // namespace willow::reference
