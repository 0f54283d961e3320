// How a pattern changes a graph, and the driver that applies patterns until none fits.
#pragma once

#include <functional>
#include <span>

#include "willow/ir/editor.hpp"

namespace willow::passes {

/// An editor that adds nodes just before the node being matched, with that node's origin.
class Rewriter : public ir::Editor {
 public:
  Rewriter(ir::Graph& graph, ir::Node& root) : Editor(graph, root.origin, &root), root_(root) {}

  /// Makes the users of the matched node read `values` instead, and erases that node and those that only it kept
  /// alive. Their origins pass to the producer of the first value. Returns true, so that a pattern can end on it.
  bool replace(std::span<ir::Value* const> values);
  bool replace(ir::Value* value) { return replace({&value, 1}); }

 private:
  ir::Node& root_;
};

/// Either returns false having added nothing, or ends in `Rewriter::replace`.
using Pattern = std::function<bool(Rewriter& rewriter, ir::Node& node)>;

/// Tries the patterns on every node, new ones too, until none applies. Returns whether any did. It does not enter
/// subgraphs.
bool applyPatterns(ir::Graph& graph, std::initializer_list<Pattern> patterns);

}  // namespace willow::passes
