// The two families of patterns that make up `simplify`.
#pragma once

#include "willow/passes/rewriter.hpp"

namespace willow::passes {

/// Gives elementwise ops their simplest form that has the same result for every input, NaN and infinity included.
bool simplifyArithmetic(Rewriter& rewriter, ir::Node& node);
/// Removes and merges ops that only move elements, and reductions and windows that do no more than that.
bool simplifyMovement(Rewriter& rewriter, ir::Node& node);

}  // namespace willow::passes
