#include "willow/onnx/import/definitions.hpp"

#include <fmt/ranges.h>

#include <deque>
#include <set>

#include "willow/onnx/import/contrib.hpp"
#include "willow/onnx/import/custom.hpp"

namespace willow::importer {
namespace {

/// Walks nodes, their subgraphs and the functions that they call, and notes the ops that have no definition.
class SupportSurvey {
 public:
  explicit SupportSurvey(Definitions& definitions) : definitions_(definitions) {}

  /// One entry for each op, with the first node that uses it.
  std::vector<std::string> run(const std::vector<const SourceNode*>& nodes, const Environment& environment) {
    for (const SourceNode* node : nodes) visit(*node, environment);
    for (; !calls_.empty(); calls_.pop_front()) {
      for (const SourceNode& node : calls_.front().first->body.nodes) visit(node, calls_.front().second);
    }
    std::vector<std::string> entries;
    for (const auto& [op, uses] : missing_) {
      entries.push_back(
          fmt::format("{} ({}{})", op, uses.first, uses.count > 1 ? fmt::format(", and {} more", uses.count - 1) : ""));
    }
    return entries;
  }

 private:
  struct Uses {
    std::string first;
    int count = 0;
  };

  void visit(const SourceNode& node, const Environment& environment) {
    const Definition definition = definitions_.of(node, environment);
    if (definition.function) {
      if (called_.insert(definition.function).second) {
        calls_.emplace_back(definition.function, environment.enter(*definition.function, environment.resolve(node)));
      }
    } else if (!isSupported(node, definition, environment)) {
      Uses& uses = missing_[node.qualifiedOp()];
      if (uses.count++ == 0) uses.first = fmt::format("opset {}, node '{}'", definition.opset, node.label());
    }
    for (const SourceAttribute& attribute : node.attributes) {
      if (!attribute.graph()) continue;
      for (const SourceNode& inner : attribute.graph()->nodes) visit(inner, environment);
    }
  }

  bool isSupported(const SourceNode& node, const Definition& definition, const Environment& environment) {
    if (definition.custom || definition.lowering || findContribOp(node) || isIf(node) || isLoop(node) ||
        isSequenceMap(node))
      return true;
    if (!definition.schema || !definition.schema->hasBody()) return false;
    // No types are known yet. Which ops a body is made of hardly depends on them.
    std::vector<ir::Type> types;
    for (const std::string_view name : node.inputs)
      types.push_back({name.empty() ? DataType::UNDEFINED : DataType::FLOAT, {}});
    const SourceNode call = environment.resolve(node);
    SourceFunction function;
    try {
      definition.schema->check(call);
      function = definition.schema->body(call, types);
    } catch (const Error&) {
      // The import, which has the true types, will tell.
      return true;
    }
    SupportSurvey survey(definitions_);
    const Environment inner = environment.enter(function, call);
    for (const SourceNode& step : function.body.nodes) survey.visit(step, inner);
    return survey.missing_.empty();
  }

  Definitions& definitions_;
  std::map<std::string, Uses> missing_;
  std::set<const SourceFunction*> called_;
  std::deque<std::pair<const SourceFunction*, Environment>> calls_;
};

void checkOpsets(const Opsets& opsets) {
  const auto own = opsets.find("");
  if (own != opsets.end() && own->second > *newestOpset("")) {
    unsupported(fmt::format("opset {}, which is newer than {},", own->second, *newestOpset("")));
  }
}

}  // namespace

Environment Environment::enter(const SourceFunction& function, const SourceNode& call) const {
  Environment inner{function.opsets, call.attributes};
  inner.opsets.insert(opsets.begin(), opsets.end());
  // The call's own come first, so they are the ones that are found.
  inner.arguments.insert(inner.arguments.end(), function.defaults.begin(), function.defaults.end());
  return inner;
}

SourceNode Environment::resolve(SourceNode node) const {
  for (SourceAttribute& attribute : node.attributes) {
    const SourceAttribute* argument =
        attribute.reference.empty() ? nullptr : findAttribute(arguments, attribute.reference);
    if (argument) attribute = {attribute.name, argument->type, argument->value, {}, argument->message};
  }
  std::erase_if(node.attributes, [](const SourceAttribute& attribute) { return !attribute.reference.empty(); });
  return node;
}

std::string Environment::describe(const SourceNode& node) const {
  const auto opset = opsets.find(node.domain);
  return fmt::format("node '{}' ({}{})", node.label(), node.qualifiedOp(),
                     opset == opsets.end() ? "" : fmt::format(", opset {}", opset->second));
}

Definitions::Definitions(const SourceModel& model, std::span<const CustomOp> customOps) : customOps_(customOps) {
  for (const auto family :
       {activationLowerings,    featureLowerings,  linearModelLowerings,   sequenceLowerings,     treeLowerings,
        convTransposeLowerings, einsumLowerings,   elementwiseLowerings,   generatorLowerings,    indexingLowerings,
        layoutLowerings,        matrixLowerings,   normalizationLowerings, quantizationLowerings, recurrentLowerings,
        reductionLowerings,     resizeLowerings,   imageLowerings,         randomLowerings,       seriesLowerings,
        signalLowerings,        scatterLowerings,  selectionLowerings,     windowLowerings,       encoderLowerings,
        textLowerings,          attentionLowerings}) {
    for (const Lowering& lowering : family()) lowerings_[lowering.op()] = &lowering;
  }
  checkOpsets(model.opsets);
  for (const SourceFunction& function : model.functions) {
    checkOpsets(function.opsets);
    if (!functions_.emplace(std::tuple(function.domain, function.name, function.overload), &function).second) {
      fail("the function '{}' of domain '{}' is defined twice", function.name, function.domain);
    }
  }
}

Definition Definitions::of(const SourceNode& node, const Environment& environment) {
  if (const CustomOp* custom = findCustomOp(customOps_, node.domain, node.op)) return {.custom = custom};
  const auto function = functions_.find({node.domain, node.op, node.overload});
  if (function != functions_.end()) return {function->second};
  const auto imported = environment.opsets.find(node.domain);
  Definition definition{.opset = imported == environment.opsets.end() ? 0 : imported->second};

  const auto [entry, isNew] = schemas_.try_emplace({std::string(node.domain), std::string(node.op), definition.opset});
  if (isNew) entry->second = Schema::find(node.domain, node.op, definition.opset);
  if (entry->second) definition.schema = &*entry->second;
  const auto lowering = lowerings_.find(node.qualifiedOp());
  if (lowering != lowerings_.end()) definition.lowering = lowering->second;
  return definition;
}

void Definitions::requireSupported(const std::vector<const SourceNode*>& nodes, const Environment& environment) {
  const std::vector<std::string> entries = SupportSurvey(*this).run(nodes, environment);
  if (entries.empty()) return;
  throw Unsupported(fmt::format("{} not supported: {}", entries.size() == 1 ? "this op is" : "these ops are",
                                fmt::join(entries, "; ")));
}

}  // namespace willow::importer
