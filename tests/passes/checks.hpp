// Checks on what passes make of a graph in text form: its structure, and its results on the reference evaluator.
#pragma once

#include <string>

#include "willow/passes/passes.hpp"

namespace willow::test {

/// Imports "(inputs) => (outputs) {nodes}" in ONNX's text form at opset 17, with two shorthands. An input whose name
/// starts with a capital is a constant of random numbers in [−1, 1]. `#0.5`, `#3` and `#[2,3]` are constants, of
/// float32 if they hold a point or "inf", and otherwise of int64.
ir::Graph graphOf(const std::string& text);

/// The ops in order, without the constants: "Conv Relu".
std::string opsOf(const ir::Graph& graph);

/// Regrouped sums and products of a few dozen floats near 1 differ by a few dozen roundings.
inline constexpr double kRegroupingTolerance = 32 * 0x1p-23;

struct Comparison {
  /// Of the difference, relative to the larger of 1 and the expected value if `relative`.
  double tolerance = kRegroupingTolerance;
  bool relative = true;
  /// The range of floats that are fed. Integers are from −2 to 6.
  double lowest = -2, highest = 2;
  /// Whether NaN, infinities and zeros of both signs are fed too, and zeros must keep their signs.
  bool specialValues = false;
};

inline constexpr Comparison kExactly{.tolerance = 0, .specialValues = true};

/// Optimises `graph`, which starts out like `original`, and checks that no pass has work left, that there are no more
/// guards, and that the results are the same. Open sizes are tried at their examples and at others.
void checkOptimizing(const ir::Graph& original, ir::Graph& graph, const Comparison& comparison = {});

/// The same for a graph in text form, which must then have exactly `ops`.
ir::Graph checkBecomes(const std::string& ops, const std::string& text, const Comparison& comparison = {});

/// Checks that `pass` finds nothing to do once the passes before it are done, and that they keep the results.
void checkIsLeftBy(bool (*pass)(ir::Graph&), const std::string& text);

}  // namespace willow::test
