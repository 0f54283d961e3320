// What the models of ai.onnx.ml share: their rows of features, their attributes, and the way from scores to results.
#pragma once

#include "willow/onnx/import/node_reader.hpp"

namespace willow::importer::ml {

/// In the order of TreeEnsemble's numbers for them.
enum class Transform : uint8_t { None, Softmax, Logistic, SoftmaxZero, Probit };

/// The attribute `post_transform`, where that is a string.
Transform transformOf(const NodeReader& node);
/// Takes scores[N,C].
Value* transformed(NodeReader& node, Value* scores, Transform transform);

/// The first input as [N,F]. A list is one row.
Value* rowsOf(NodeReader& node, DataType type);
/// The floats of that name, or the tensor of that name and "_as_tensor". Empty if there is none.
ir::Floats numbersOf(NodeReader& node, std::string_view name);
/// A constant with one axis.
Value* listOf(NodeReader& node, const ir::Floats& numbers, DataType type);
/// The same, of the integers of that attribute.
Value* integerList(NodeReader& node, std::string_view name);
/// The scores plus the numbers, which must broadcast to them unless there are none.
Value* withOffsets(NodeReader& node, Value* scores, const ir::Floats& offsets);

/// The integers or strings that name a classifier's classes.
struct Labels {
  Value* list;
  /// Whether they are 0, 1, 2, …
  bool arePositions;

  size_t size() const { return list->shape()[0].example(); }
};

/// From `classlabels_strings`, or else from the integers of that name.
Labels labelsOf(NodeReader& node, std::string_view name);
/// For each row of scores[N,C], the first label that has the highest.
Value* bestLabels(NodeReader& node, Value* scores, const Labels& labels);
/// Takes the scores[N,1] of the second of two classes to those of both, which add up to `total`.
Value* withComplement(NodeReader& node, Value* scores, double total);

}  // namespace willow::importer::ml
