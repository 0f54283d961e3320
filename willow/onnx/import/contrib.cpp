#include "willow/onnx/import/contrib.hpp"

namespace willow::importer {

void ContribOp::check(const SourceNode& node) const {
  for (size_t i = inputs; i < node.inputs.size(); ++i) {
    if (!node.inputs[i].empty()) unsupported(fmt::format("its input {}, '{}',", i, node.inputs[i]));
  }
  for (const SourceAttribute& given : node.attributes) {
    // Placement has attributes of this form.
    if (given.name.starts_with("__")) continue;
    if (const SourceAttribute* known = findAttribute(attributes, given.name)) {
      if (known->value.index() != given.value.index()) fail("the attribute '{}' has the wrong type", given.name);
      continue;
    }
    const SourceAttribute* only = findAttribute(fixed, given.name);
    if (!only || only->value != given.value)
      unsupported(fmt::format("{}the attribute '{}'", only ? "that value of " : "", given.name));
  }
}

const ContribOp* findContribOp(const SourceNode& node) {
  static const auto byName = [] {
    std::map<std::pair<std::string_view, std::string_view>, ContribOp> ops;
    for (const auto family : {contribAttentionOps, contribFusedOps, contribImageOps, contribQuantizedOps,
                              contribTextOps, contribWeightOps}) {
      for (const ContribOp& op : family()) ops.emplace(std::pair(op.domain, op.lowering.op()), op);
    }
    return ops;
  }();
  const auto found = byName.find({node.domain, node.op});
  return found == byName.end() ? nullptr : &found->second;
}

SourceAttributes windowOptions(SourceAttributes others) {
  others.insert(others.end(), {textOption("auto_pad", "NOTSET"), listOption("kernel_shape"), listOption("pads"),
                               listOption("strides"), listOption("dilations")});
  return others;
}

int64_t positiveInteger(const NodeReader& node, std::string_view name) {
  if (node.integer(name) < 1) fail("the attribute '{}' must be given, and be positive", name);
  return node.integer(name);
}

Value* channelsFirst(NodeReader& node, Value* x) {
  requireRankAtLeast(x, 3);
  return node.moveAxis(x, x->rank() - 1, 1);
}

Value* channelsLast(NodeReader& node, Value* x) { return node.moveAxis(x, 1, x->rank() - 1); }

Value* plusInput(NodeReader& node, Value* x, size_t index) {
  Value* term = node.optionalInput(index);
  if (!term) return x;
  node.requireBroadcastsTo(term, x->shape());
  return node.add(op::Add, {x, term});
}

}  // namespace willow::importer
