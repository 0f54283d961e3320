#include "willow/onnx/import/pieces.hpp"

#include <ranges>

#include "willow/ir/shape_rules.hpp"
#include "willow/onnx/import/containers.hpp"
#include "willow/onnx/import/order.hpp"
#include "willow/onnx/import/scope.hpp"
#include "willow/support/visit_type.hpp"

namespace willow::importer {
namespace {

bool isAmong(std::string_view op, std::initializer_list<std::string_view> ops) {
  return std::ranges::count(ops, op) > 0;
}

bool isPlain(const ir::Node& node) {
  static const std::set<const ir::Op*> kPlainOps = [] {
    std::set<const ir::Op*> ops;
    for (const auto& family : {ir::elementwiseOps(), ir::movementOps(), ir::layerOps()})
      ops.insert(family.begin(), family.end());
    return ops;
  }();
  return kPlainOps.contains(&node.op()) && subgraphsOf(node).empty() && isComputable(node.output()->element());
}

bool hasSubgraphs(const SourceNode& node) { return std::ranges::any_of(node.attributes, &SourceAttribute::graph); }

/// Other runtimes match quantisation by its nodes, so those stay, even on constants.
bool mustStay(const SourceNode& node) {
  return !node.domain.empty() || hasSubgraphs(node) || node.op.find("uantizeLinear") != std::string_view::npos;
}

/// Whether the node itself fails wherever a guard on it does.
bool onlyChecks(const SourceNode& node, const Values& inputs) {
  if (node.op == "MatMul") return inputs[1]->rank() <= 2;
  if (node.op == "Reshape") return inputs.size() < 2 || inputs[1]->recipe();
  return isAmong(node.op, {"Conv", "BatchNormalization", "InstanceNormalization", "Gemm", "Concat", "Softmax"});
}

/// Whether a constant size of a result holds also where the guards fail.
bool holdsAnyway(const SourceNode& node, const Values& inputs, const Value& result, int axis,
                 const std::vector<ir::Guard>& guards) {
  const ir::Node* producer = result.producer();
  if (node.op == "MatMul" || (producer && producer->op().kind == ir::OpKind::Elementwise && inputs.size() > 1 &&
                              std::ranges::count(inputs, &result) == 0))
    return true;
  const auto tiesToNumber = [](const ir::Guard& guard) {
    return guard.test == ir::Guard::Test::Zero && (guard.dim.offset() != 0 || guard.dim.terms().size() == 1);
  };
  if (result.shape()[axis] == 0 || std::ranges::any_of(guards, tiesToNumber)) return false;
  return node.op != "Slice" || inputs[0]->shape()[axis].isConstant();
}

[[noreturn]] void needsData(const Value& value) { throw NeedsValues(value.name); }

class PieceImporter {
 public:
  PieceImporter(const SourceModel& model, const ExternalFiles& files)
      : source_(model.graph),
        state_{files,
               Definitions(model),
               {graph(), [](const Value& input) -> reference::GuardedContents::FedInput { needsData(input); },
                [](const Value& value, std::optional<int64_t>) -> Dims { needsData(value); }}},
        scope_(state_, graph(), model.graph, {model.opsets, {}}) {}

  Pieces run(const std::vector<const SourceNode*>& order, const Examples& examples) && {
    for (const Declaration& input : source_.inputs) addInput(input, examples);
    for (const SourceNode* node : order) add(*node);
    for (const Declaration& output : source_.outputs) pin(output.name);
    return std::move(pieces_);
  }

 private:
  ir::Graph& graph() { return pieces_.graph; }

  /// Each open size has its own symbol, since exporters give one name to sizes that differ.
  void addInput(const Declaration& input, const Examples& examples) {
    const auto example = examples.shapes.find(std::string(input.name));
    if (example == examples.shapes.end() || input.isOptional || !isComputable(input.type)) return;
    const bool isFixed = examples.fixed.contains(example->first);
    cut(input.name, {input.type, ir::toDims(example->second)},
        [&](int axis) { return isFixed || (*input.shape)[axis].value >= 0; });
  }

  /// Makes the tensor an input, with a new symbol for each size that is not kept.
  void cut(std::string_view name, ir::Type type, const std::function<bool(int axis)>& keeps) {
    for (int axis = 0; axis < type.rank(); ++axis) {
      if (!keeps(axis))
        type.shape[axis] =
            graph().symbols().add({.input = inputs_, .index = axis, .example = type.shape[axis].example()});
    }
    ++inputs_;
    scope_.bind(name, graph().addInput(std::string(name), type));
  }

  /// Null where nothing is known.
  Value* find(std::string_view name) {
    try {
      return unknown_.contains(name) ? nullptr : scope_.valueOf(name);
    } catch (const Error&) {
      return nullptr;
    }
  }

  void pin(std::string_view name) {
    Value* value = find(name);
    if (value && isComputable(value->element()) && pinned_.insert(name).second)
      graph().addOutput(std::string(name), value);
  }

  bool tryImport(const SourceNode& node) {
    try {
      scope_.import(node);
      return true;
    } catch (const Error&) {
      return false;
    }
  }

  void add(const SourceNode& node) {
    std::set<std::string_view> read = capturesOf(node);
    read.insert(node.inputs.begin(), node.inputs.end());
    read.erase("");
    const bool isKnown = std::ranges::all_of(read, [&](std::string_view name) { return find(name); });
    Values inputs;
    for (const std::string_view name : node.inputs) inputs.push_back(find(name));

    std::list<ir::Node>& nodes = graph().nodes();
    const auto before = static_cast<ptrdiff_t>(nodes.size());
    const bool isImported = isKnown && tryImport(node);
    const std::ranges::subrange made(std::prev(nodes.end(), std::ssize(nodes) - before), nodes.end());
    // Names from within a function could be those of the main graph.
    for (ir::Node& one : made) {
      for (Value* output : one.outputs()) output->name.clear();
    }
    std::vector<ir::Guard> guards = graph().symbols().takeGuards();
    if (!guards.empty()) state_.contents.forget();
    if (isImported && node.domain.empty() && onlyChecks(node, inputs)) guards.clear();

    if (isImported && guards.empty() && !mustStay(node) && std::ranges::all_of(made, isPlain)) return join(node, made);
    for (const std::string_view name : read) pin(name);
    const bool hasSureRank = isImported && (guards.empty() || (node.op != "Squeeze" && !hasSubgraphs(node)));
    for (const std::string_view name : node.outputs) {
      const Value* result = hasSureRank ? find(name) : nullptr;
      if (!result || !isComputable(result->element())) {
        unknown_.insert(name);
        continue;
      }
      cut(name, result->type(), [&](int axis) {
        return guards.empty() ||
               (result->shape()[axis].isConstant() && holdsAnyway(node, inputs, *result, axis, guards));
      });
    }
  }

  /// The node is part of the graph. What it took as attributes is still needed if it is written back as it was.
  void join(const SourceNode& node, std::ranges::subrange<std::list<ir::Node>::iterator> made) {
    std::set<const Value*> operands;
    for (const ir::Node& one : made) operands.insert(one.inputs().begin(), one.inputs().end());
    for (const std::string_view name : node.outputs) {
      Value* result = find(name);
      if (!result) continue;
      operands.insert(result);
      if (result->name.empty()) result->name = name;
      if (result->name != name) pieces_.aliases.emplace(name, result->name);
    }
    for (const std::string_view name : node.inputs) {
      const Value* input = find(name);
      if (input && !operands.contains(input) && !(isAmong(node.op, {"Shape", "Size"}) && ir::constants(input->shape())))
        pin(name);
    }
  }

  const SourceGraph& source_;
  Pieces pieces_;
  ImportState state_;
  Scope scope_;
  int inputs_ = 0;
  std::set<std::string_view> unknown_, pinned_;
};

}  // namespace

Pieces importPieces(const SourceModel& model, const ExternalFiles& files, const std::vector<const SourceNode*>& order,
                    const Examples& examples) {
  StringTable strings;
  const ActiveStrings active(strings);
  return PieceImporter(model, files).run(order, examples);
}

}  // namespace willow::importer
