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

/// The integer labels of a classifier, from the attribute of that name.
const Ints& labelsOf(const NodeReader& node, std::string_view name);
/// For each row of scores[N,C], the first label that has the highest.
Value* bestLabels(NodeReader& node, Value* scores, const Ints& labels);
/// Takes the scores[N,1] of the second of two classes to those of both, which add up to `total`.
Value* withComplement(NodeReader& node, Value* scores, double total);

}  // namespace willow::importer::ml
