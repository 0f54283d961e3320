// What the lowerings of ops along axes share.
#pragma once

#include "willow/onnx/import/node_reader.hpp"

namespace willow::importer {

/// x as [outer,n,inner], where n is the size of `axis`.
Value* asSeries(NodeReader& node, Value* x, int64_t axis);
/// Undoes that for a result whose n may differ from that of x.
Value* fromSeries(NodeReader& node, Value* y, const Value* x, int64_t axis);
/// The p-th root of `sum` of the p-th powers of the node's input, for the Lp pools.
Value* lpNormOf(NodeReader& node, const std::function<Value*(Value*)>& sum);
/// The one integer in an input, which may be symbolic.
Dim onlyDimOf(const NodeReader& node, size_t index);

}  // namespace willow::importer
