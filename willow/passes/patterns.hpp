// Patterns that other passes run beside their own, to tidy what they add before they go on to the next node.
#pragma once

#include "willow/passes/rewriter.hpp"

namespace willow::passes {

/// op(constants…) → constant.
bool foldConstant(Rewriter& rewriter, ir::Node& node);
/// Merges a Reshape with the one before it, and removes it if it does nothing.
bool simplifyReshape(Rewriter& rewriter, ir::Node& node);
/// The same for a Transpose, which becomes a Reshape if it moves only axes of size 1.
bool simplifyTranspose(Rewriter& rewriter, ir::Node& node);

}  // namespace willow::passes
