// Importing only what can be rewritten for every feed, and written back as ONNX.
#pragma once

#include "willow/onnx/import/importer.hpp"
#include "willow/onnx/import/source.hpp"

namespace willow::importer {

/// A graph that rests on no guard, but for those that the model's own nodes need in order to run at all. A node that
/// would need another, or that is not made of the ops in ir/ops.hpp, is cut out: what it reads becomes outputs, and
/// what it gives becomes inputs, with symbols of their own. Where even their rank is not sure, all that follows is cut
/// out too.
struct Pieces {
  /// A value that has a name is the model's tensor of that name, and so is each output.
  ir::Graph graph;
  /// The tensors that are just an earlier one, such as the result of an Identity.
  std::map<std::string, std::string> aliases;
};

/// `order` is the main graph's `runOrder`. An input with no example shape is not known at all.
Pieces importPieces(const SourceModel& model, const ExternalFiles& files, const std::vector<const SourceNode*>& order,
                    const Examples& examples);

}  // namespace willow::importer
