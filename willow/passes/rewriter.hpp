// How a pattern changes a graph, and the driver that applies patterns until none fits.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "willow/ir/editor.hpp"

namespace willow::passes {

/// An editor that adds nodes just before the node being matched, with that node's origin.
class Rewriter : public ir::Editor {
 public:
  /// Is told of each node just before it is erased.
  using Listener = std::function<void(const ir::Node& node)>;

  Rewriter(ir::Graph& graph, ir::Node& root, Listener onErase = nullptr)
      : Editor(graph, root.origin, &root), root_(root), onErase_(std::move(onErase)) {}

  /// Makes the users of the matched node read `values` instead, and erases that node and those that only it kept
  /// alive. Their origins pass to the producer of the first value. Returns true, so that a pattern can end on it.
  bool replace(std::span<ir::Value* const> values);
  bool replace(ir::Value* value) { return replace({&value, 1}); }

 private:
  /// Returns the origins of the erased nodes other than constants, users before their producers.
  std::vector<ir::Origin> eraseRoot(std::span<ir::Value* const> kept);

  ir::Node& root_;
  Listener onErase_;
};

/// Either returns false having added nothing, or ends in `Rewriter::replace`.
using Pattern = std::function<bool(Rewriter& rewriter, ir::Node& node)>;

/// Tries the patterns on every node, new ones too, until none applies. Returns whether any did. It does not enter
/// subgraphs.
bool applyPatterns(ir::Graph& graph, std::initializer_list<Pattern> patterns);

}  // namespace willow::passes
