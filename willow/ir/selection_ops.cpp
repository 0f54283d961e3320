#include "willow/ir/selection_ops.hpp"

#include "willow/ir/shape_rules.hpp"
#include "willow/support/fail.hpp"

namespace willow::ir {
namespace {

std::vector<Type> truePositions(const Operands& in) {
  if (in[0].element != DataType::BOOL || in[0].rank() != 1) fail("it takes a vector of bools, but {}", in.describe(0));
  return {{DataType::INT64, {in[0].dim(0) + 1}}};
}

std::vector<Type> suppress(const Operands& in) {
  const Type &boxes = in[0], &scores = in[1];
  if (sameElementType(in) != DataType::FLOAT || boxes.rank() != 3 || scores.rank() != 3 ||
      !in.symbols.equal(boxes.dim(2), 4) || !in.symbols.equal(boxes.dim(0), scores.dim(0)) ||
      !in.symbols.equal(boxes.dim(1), scores.dim(2))) {
    fail("it takes float32 boxes [B,N,4] and scores [B,C,N], but {} and {}", in.describe(0), in.describe(1));
  }
  if (in[2].rank() + in[3].rank() != 0) fail("its thresholds must be scalars");
  requireNonNegative(in, in.attributes[key::most], "the number of boxes to keep");
  return {{DataType::INT64, {scores.dim(0) * scores.dim(1) * in.attributes[key::most].at(0) + 1, 3}}};
}

std::vector<Type> sortRows(const Operands& in) {
  if (in[0].rank() != 2) fail("it takes a matrix, but {}", in.describe(0));
  return {{DataType::INT64, {in[0].dim(0)}}};
}

}  // namespace

const Op op::TruePositions{"TruePositions", OpKind::Other, 1, 1, {}, truePositions};
const Op op::Suppress{"Suppress", OpKind::Other, 4, 4, {"centred", "most"}, suppress};
const Op op::SortRows{"SortRows", OpKind::Other, 1, 1, {}, sortRows};

std::vector<const Op*> selectionOps() { return {&op::TruePositions, &op::Suppress, &op::SortRows}; }

}  // namespace willow::ir
