#include "willow/session/popart/catalogue.hpp"

#include <algorithm>

#include "willow/builder.hpp"

namespace willow::popart {
namespace {

void add(Catalogue& catalogue, const std::vector<TensorSpec>& specs) {
  for (const TensorSpec& spec : specs) {
    std::optional<TensorInfo>& info = catalogue[spec.name];
    if (spec.shape && spec.type != DataType::UNDEFINED) info.emplace(spec.type, *spec.shape);
  }
}

}  // namespace

Catalogue declaredTensors(const std::string& model) {
  const std::unique_ptr<Builder> builder = Builder::createFromOnnxModel(model);
  Catalogue catalogue;
  for (const auto& ids : {builder->getInputTensorIds(), builder->getValueTensorIds()}) {
    for (const TensorId& id : ids) {
      std::optional<TensorInfo>& info = catalogue[id];
      if (builder->hasTensorInfo(id)) info.emplace(builder->getTensorDataType(id), builder->getTensorShape(id));
    }
  }
  return catalogue;
}

Catalogue compiledTensors(const Engine& engine) {
  Catalogue catalogue;
  for (const auto& specs : {engine.tensors(), engine.outputs(), engine.inputs(), engine.weights()}) {
    add(catalogue, specs);
  }
  return catalogue;
}

Catalogue storedTensors(const Engine& engine, const std::vector<TensorId>& anchors) {
  std::vector<TensorSpec> returned = engine.outputs();
  std::erase_if(returned, [&](const TensorSpec& spec) { return std::ranges::count(anchors, spec.name) == 0; });
  Catalogue catalogue;
  for (const auto& specs : {returned, engine.inputs(), engine.weights()}) add(catalogue, specs);
  return catalogue;
}

}  // namespace willow::popart
