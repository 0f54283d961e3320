// How each of ONNX's ops becomes core ops. Each family has its table in ops/.
#pragma once

#include <algorithm>
#include <span>

#include "willow/onnx/import/node_reader.hpp"

namespace willow::importer {

/// Serves every version of an op. It returns the outputs that it can make, and a node that asks for more is an error.
class Lowering {
 public:
  constexpr Lowering(std::string_view op, Value* (*lower)(NodeReader&)) : op_(op), toOne_(lower) {}
  constexpr Lowering(std::string_view op, Values (*lower)(NodeReader&)) : op_(op), toMany_(lower) {}

  std::string_view op() const { return op_; }
  Values operator()(NodeReader& node) const { return toOne_ ? Values{toOne_(node)} : toMany_(node); }

 private:
  std::string_view op_;
  Value* (*toOne_)(NodeReader&) = nullptr;
  Values (*toMany_)(NodeReader&) = nullptr;
};

/// The entry of a table that has one for that op.
inline const Lowering& loweringOf(std::span<const Lowering> family, std::string_view op) {
  return *std::ranges::find(family, op, &Lowering::op);
}

/// `product(a, b, others…)`, where a vector on the left is a row and one on the right a column, and that axis is
/// dropped from the result.
Value* matrixProduct(NodeReader& node, Value* a, Value* b, const ir::Op& product = op::MatMul, Values others = {});

std::span<const Lowering> activationLowerings();
std::span<const Lowering> attentionLowerings();
std::span<const Lowering> convTransposeLowerings();
std::span<const Lowering> einsumLowerings();
std::span<const Lowering> elementwiseLowerings();
std::span<const Lowering> encoderLowerings();
std::span<const Lowering> featureLowerings();
std::span<const Lowering> generatorLowerings();
std::span<const Lowering> indexingLowerings();
std::span<const Lowering> layoutLowerings();
std::span<const Lowering> linearModelLowerings();
std::span<const Lowering> matrixLowerings();
std::span<const Lowering> normalizationLowerings();
std::span<const Lowering> quantizationLowerings();
std::span<const Lowering> recurrentLowerings();
std::span<const Lowering> reductionLowerings();
std::span<const Lowering> resizeLowerings();
std::span<const Lowering> imageLowerings();
std::span<const Lowering> randomLowerings();
std::span<const Lowering> seriesLowerings();
std::span<const Lowering> signalLowerings();
std::span<const Lowering> scatterLowerings();
std::span<const Lowering> selectionLowerings();
std::span<const Lowering> sequenceLowerings();
std::span<const Lowering> textLowerings();
std::span<const Lowering> treeLowerings();
std::span<const Lowering> windowLowerings();

}  // namespace willow::importer
