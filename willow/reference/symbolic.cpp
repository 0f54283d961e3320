#include "willow/reference/symbolic.hpp"

#include <cmath>
#include <limits>
#include <numeric>

#include "willow/ir/ops.hpp"
#include "willow/ir/scatter_ops.hpp"
#include "willow/reference/contents.hpp"
#include "willow/reference/elements.hpp"
#include "willow/reference/evaluate.hpp"
#include "willow/support/visit_type.hpp"

namespace willow::reference {
namespace {

namespace key = ir::key;
namespace op = ir::op;
using ir::Dim;
using ir::Dims;

/// Thrown where no rule applies, or a question has no answer.
struct Unknown : std::exception {};

/// The whole numbers that a type holds without gaps.
std::pair<int64_t, int64_t> rangeOf(DataType type) {
  return visitType(type, []<class T>(T) -> std::pair<int64_t, int64_t> {
    using Limits = std::numeric_limits<T>;
    if constexpr (std::is_integral_v<T>) {
      return {Limits::min(), std::min<uint64_t>(Limits::max(), std::numeric_limits<int64_t>::max())};
    } else {
      return {-(int64_t{1} << Limits::digits), int64_t{1} << Limits::digits};
    }
  });
}

/// The ops, on single dimensions.
class Arithmetic {
 public:
  explicit Arithmetic(ir::Symbols* symbols) : symbols_(symbols) {}

  Dim apply(const ir::Op& op, DataType type, const Dims& x) const {
    if (op == op::Cast) return type == DataType::BOOL ? !equal(x[0], 0) : x[0];
    if (op == op::Floor || op == op::Ceil || op == op::Round) return x[0];
    if (op == op::Neg) return -x[0];
    if (op == op::Abs) return maxOf(x[0], -x[0]);
    if (op == op::Relu) return maxOf(x[0], 0);
    if (op == op::Add) return x[0] + x[1];
    if (op == op::Sub) return x[0] - x[1];
    if (op == op::Mul || op == op::And) return x[0] * x[1];
    if (op == op::Min) return minOf(x[0], x[1]);
    if (op == op::Max || op == op::Or) return maxOf(x[0], x[1]);
    if (op == op::Clip) return minOf(maxOf(x[0], x[1]), x[2]);
    if (op == op::Equal) return equal(x[0], x[1]);
    if (op == op::Less) return !lessOrEqual(x[1], x[0]);
    if (op == op::LessOrEqual) return lessOrEqual(x[0], x[1]);
    if (op == op::Not) return 1 - x[0];
    if (op == op::Xor) return !equal(x[0], x[1]);
    if (op == op::Where) return equal(x[0], 0) ? x[2] : x[1];
    if (isFloat(type)) throw Unknown();
    if (op == op::Div) return truncatedQuotient(x[0], x[1]);
    if (op == op::Fmod) return x[0] - x[1] * truncatedQuotient(x[0], x[1]);
    if (op == op::Mod && !equal(x[1], 0)) return x[0] - x[1] * floorDiv(x[0], x[1]);
    throw Unknown();
  }

  /// Gives up where the type would wrap or round the number. A dimension that overflows int64 is an error of its own.
  Dim within(DataType type, Dim dim) const {
    if (type == DataType::INT64 || type == DataType::BOOL) return dim;
    const auto [lowest, highest] = rangeOf(type);
    if (!lessOrEqual(lowest, dim) || !lessOrEqual(dim, highest)) throw Unknown();
    return dim;
  }

 private:
  bool lessOrEqual(const Dim& a, const Dim& b) const {
    if (a.isConstant() && b.isConstant()) return a.offset() <= b.offset();
    if ((b - a).provablyNonNegative()) return true;
    if ((a - b - 1).provablyNonNegative()) return false;
    if (!symbols_) throw Unknown();
    return symbols_->lessOrEqual(a, b);
  }

  bool equal(const Dim& a, const Dim& b) const {
    if (a == b) return true;
    if (symbols_) return symbols_->equal(a, b);
    if ((a - b - 1).provablyNonNegative() || (b - a - 1).provablyNonNegative()) return false;
    throw Unknown();
  }

  Dim truncatedQuotient(const Dim& a, const Dim& b) const {
    if (equal(b, 0)) throw Unknown();
    return lessOrEqual(0, a) == lessOrEqual(0, b) ? floorDiv(a, b) : -floorDiv(-a, b);
  }

  ir::Symbols* symbols_;
};

/// The positions from `first` on, in the shape of a value. Moving these shows where its elements go.
Tensor positionsOf(const ir::Value& value, int64_t first) {
  Tensor positions(DataType::INT64, ir::examples(value.shape()));
  std::iota(positions.values<int64_t>().begin(), positions.values<int64_t>().end(), first);
  return positions;
}

Dims lookUp(const Dims& table, const View& positions) {
  Dims result;
  forEachElement<int64_t>(positions, [&](int64_t position) { result.push_back(table[position]); });
  return result;
}

Dims move(const ir::Node& node, std::span<const Dims> operands) {
  Dims table;
  std::vector<Tensor> inputs;
  std::vector<View> views;
  for (size_t i = 0; i < operands.size(); ++i) {
    if ((node.is(op::Gather) || node.is(op::GatherAlong)) && i == 1) {
      const auto indices = ir::constants(operands[i]);
      if (!indices) throw Unknown();
      inputs.push_back(Tensor::of(ir::examples(node.input(i)->shape()), *indices));
    } else {
      inputs.push_back(positionsOf(*node.input(i), std::ssize(table)));
      table.insert(table.end(), operands[i].begin(), operands[i].end());
    }
    views.push_back(View::of(inputs.back()));
  }
  const Tensor moved = positionsOf(*node.output(), 0);
  const View output = View::of(moved);
  evaluatorFor(node.op())({node.attributes(), views, {&output, 1}});
  return lookUp(table, output);
}

Dims map(const ir::Node& node, std::span<const Dims> operands, const Arithmetic& arithmetic) {
  const Shape shape = ir::examples(node.output()->shape());
  std::vector<Dims> arguments(elementCount(shape));
  for (size_t i = 0; i < operands.size(); ++i) {
    const Tensor positions = positionsOf(*node.input(i), 0);
    const Dims repeated = lookUp(operands[i], broadcast(View::of(positions), Extents(shape.begin(), shape.end())));
    for (size_t j = 0; j < repeated.size(); ++j) arguments[j].push_back(repeated[j]);
  }
  const DataType type = node.output()->element();
  Dims result;
  for (const Dims& x : arguments) result.push_back(arithmetic.within(type, arithmetic.apply(node.op(), type, x)));
  return result;
}

const ir::Op& combinerOf(ir::Reduction reduction) {
  switch (reduction) {
    case ir::Reduction::Sum: return op::Add;
    case ir::Reduction::Product: return op::Mul;
    case ir::Reduction::Max: return op::Max;
    case ir::Reduction::Min: return op::Min;
    case ir::Reduction::Mean: break;
  }
  throw Unknown();
}

Dims reduce(const ir::Node& node, const Dims& operand, const Arithmetic& arithmetic) {
  const DataType type = node.output()->element();
  const ir::Op& combiner = combinerOf(node[key::reduction]);
  const Tensor positions = positionsOf(*node.input(0), 0);
  Dims result;
  const auto reducePart = [&](const View& part) {
    const Dims terms = lookUp(operand, part);
    Dim total = terms[0];
    for (size_t i = 1; i < terms.size(); ++i)
      total = arithmetic.within(type, arithmetic.apply(combiner, type, {total, terms[i]}));
    result.push_back(total);
  };
  forEachPart(node[key::axes], reducePart, View::of(positions));
  return result;
}

/// Absent if any operand holds a symbol.
std::optional<std::vector<Tensor>> constantOperands(const ir::Node& node, std::span<const Dims> operands) {
  std::vector<Tensor> tensors;
  for (size_t i = 0; i < operands.size(); ++i) {
    const auto values = ir::constants(operands[i]);
    if (!values) return std::nullopt;
    tensors.push_back(toTensor(node.input(i)->element(), ir::examples(node.input(i)->shape()), *values));
  }
  return tensors;
}

std::optional<Dims> applyRule(const ir::Node& node, std::span<const Dims> operands, const Arithmetic& arithmetic) {
  if (node.is(op::Sizes) && !isStatic(node)) {
    Dims values;
    const DataType type = node.output()->element();
    for (const Dim& dim : node[key::values])
      values.push_back(arithmetic.within(type, arithmetic.apply(op::Cast, type, {dim})));
    return values;
  }
  if (!evaluatorFor(node.op()) || !isStatic(node)) return std::nullopt;
  if (const auto tensors = constantOperands(node, operands)) return toDims(evaluate(node, *tensors, {})[0]);
  if (node.op().kind == ir::OpKind::Movement || node.is(op::GatherAlong)) return move(node, operands);
  if (node.op().kind == ir::OpKind::Elementwise) return map(node, operands, arithmetic);
  if (node.is(op::Reduce)) return reduce(node, operands[0], arithmetic);
  return std::nullopt;
}

}  // namespace

bool isFollowed(const ir::Value& value) {
  const DataType type = value.element();
  if (!isComputable(type) || type == DataType::FLOAT16 || type == DataType::BFLOAT16) return false;
  const auto shape = ir::constants(value.shape());
  return shape && elementCount(*shape) <= kMaxContents;
}

std::optional<Dims> toDims(const Tensor& tensor) {
  Dims dims;
  bool exact = true;
  visitWide(tensor.type(), [&]<class Wide>(Wide) {
    forEachElement<Wide>(View::of(tensor), [&](Wide x) {
      if constexpr (std::is_same_v<Wide, double>) {
        // A dimension cannot keep the sign of -0.
        exact = exact && std::abs(x) < 0x1p63 && x == std::trunc(x) && !(x == 0 && std::signbit(x));
      } else {
        exact = exact && std::in_range<int64_t>(x);
      }
      if (exact) dims.emplace_back(static_cast<int64_t>(x));
    });
  });
  return exact ? std::optional(std::move(dims)) : std::nullopt;
}

Tensor toTensor(DataType type, Shape shape, std::span<const int64_t> values) {
  Tensor tensor(type, std::move(shape));
  narrow(values.data(), {type, static_cast<std::byte*>(tensor.data()), 1, tensor.size()});
  return tensor;
}

std::optional<Dims> evaluateSymbolically(const ir::Node& node, std::span<const Dims> operands, ir::Symbols* symbols) {
  try {
    return applyRule(node, operands, Arithmetic(symbols));
  } catch (const Unknown&) {
    return std::nullopt;
  } catch (const Error&) {
    // An overflow, a division by zero or a bad index. The real op wraps or reports it, if it ever runs.
    return std::nullopt;
  }
}

}  // namespace willow::reference
