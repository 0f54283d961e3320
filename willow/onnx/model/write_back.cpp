// Writes an optimised graph back into its model.
//
// Both know a tensor by its name. So each tensor that is needed can be made in either way: by its node in the model, or
// by the core ops that lead to it from other named tensors. The second is taken where it can be spelled, and is
// shorter.
#include <ranges>

#include "willow/ir/ops.hpp"
#include "willow/onnx/builder/protos.hpp"
#include "willow/onnx/builder/storage.hpp"
#include "willow/onnx/import/order.hpp"
#include "willow/onnx/import/pieces.hpp"
#include "willow/onnx/model/content.hpp"
#include "willow/onnx/model/files.hpp"
#include "willow/onnx/model/spelling.hpp"
#include "willow/passes/passes.hpp"

namespace willow::editing {
namespace {

using authoring::kFirstIrWithUnlistedInitializers;
using ir::Value;
using Position = Model::Content::Position;

/// How the graph makes a tensor.
struct Route {
  /// In an order in which they can run, and the tensor last. Constants have no spelling.
  std::vector<const Value*> values;
  /// The tensors that those read.
  std::set<std::string> sources;
  /// Where it is just another tensor.
  std::string alias;
};

class Writer {
 public:
  Writer(Model& model, const importer::Pieces& pieces) : model_(model), content_(model.content()), pieces_(pieces) {
    for (auto node = content_.nodes.begin(); node != content_.nodes.end(); ++node) {
      for (const std::string& output : node->output()) ranks_[output] = std::ssize(order_);
      order_.push_back(node);
    }
    for (const Value* input : pieces.graph.inputs()) values_[input->name] = input;
    const int64_t opset = model.opset();
    for (const ir::Node& node : pieces.graph.nodes()) {
      indices_.emplace(node.output(), indices_.size());
      values_.emplace(node.output()->name, node.output());
      if (std::optional<Spelling> spelled = spell(node, opset)) spellings_.emplace(node.output(), std::move(*spelled));
    }
    for (const auto& [name, value] : pieces.graph.outputs()) values_[name] = value;
  }

  void run() {
    // From the outputs back, to know what is needed. Then forwards, so that what two routes share comes first.
    std::unordered_set<std::string> needed = content_.outputs;
    std::vector<std::optional<Routes>> plans(order_.size());
    for (int64_t rank = std::ssize(order_) - 1; rank >= 0; --rank) {
      plans[rank] = routesAround(*order_[rank], needed);
      if (!plans[rank]) {
        for (const std::string& name : authoring::namesRead(*order_[rank])) needed.insert(name);
        nodeNames_.insert(order_[rank]->name());
        continue;
      }
      for (const auto& [name, route] : *plans[rank]) needed.insert(route.sources.begin(), route.sources.end());
    }

    std::set<std::string> unread;
    for (const auto& [name, tensor] : content_.initializers) unread.insert(name);
    std::set<std::string> folded;
    for (size_t rank = 0; rank < order_.size(); ++rank) {
      const auto next = std::next(order_[rank]);
      if (!plans[rank]) {
        renameInputs(order_[rank]);
        continue;
      }
      folded.merge(content_.erase(order_[rank]));
      for (const auto& [name, route] : *plans[rank]) write(next, name, route);
    }
    for (const auto& [name, original] : aliases_) unread.insert(name);
    content_.prune(std::move(unread));
    dropInputs(folded);
  }

 private:
  using Routes = std::map<std::string, Route>;

  int64_t rankOf(const std::string& tensor) const {
    const auto found = ranks_.find(tensor);
    return found == ranks_.end() ? -1 : found->second;
  }

  /// A route to each needed output of the node. Absent if the node has to stay.
  std::optional<Routes> routesAround(const onnx::NodeProto& node, const std::unordered_set<std::string>& needed) const {
    Routes routes;
    for (const std::string& output : node.output()) {
      if (!needed.contains(output)) continue;
      std::optional<Route> route = routeTo(output);
      if (!route) return std::nullopt;
      routes.emplace(output, std::move(*route));
    }
    return routes;
  }

  std::optional<Route> routeTo(const std::string& tensor) const {
    if (const auto alias = pieces_.aliases.find(tensor); alias != pieces_.aliases.end() && !values_.contains(tensor))
      return Route{{}, {alias->second}, alias->second};
    const auto found = values_.find(tensor);
    if (found == values_.end()) return std::nullopt;
    const auto isEarlier = [&](const Value* value) {
      return !value->name.empty() && rankOf(value->name) < rankOf(tensor);
    };
    const Value* goal = found->second;
    if (isEarlier(goal)) return Route{{}, {goal->name}, goal->name};

    Route route{{goal}};
    std::unordered_set<const Value*> seen{goal};
    int64_t nodes = 0;
    for (size_t i = 0; i < route.values.size(); ++i) {
      if (route.values[i]->recipe()) continue;
      const auto spelling = spellings_.find(route.values[i]);
      if (spelling == spellings_.end()) return std::nullopt;
      ++nodes;
      for (const Value* operand : spelling->second.operands) {
        if (isEarlier(operand)) {
          route.sources.insert(operand->name);
        } else if (seen.insert(operand).second) {
          route.values.push_back(operand);
        }
      }
    }
    if (!takesMoreThan(tensor, nodes)) return std::nullopt;
    std::ranges::sort(route.values, {}, [&](const Value* value) { return indices_.at(value); });
    return route;
  }

  /// Whether the model's own way to the tensor, from those that the graph still computes, has more nodes than that.
  bool takesMoreThan(const std::string& tensor, int64_t limit) const {
    std::vector<int64_t> ranks{rankOf(tensor)};
    std::unordered_set<int64_t> seen;
    for (size_t i = 0; i < ranks.size() && std::ssize(ranks) <= limit; ++i) {
      for (std::string input : order_[ranks[i]]->input()) {
        if (pieces_.aliases.contains(input)) input = pieces_.aliases.at(input);
        const auto value = values_.find(input);
        const bool isComputed = value != values_.end() && !value->second->producer(ir::op::Sizes);
        const int64_t rank = input.empty() ? -1 : rankOf(input);
        if (rank >= 0 && !isComputed && order_[rank]->op_type() != "Constant" && seen.insert(rank).second)
          ranks.push_back(rank);
      }
    }
    return std::ssize(ranks) > limit;
  }

  std::string resolved(const std::string& tensor) const {
    return aliases_.contains(tensor) ? aliases_.at(tensor) : tensor;
  }

  void renameInputs(Position position) {
    if (std::ranges::none_of(position->input(), [&](const std::string& input) { return aliases_.contains(input); }))
      return;
    onnx::NodeProto node = *position;
    for (std::string& input : *node.mutable_input()) input = resolved(input);
    const auto next = std::next(position);
    content_.erase(position);
    content_.insert(next, std::move(node));
  }

  /// An Identity serves outputs and subgraphs, and is pruned where there are none.
  void writeAlias(Position before, const std::string& tensor, const std::string& original) {
    content_.insert(before, protoOf({"Identity", {aliases_[tensor] = resolved(original)}, {tensor}}));
  }

  void write(Position before, const std::string& tensor, const Route& route) {
    if (!route.alias.empty()) return writeAlias(before, tensor, route.alias);
    const Value* goal = route.values.back();
    if (written_.contains(goal)) return writeAlias(before, tensor, written_.at(goal));
    for (const Value* value : route.values) {
      if (written_.contains(value)) continue;
      const std::string name = written_[value] = value == goal ? tensor : model_.newName(tensor + "_part");
      if (value->recipe()) {
        content_.initializers[name] = protoOf(name, value->recipe()->evaluate());
      } else {
        content_.insert(before, nodeFor(*value, name));
      }
    }
  }

  onnx::NodeProto nodeFor(const Value& value, const std::string& output) {
    const Spelling& spelling = spellings_.at(&value);
    ModelNode node{spelling.op, {}, {output}, spelling.attributes};
    for (const Value* operand : spelling.operands)
      node.inputs.push_back(written_.contains(operand) ? written_.at(operand) : resolved(operand->name));
    for (const Tensor& constant : spelling.constants)
      node.inputs.push_back(model_.addConstant(output + "_part", constant));
    const ir::Origin& origin = value.producer()->origin;
    // It takes the name of the first node that it stands for, unless that is still in use.
    if (!origin.names.empty()) node.name = origin.names.front();
    if (!node.name.empty() && !nodeNames_.insert(node.name).second) node.name = model_.newName(node.name);

    onnx::NodeProto proto = protoOf(node);
    for (const auto& [key, place] :
         {std::pair("willow.chip", origin.chip), {"willow.pipeline_stage", origin.pipelineStage}}) {
      if (place) authoring::setEntry(*proto.mutable_metadata_props(), key, std::to_string(*place));
    }
    return proto;
  }

  /// An initializer that is listed as an input can no longer be fed once a node that read it has been rewritten.
  void dropInputs(const std::set<std::string>& folded) {
    const bool listsAll = content_.header.ir_version() < kFirstIrWithUnlistedInitializers;
    const auto isFolded = [&](const auto& input) {
      return content_.initializers.contains(input.name()) && (folded.contains(input.name()) || listsAll);
    };
    authoring::eraseIf(*content_.header.mutable_graph()->mutable_input(), isFolded);
  }

  Model& model_;
  Model::Content& content_;
  const importer::Pieces& pieces_;

  std::vector<Position> order_;
  /// For each tensor that a node makes, that node's place in `order_`.
  std::unordered_map<std::string, int64_t> ranks_;
  std::unordered_map<std::string, const Value*> values_;
  std::unordered_map<const Value*, size_t> indices_;
  std::unordered_map<const Value*, Spelling> spellings_;

  std::unordered_map<const Value*, std::string> written_;
  std::map<std::string, std::string> aliases_;
  std::unordered_set<std::string> nodeNames_;
};

void declareFixedShapes(onnx::GraphProto& graph, const importer::Examples& examples) {
  for (onnx::ValueInfoProto& input : *graph.mutable_input()) {
    if (!examples.fixed.contains(input.name())) continue;
    onnx::TensorShapeProto& shape = *input.mutable_type()->mutable_tensor_type()->mutable_shape();
    shape.clear_dim();
    for (const int64_t size : examples.shapes.at(input.name())) shape.add_dim()->set_dim_value(size);
  }
}

}  // namespace

Model optimized(const importer::ModelFiles& files, const importer::Examples& examples,
                std::span<const std::string> disabledPasses) {
  const importer::SourceModel source = importer::parseModel(files.model);
  importer::Pieces pieces = importPieces(source, files.external, runOrder(source.graph), examples);
  passes::eliminateDeadCode(pieces.graph);
  passes::optimize(pieces.graph, disabledPasses);

  Model model = modelOf(files);
  Writer(model, pieces).run();
  declareFixedShapes(*model.content().header.mutable_graph(), examples);
  return model;
}

}  // namespace willow::editing
