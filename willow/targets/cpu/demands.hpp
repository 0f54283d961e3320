// What each kernel asks of the layout of its operands.
#pragma once

#include "willow/targets/cpu/strides.hpp"

namespace willow::cpu {

struct Demand {
  /// The axis that must have unit stride.
  std::optional<int64_t> innermost;
  /// Axes that one stride must step through.
  ir::Ints merged;

  static Demand rowMajor(int rank);

  bool isMetBy(const Operand& view) const;
  /// The order nearest to `preferred` in which a dense tensor meets it.
  AxisOrder order(AxisOrder preferred) const;
};

struct InputDemand : Demand {
  /// The kernel sees the operand broadcast to this shape.
  std::optional<ir::Dims> shape;
  /// Each element is read only to make the result at the same position, so the result may overwrite it.
  bool elementwise = false;
};

struct Demands {
  std::vector<InputDemand> inputs;
  /// For each result.
  Demand output;
  AxisOrder preferredOrder;
};

/// `inputs` are the operands as they lie now, which steers the choices that a kernel leaves open.
Demands demandsOf(const ir::Node& node, std::span<const Operand> inputs);

}  // namespace willow::cpu
