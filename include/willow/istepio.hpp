// How a session finds the buffers of a step.
#pragma once

#include "willow/voiddata.hpp"

namespace willow {

/// Dense elements that the caller owns. A session only counts them: their shape does not matter.
struct StepBuffer {
  void* data = nullptr;
  DataType type = DataType::UNDEFINED;
  int64_t size = 0;
};

/// For each batch, a session asks for the buffers of the inputs and of the anchors that the batch returns, runs, and
/// then declares each complete. A buffer must stay valid until then.
class IStepIO {
 public:
  virtual ~IStepIO() = default;

  /// Whether each buffer holds its tensor for the whole step, or for one batch of one replica.
  virtual bool holdsWholeStep() const = 0;

  /// The session does not write to this buffer.
  virtual StepBuffer in(const TensorId& id) = 0;
  virtual void inComplete(const TensorId& /*id*/) {}
  virtual StepBuffer out(const TensorId& id) = 0;
  virtual void outComplete(const TensorId& /*id*/) {}
};

}  // namespace willow
