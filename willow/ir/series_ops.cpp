#include "willow/ir/series_ops.hpp"

#include "willow/ir/shape_rules.hpp"
#include "willow/support/fail.hpp"

namespace willow::ir {
namespace {

/// The operand's shape, with `count` along the series.
Dims withLength(const Operands& in, const Dim& count) {
  if (in[0].rank() != 3) fail("it takes three axes, but {}", in.describe(0));
  return {in[0].dim(0), count, in[0].dim(2)};
}

std::vector<Type> argExtreme(const Operands& in) {
  const Dims shape = withLength(in, 1);
  if (!in.symbols.lessOrEqual(1, in[0].dim(1))) fail("a series without elements has no extreme");
  return {{DataType::INT64, shape}};
}

std::vector<Type> topIndices(const Operands& in) {
  const Dim& count = in.attributes[key::shape].at(1);
  const Dims shape = withLength(in, count);
  if (!in.symbols.lessOrEqual(0, count) || !in.symbols.lessOrEqual(count, in[0].dim(1))) {
    fail("k must be from 0 to {}, but is {}", in[0].dim(1).example(), count.example());
  }
  return {{DataType::INT64, shape}};
}

std::vector<Type> cumulate(const Operands& in) { return {{in[0].element, withLength(in, in[0].dim(1))}}; }

std::vector<Type> fourier(const Operands& in) {
  const Dims& shape = in.attributes[key::shape];
  const Dim& period = in.attributes[key::period].at(0);
  if (in[0].rank() != 4 || shape.size() != 4) fail("it takes and gives four axes, but {}", in.describe(0));
  for (const Dim& parts : {in[0].dim(3), shape[3]}) {
    const int64_t count = in.symbols.specialize(parts);
    if (count != 1 && count != 2) fail("the last axis must have 1 element or 2, but has {}", count);
  }
  if (!in.symbols.lessOrEqual(1, period)) fail("the transform's length cannot be {}", period.example());
  if (!in.symbols.lessOrEqual(shape[1], period)) fail("the transform has only {} terms", period.example());
  if (in.size() > 1 && (in[1].rank() != 1 || !in.symbols.equal(in[1].dim(0), in[0].dim(1))))
    fail("frames have {} elements, but {}", in[0].dim(1).example(), in.describe(1));
  return {{sameFloatType(in), {in[0].dim(0), shape[1], in[0].dim(2), shape[3]}}};
}

std::vector<Type> determinant(const Operands& in) {
  requireRankAtLeast(in, 0, 2);
  if (!in.symbols.equal(in[0].dim(-1), in[0].dim(-2))) fail("it takes square matrices, but {}", in.describe(0));
  return {{sameFloatType(in), {in[0].shape.begin(), in[0].shape.end() - 2}}};
}

}  // namespace

const Op op::ArgExtreme{"ArgExtreme", OpKind::Other, 1, 1, {"largest", "fromEnd"}, argExtreme};
const Op op::TopIndices{"TopIndices", OpKind::Other, 1, 1, {"largest", "shape"}, topIndices};
const Op op::Cumulate{"Cumulate", OpKind::Other, 1, 1, {"reduction", "exclusive", "fromEnd"}, cumulate};
const Op op::Fourier{"Fourier", OpKind::Other, 1, 2, {"period", "inverse", "shape"}, fourier};
const Op op::Determinant{"Determinant", OpKind::Other, 1, 1, {}, determinant};

std::vector<const Op*> seriesOps() {
  return {&op::ArgExtreme, &op::TopIndices, &op::Cumulate, &op::Fourier, &op::Determinant};
}

}  // namespace willow::ir
