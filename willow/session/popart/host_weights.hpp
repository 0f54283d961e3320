// PopART keeps a copy of the weights on the host, and moves them to and from the device on request.
#pragma once

#include "willow/engine.hpp"
#include "willow/stepio.hpp"
#include "willow/tensorinfo.hpp"

namespace willow::popart {

/// The host's copy of an engine's weights. Only the values that differ from the engine's take memory.
/// A call that throws changes nothing.
class HostWeights {
 public:
  explicit HostWeights(Engine engine) : engine_(std::move(engine)) {}

  void read(const WeightsIO& io) const;
  void write(const WeightsIO& io);
  /// Takes the initializers of a model, given as a path or as bytes.
  void reset(const std::string& model, bool ignoreUnknown);

  void toDevice();
  void fromDevice() { changed_.clear(); }

 private:
  std::map<TensorId, TensorInfo> infos() const;
  /// Tensors on the caller's buffers, in the weights' shapes.
  NamedTensors borrow(const WeightsIO& io) const;
  void expectWritable() const;
  void store(const NamedTensors& values);

  Engine engine_;
  std::map<TensorId, Tensor> changed_;
};

}  // namespace willow::popart
