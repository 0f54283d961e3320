// How each of ONNX's ops becomes core ops. Each family has its table in ops/.
#pragma once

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

std::span<const Lowering> activationLowerings();
std::span<const Lowering> elementwiseLowerings();
std::span<const Lowering> generatorLowerings();
std::span<const Lowering> indexingLowerings();
std::span<const Lowering> layoutLowerings();
std::span<const Lowering> matrixLowerings();
std::span<const Lowering> normalizationLowerings();
std::span<const Lowering> reductionLowerings();
std::span<const Lowering> resizeLowerings();
std::span<const Lowering> windowLowerings();

}  // namespace willow::importer
