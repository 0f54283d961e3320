#include "willow/session/popart/host_weights.hpp"

#include <algorithm>

#include "willow/onnx/builder/source.hpp"
#include "willow/onnx/import/tensor_proto.hpp"
#include "willow/support/fail.hpp"

namespace willow::popart {
namespace {

std::span<std::byte> bytesOf(const Tensor& tensor) {
  return {static_cast<std::byte*>(tensor.data()), static_cast<size_t>(tensor.bytes())};
}

std::vector<TensorId> namesOf(const NamedTensors& tensors) {
  std::vector<TensorId> names;
  for (const NamedTensor& named : tensors) names.push_back(named.name);
  return names;
}

const TensorInfo& weightNamed(const std::map<TensorId, TensorInfo>& infos, const TensorId& id) {
  const auto found = infos.find(id);
  if (found == infos.end()) fail("the session has no weight '{}'", id);
  return found->second;
}

}  // namespace

std::map<TensorId, TensorInfo> HostWeights::infos() const {
  std::map<TensorId, TensorInfo> infos;
  for (const TensorSpec& spec : engine_.weights()) infos.try_emplace(spec.name, spec.type, *spec.shape);
  return infos;
}

NamedTensors HostWeights::borrow(const WeightsIO& io) const {
  const std::map<TensorId, TensorInfo> known = infos();
  NamedTensors tensors;
  for (const auto& [id, buffer] : io.buffers()) {
    const TensorInfo& info = weightNamed(known, id);
    if (buffer.info.dataType() != info.dataType() || buffer.info.nelms() != info.nelms()) {
      fail("the weight '{}' is {}, but its buffer is {}", id, info.describe(), buffer.info.describe());
    }
    if (!buffer.data && info.nelms() > 0) fail("the buffer of the weight '{}' is a null pointer", id);
    tensors.set(id, Tensor::borrow(info.dataType(), info.shape(), buffer.data));
  }
  return tensors;
}

void HostWeights::read(const WeightsIO& io) const {
  const NamedTensors buffers = borrow(io), onDevice = engine_.readWeights(namesOf(buffers));
  for (const auto& [id, buffer] : buffers) {
    const Tensor& value = changed_.contains(id) ? changed_.at(id) : onDevice.at(id);
    std::ranges::copy(bytesOf(value), bytesOf(buffer).begin());
  }
}

void HostWeights::write(const WeightsIO& io) {
  expectWritable();
  store(borrow(io));
}

void HostWeights::reset(const std::string& model, bool ignoreUnknown) {
  expectWritable();
  const std::map<TensorId, TensorInfo> known = infos();
  NamedTensors values;
  authoring::forEachInitializer(model, [&](std::string_view initializer) {
    const auto [id, value] = importer::parseTensorProto(initializer);
    if (ignoreUnknown && !known.contains(id)) return;
    if (const TensorInfo& info = weightNamed(known, id); info != TensorInfo(value.type(), value.shape())) {
      fail("the weight '{}' is {}, but the given model's is {}", id, info.describe(), value.describe());
    }
    values.set(id, value);
  });
  store(values);
}

void HostWeights::toDevice() {
  if (changed_.empty()) return;
  NamedTensors values;
  for (const auto& [id, value] : changed_) values.set(id, value);
  engine_.setWeights(values);
  changed_.clear();
}

void HostWeights::expectWritable() const {
  if (engine_.options().constantWeights) {
    fail("the weights cannot be changed, since the executable was compiled with constantWeights = true");
  }
}

// Leaving out equal values lets a program write back all that it read, also weights that decide shapes.
void HostWeights::store(const NamedTensors& values) {
  const NamedTensors onDevice = engine_.readWeights(namesOf(values));
  std::map<TensorId, Tensor> changed = changed_;
  for (const auto& [id, value] : values) {
    if (std::ranges::equal(bytesOf(value), bytesOf(onDevice.at(id)))) {
      changed.erase(id);
    } else {
      changed[id] = value.clone();
    }
  }
  changed_ = std::move(changed);
}

}  // namespace willow::popart
