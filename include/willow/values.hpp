// Sequences, optionals and maps as the inputs and outputs of a run.
//
// A run takes and gives tensors, so a container `c` goes as its parts:
//
//   c[0], c[1], …        the items of a sequence, in order
//   c[1...]              in the place of one of those, any number of items, stacked along a first axis
//   c[]                  uint8[0], for a sequence with no items
//   c[keys], c[values]   two lists, for a map
//
// An optional that holds something goes as that thing, and an empty one has no parts. These two functions convert:
//
//   const NamedValues results = fromParts(engine.outputs(), engine.run(toParts({{"c", Sequence{a, b}}})));
#pragma once

#include <map>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "willow/engine.hpp"

namespace willow {

using Sequence = std::vector<Tensor>;

struct Map {
  /// A list of int64s or strings.
  Tensor keys;
  /// A list as long. For the sequence of maps that a ZipMap gives, a matrix with a row for each.
  Tensor values;
};

/// `std::monostate` is an empty optional.
using AnyValue = std::variant<std::monostate, Tensor, Sequence, Map>;
using NamedValues = std::map<std::string, AnyValue>;

/// A feed. Items of one type and shape are copied into a stack, so that one executable can serve any number of them.
NamedTensors toParts(const NamedValues& inputs);

/// One value for each of `outputs`, from the results of a run. They share the results' elements.
NamedValues fromParts(std::span<const TensorSpec> outputs, const NamedTensors& results);

}  // namespace willow
