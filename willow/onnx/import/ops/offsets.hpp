// Index tuples as offsets into flattened axes, which gathering and scattering share.
#pragma once

#include "willow/onnx/import/node_reader.hpp"

namespace willow::importer {

/// Looking indices up among an axis's positions checks them, and counts the negative ones from the end.
inline Value* checkedIndices(NodeReader& node, Value* indices, const Dim& size) {
  return node.add(op::Gather, {node.positions(size, 0, 1), indices}, {key::axis(0)});
}

/// Row-major offsets, taken one axis further. `offsets` is null before the first axis.
inline Value* withAxis(NodeReader& node, Value* offsets, const Dim& size, Value* along) {
  return offsets ? node.add(op::Add, {node.add(op::Mul, {offsets, node.sizes({size}, {})}), along}) : along;
}

/// The same for axes of those sizes, with a coordinate for each along the last axis of `indices`.
inline Value* withAxes(NodeReader& node, Value* offsets, std::span<const Dim> sizes, Value* indices) {
  const int last = indices->rank() - 1;
  for (int64_t i = 0; i < std::ssize(sizes); ++i) {
    Value* coordinates = node.reshape(node.slice(indices, last, i, 1), withoutAxes(indices->shape(), {last}));
    offsets = withAxis(node, offsets, sizes[i], checkedIndices(node, coordinates, sizes[i]));
  }
  return offsets;
}

}  // namespace willow::importer
