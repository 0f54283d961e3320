// Authors a network, folds its BatchNorm, looks at the graph, and runs it with an op of our own in place of its Relu.
#include <iostream>
#include <willow/builder.hpp>
#include <willow/model.hpp>

namespace {

std::string author() {
  const float two = 2, one = 1;
  const auto builder = willow::Builder::create();
  const auto onnx = builder->aiOnnxOpset13();
  const auto x = builder->addInputTensor({"FLOAT", {1, 1, 4}}, "x");
  const auto filter = builder->addInitializedInputTensor({&two, {"FLOAT", {1, 1, 1}}});
  const auto ones = builder->addInitializedInputTensor({&one, {"FLOAT", {1}}});
  const auto normed = onnx.batchnormalization({onnx.conv({x, filter}), ones, ones, ones, ones}, 1, 0.0F)[0];
  builder->addOutputTensor(onnx.relu({normed}));
  return builder->getModelProto();
}

void square(std::span<const willow::Tensor> inputs, const willow::AttributeMap&,
            std::span<const willow::Tensor> outputs) {
  std::ranges::transform(inputs[0].values<float>(), outputs[0].values<float>().begin(), [](float x) { return x * x; });
}

}  // namespace

int main() {
  willow::Model model = willow::optimize(willow::Model::parse(author()), {.rewrites = {"foldBatchNorm"}});
  const willow::ModelNode relu = model.nodes().back();
  model.replace(relu, {{.op = "Square", .inputs = relu.inputs, .outputs = relu.outputs, .domain = "example"}});
  model.setOpset("example", 1);
  std::cout << model.toString();

  const willow::CustomOp op{.domain = "example", .name = "Square", .kernel = square, .version = "1"};
  const auto engine = willow::Engine::compileBytes(model.serialize(), {.extensions = {.ops = {op}}});
  const willow::NamedTensors outputs = engine.run({{"x", willow::Tensor::of<float>({1, 1, 4}, {-1, 0, 1, 2})}});
  for (const float value : outputs[0].tensor.values<float>()) std::cout << value << ' ';
}
