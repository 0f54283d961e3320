#include "willow/session/survey.hpp"

#include "willow/ir/quantized_ops.hpp"
#include "willow/ir/recurrent_ops.hpp"
#include "willow/targets/tile/ops.hpp"

namespace willow::session {
namespace {

namespace op = ir::op;

void addProducts(const ir::Node& node, std::vector<ir::Dims>& products) {
  const auto add = [&](const ir::Value* tensor, std::span<const ir::Dim> depth) {
    ir::Dims& factors = products.emplace_back(tensor->shape());
    factors.insert(factors.end(), depth.begin(), depth.end());
  };
  const auto sizes = [&](size_t input) { return std::span(node.input(input)->shape()); };
  if (node.is(op::Conv)) add(node.output(), sizes(1).subspan(1));
  if (node.is(op::MatMul) || node.is(op::IntegerMatMul)) add(node.output(), sizes(0).last(1));
  if (node.is(op::Recurrence)) add(node.input(0), sizes(1).subspan(1, 1));
  if (!node.is(op::Attention)) return;
  for (const ir::Value* tensor : {node.input(0), node.output()}) add(tensor, sizes(1).last(2).first(1));
}

void addGraph(const ir::Graph& graph, runtime::Survey& facts) {
  for (const ir::Node& node : graph.nodes()) {
    addProducts(node, facts.products);
    const std::vector<ir::Graph*> subgraphs = subgraphsOf(node);
    for (const ir::Graph* subgraph : subgraphs) addGraph(*subgraph, facts);
    if (subgraphs.empty() && !tile::isSupported(node))
      facts.offTiles.push_back({.kernel = std::string(node.op().name), .origin = node.origin});
  }
}

}  // namespace

runtime::Survey survey(const ir::Graph& graph) {
  runtime::Survey facts;
  addGraph(graph, facts);
  return facts;
}

}  // namespace willow::session
