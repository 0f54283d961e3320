// Rewrites that targets share on the way to their own ops. Unlike the passes, they take ops apart.
#pragma once

#include "willow/passes/rewriter.hpp"

namespace willow::passes {

/// Computes 16-bit floats as float32, but in the nodes that `keeps` accepts. They stay narrow as inputs and outputs,
/// and where the model casts to them.
void widenHalves(ir::Graph& graph, bool (*keeps)(const ir::Node&) = nullptr);

/// (x − mean)·factor + bias. Folding the mean into the bias would cancel badly where it is far from zero.
ir::Value* normalized(Rewriter& rewriter, ir::Value* x, ir::Value* mean, ir::Value* factor, ir::Value* bias);
bool decomposeBatchNorm(Rewriter& rewriter, ir::Node& norm);

/// Of an InstanceNorm or a LayerNorm.
int64_t firstNormalizedAxis(const ir::Node& norm);
/// Replaces such a norm, given its input with a mean of 0 and a variance of 1.
bool finishNorm(Rewriter& rewriter, const ir::Node& norm, ir::Value* standardized);
/// Those two, and Softmax and LogSoftmax, as reductions and elementwise ops.
bool decomposeNorm(Rewriter& rewriter, ir::Node& norm);
bool decomposeSoftmax(Rewriter& rewriter, ir::Node& softmax);

/// GatherAlong as a Gather from the flattened input.
bool flattenGatherAlong(Rewriter& rewriter, ir::Node& gather);
/// A Resize of fixed sizes: each axis in turn is a Gather, or for float32 a blend of two.
bool resizeByGathers(Rewriter& rewriter, ir::Node& resize);

/// Whether each border of a Pad is narrower than the axis that it pads. May add a guard.
bool padsWithinSize(ir::Symbols& symbols, const ir::Node& pad);
/// Pad as a Concat of its input and views of its borders.
bool padWithConcats(Rewriter& rewriter, ir::Node& pad);

}  // namespace willow::passes
