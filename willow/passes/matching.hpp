// Questions that patterns ask about values. None adds a guard, so "no" may mean "not provably".
#pragma once

#include <array>
#include <optional>
#include <utility>
#include <vector>

#include "willow/ir/editor.hpp"

namespace willow::passes {

/// Equal in form, or by a guard that is already there.
bool sameSize(const ir::Symbols& symbols, const ir::Dim& a, const ir::Dim& b);
bool sameShape(const ir::Symbols& symbols, const ir::Dims& a, const ir::Dims& b);
/// Whether `shape` broadcasts to `target` without widening it.
bool fitsInto(const ir::Symbols& symbols, const ir::Dims& shape, const ir::Dims& target);
/// With leading ones up to that rank, as broadcasting sees it.
ir::Dims withRank(ir::Dims shape, int rank);
/// Whether transposing a tensor of that shape leaves its elements in their order.
bool keepsOrder(const ir::Dims& shape, const ir::Ints& permutation);

/// The producer, if it is that op and would go with the one node that reads the value. Otherwise null.
ir::Node* soleProducer(const ir::Value* value, const ir::Op& op);
/// The value that a run of Reshapes starts from.
ir::Value* beforeReshapes(ir::Value* value);
/// The operands of a binary node in both orders, for matching a commutative op.
std::array<std::pair<ir::Value*, ir::Value*>, 2> bothOrders(const ir::Node& node);

inline bool isConstant(const ir::Value* value) { return value->producer(ir::op::Constant) != nullptr; }
/// The elements of a constant, unless it is so large that it may be a weight.
std::optional<std::vector<double>> smallConstant(const ir::Value* value);
/// Whether it holds integers that a float32 provably holds too.
bool holdsSmallIntegers(const ir::Value* value);
/// Whether `actual` is what a model of that element type would hold for the mathematical constant `ideal`.
bool approximates(double actual, double ideal, DataType type);

/// `factor` times `value`.
struct Scaled {
  ir::Value* value;
  double factor = 1;
};

/// Takes off a few multiplications and divisions of floats by finite scalar constants, stopping at a value that is
/// read more than once.
Scaled withoutScale(ir::Value* value);

/// Whether `statistic`, which comes from `reduce`, broadcasts against the reduced tensor as the result of `reduce`
/// does. Exporters drop the reduced axes and put them back, and may put them back elsewhere.
bool linesUpWith(const ir::Value* statistic, const ir::Node& reduce);

/// A node like `node`, on other inputs.
ir::Value* withInputs(ir::Editor& editor, const ir::Node& node, std::vector<ir::Value*> inputs);

}  // namespace willow::passes
