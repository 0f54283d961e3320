// A library with a custom op and a custom rewrite: willow run model.onnx --extension libextension.so
#include <willow/model.hpp>

namespace {

using namespace willow;

int64_t timesOf(const AttributeMap& attributes) { return std::get<int64_t>(attributes.at("times")); }

// example.Repeat gives each row of a matrix several times over. Its sizes stay open, so one executable serves them all.
std::vector<TensorType> repeatedType(std::span<const TensorType> inputs, const AttributeMap& attributes) {
  if (inputs.size() != 1 || inputs[0].type != DataType::FLOAT || inputs[0].shape.size() != 2)
    throw Error("it takes one matrix of floats");
  return {{DataType::FLOAT, {inputs[0].shape[0], inputs[0].shape[1] * timesOf(attributes)}}};
}

void repeat(std::span<const Tensor> inputs, const AttributeMap& attributes, std::span<const Tensor> outputs) {
  const int64_t columns = inputs[0].shape()[1];
  auto next = outputs[0].values<float>().begin();
  for (std::span rest = inputs[0].values<float>(); !rest.empty(); rest = rest.subspan(columns)) {
    for (int64_t time = 0; time < timesOf(attributes); ++time) next = std::copy_n(rest.begin(), columns, next);
  }
}

// example.Swish needs no kernel: spelled in standard ops, it is fused like any others.
void spellSwish(Model& model) {
  for (const ModelNode& node : model.nodes()) {
    if (node.domain != "example" || node.op != "Swish") continue;
    const std::string gate = model.newName("gate");
    model.replace(node, {{"Sigmoid", node.inputs, {gate}}, {"Mul", {node.inputs.at(0), gate}, node.outputs}});
  }
}

}  // namespace

void willowExtend(Extensions& extensions) {
  extensions.ops.push_back({"example", "Repeat", repeatedType, repeat});
  extensions.rewrites.emplace_back(spellSwish);
}
