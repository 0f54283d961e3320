#include "willow/targets/tile/sharding.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <unordered_map>

#include "willow/plan/unfused.hpp"
#include "willow/support/fail.hpp"
#include "willow/targets/tile/ops.hpp"

namespace willow::tile {
namespace {

using ir::Node;
using ir::Value;
using Nodes = std::vector<ShardedNode>;

/// Stages are balanced by time unless that gives a chip weights for more than this share of its memory.
constexpr double kMostWeightShare = 0.6;
/// A cut may lie this far from the even one, as a share of a stage, to where fewer bytes cross.
constexpr double kCutLeeway = 0.08;

double bytesOf(const Value* value) { return static_cast<double>(plan::bytesOf(value->type()).example()); }

double weightBytesOf(const Node& node) {
  double bytes = 0;
  for (const Value* input : node.inputs()) bytes += input->recipe() ? bytesOf(input) : 0;
  return bytes;
}

/// A rough figure: a sync, a pass over the result, and for a product its arithmetic at half the peak.
double cyclesOf(const Node& node, const sim::MachineT& machine) {
  if (node.op().kind == ir::OpKind::Movement || node.outputCount() == 0) return 0;
  const double outputs = static_cast<double>(node.output()->type().size().example()) / machine.tiles;
  if (!node.is(op::MatMul) && !node.is(op::Conv)) return machine.sync_cycles + outputs;
  const ir::Dims& right = node.input(1)->shape();
  const ir::Dim depth = node.is(op::MatMul) ? right[right.size() - 2] : right[1] * right[2] * right[3];
  const int flops =
      node.input(0)->element() == DataType::FLOAT16 ? machine.matrix_flops_fp16 : machine.matrix_flops_fp32;
  return 4.0 * machine.sync_cycles + outputs * static_cast<double>(depth.example()) * 4 / flops;
}

/// For each position, the bytes that the nodes before it hand to the others.
std::vector<double> crossingBytes(const Nodes& nodes) {
  std::unordered_map<const Node*, size_t> positions;
  for (const ShardedNode& entry : nodes) positions.emplace(entry.node, positions.size());
  std::vector<double> change(nodes.size() + 2);
  for (size_t i = 0; i < nodes.size(); ++i) {
    for (const Value* output : nodes[i].node->outputs()) {
      size_t last = i;
      for (const Node* user : output->users()) last = std::max(last, positions.at(user));
      change[i + 1] += bytesOf(output);
      change[last + 1] -= bytesOf(output);
    }
  }
  std::partial_sum(change.begin(), change.end(), change.begin());
  return change;
}

/// Cuts the nodes into stretches of near-equal load.
template <class Load>
void balance(Nodes& nodes, int chips, const Load& loadOf) {
  std::vector<double> before{0};
  for (const ShardedNode& entry : nodes) before.push_back(before.back() + loadOf(*entry.node));
  const std::vector<double> crossing = crossingBytes(nodes);
  const double share = before.back() / chips;
  size_t start = 0;
  for (int chip = 0; chip < chips; ++chip) {
    const auto badnessOf = [&](size_t cut) {
      const double distance = std::abs(before[cut] - share * (chip + 1));
      return std::tuple(std::max(distance, kCutLeeway * share), crossing[cut], distance);
    };
    size_t end = nodes.size();
    for (size_t cut = start; chip + 1 < chips && cut < nodes.size(); ++cut)
      end = badnessOf(cut) < badnessOf(end) ? cut : end;
    for (; start < end; ++start) nodes[start].chip = chip;
  }
}

void shardAutomatically(Nodes& nodes, const sim::MachineT& machine) {
  balance(nodes, machine.chips, [&](const Node& node) { return cyclesOf(node, machine); });
  std::vector<double> weights(machine.chips);
  for (const auto& [node, chip] : nodes) weights[chip] += weightBytesOf(*node);
  if (std::ranges::max(weights) > kMostWeightShare * static_cast<double>(machine.tiles * machine.tile_bytes)) {
    balance(nodes, machine.chips, weightBytesOf);
  }
}

/// A node that was given no chip goes where its last operand is.
void shardAsPlaced(Nodes& nodes, int chips) {
  std::unordered_map<const Node*, int> chipOf;
  bool forwards = true;
  for (auto& [node, chip] : nodes) {
    int latest = 0;
    for (const Value* input : node->inputs())
      latest = std::max(latest, chipOf.contains(input->producer()) ? chipOf.at(input->producer()) : 0);
    const int64_t wanted = node->origin.chip.value_or(latest);
    if (wanted < 0 || wanted >= chips)
      fail("{} is placed on chip {}, but a replica has {}", node->origin.describe(), wanted, chips);
    chipOf[node] = chip = static_cast<int>(wanted);
    forwards = forwards && chip >= latest;
  }
  if (forwards) std::ranges::stable_sort(nodes, {}, &ShardedNode::chip);
}

}  // namespace

Nodes shard(const ir::Graph& graph, const sim::MachineT& machine, Sharding sharding) {
  Nodes nodes;
  for (const Node& node : graph.nodes()) {
    if (!node.inputs().empty()) nodes.push_back({&node, 0});
  }
  const bool placed =
      std::ranges::any_of(nodes, [](const ShardedNode& entry) { return entry.node->origin.chip.has_value(); });
  if (sharding == Sharding::Off || (sharding == Sharding::Auto && machine.chips == 1)) return nodes;
  if (sharding == Sharding::Manual || placed) {
    shardAsPlaced(nodes, machine.chips);
  } else {
    shardAutomatically(nodes, machine);
  }
  return nodes;
}

}  // namespace willow::tile
