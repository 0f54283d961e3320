#include "willow/ir/printer.hpp"

#include <fmt/ranges.h>

#include <unordered_map>

#include "willow/support/extents.hpp"
#include "willow/support/visit_type.hpp"

namespace willow::ir {
namespace {

/// Larger constants are shown by their key.
constexpr int64_t kElementsShown = 4;

struct ValueText {
  std::string operator()(int64_t number) const { return fmt::to_string(number); }
  std::string operator()(double number) const { return fmt::to_string(number); }
  template <class T>
  std::string operator()(const std::vector<T>& numbers) const {
    return fmt::format("[{}]", fmt::join(numbers, ","));
  }
  std::string operator()(const Dims& dims) const { return toString(dims); }
  std::string operator()(const GraphPtr& graph) const { return toString(*graph); }
  std::string operator()(const RecipePtr& recipe) const {
    if (recipe->isVariable() || elementCount(recipe->shape()) > kElementsShown) return "#" + recipe->key().hex();
    const Tensor tensor = recipe->evaluate();
    std::vector<std::string> elements;
    for (int64_t i = 0; i < tensor.size(); ++i) {
      elements.push_back(
          visitType(tensor.type(), [&]<class T>(T) { return fmt::to_string(+static_cast<T*>(tensor.data())[i]); }));
    }
    return (*this)(elements);
  }
};

/// Numbers values as they are defined, since source names may be absent or repeat.
class ValueLabels {
 public:
  std::string define(const std::vector<Value*>& values) {
    std::vector<std::string> texts;
    for (const Value* value : values) {
      const size_t number = numbers_.emplace(value, numbers_.size()).first->second;
      texts.push_back(fmt::format("%{}: {}", number, value->type().toString()));
    }
    return fmt::to_string(fmt::join(texts, ", "));
  }

  std::string use(const std::vector<Value*>& values) const {
    std::vector<std::string> texts;
    for (const Value* value : values) {
      texts.push_back(numbers_.contains(value) ? fmt::format("%{}", numbers_.at(value)) : "%undefined");
    }
    return fmt::to_string(fmt::join(texts, ", "));
  }

 private:
  std::unordered_map<const Value*, size_t> numbers_;
};

}  // namespace

std::string toString(const Attributes& attributes) {
  std::vector<std::string> texts;
  for (const auto& [name, value] : attributes) texts.push_back(name + "=" + std::visit(ValueText(), value));
  return fmt::format("{{{}}}", fmt::join(texts, ", "));
}

std::string toString(const Graph& graph) {
  ValueLabels labels;
  std::string text = fmt::format("graph({}) {{\n", labels.define(graph.inputs()));
  for (const Node& node : graph.nodes()) {
    text += fmt::format("  {} = {}({})", labels.define(node.outputs()), node.op().name, labels.use(node.inputs()));
    if (node.attributes().size() > 0) text += " " + toString(node.attributes());
    if (!node.origin.names.empty()) text += fmt::format("  // {}", fmt::join(node.origin.names, ", "));
    text += '\n';
  }
  std::vector<Value*> outputs;
  for (const GraphOutput& output : graph.outputs()) outputs.push_back(output.value);
  return text + fmt::format("  return {}\n}}", labels.use(outputs));
}

}  // namespace willow::ir
