// Which nodes of a source graph depend on which, whatever order the file has them in.
#pragma once

#include <set>

#include "willow/onnx/import/source.hpp"

namespace willow::importer {

/// The names that the node's subgraphs take from around them.
std::set<std::string_view> capturesOf(const SourceNode& node);

/// The nodes, each after those that it reads from, and otherwise in the file's order. `outer` are the names that are
/// defined around the graph. Throws on a cycle, and on a tensor that is undefined or defined twice.
std::vector<const SourceNode*> runOrder(const SourceGraph& graph, const std::set<std::string_view>& outer = {});

/// Those of `order` that the tensors depend on.
std::vector<const SourceNode*> neededFor(const std::vector<const SourceNode*>& order, const Names& tensors);

}  // namespace willow::importer
