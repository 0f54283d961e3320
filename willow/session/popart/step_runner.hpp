// Running the batches of a step on an engine, straight from and into the caller's buffers wherever their types allow.
#pragma once

#include "willow/dataflow.hpp"
#include "willow/engine.hpp"
#include "willow/istepio.hpp"
#include "willow/session/popart/cycle_counter.hpp"

namespace willow::popart {

/// A tensor whose rank is not known gets one open size.
TensorInfo infoOf(const TensorSpec& spec);

/// A step with the same buffers as the one before allocates nothing, unless an anchor's shape depends on data.
class StepRunner {
 public:
  /// The engine's outputs are the anchors. Throws if an input's shape is not fixed.
  StepRunner(Engine engine, const DataFlow& dataFlow, int64_t replicas);

  void run(IStepIO& io, CycleCounter& counter);

 private:
  /// An input or an anchor.
  struct Port {
    /// Checks the caller's buffer, and finds in it the place of value number `index`, which has `count` elements.
    StepBuffer locate(const StepBuffer& buffer, bool wholeStep, int64_t index, int64_t count) const;
    /// Where the engine finds or leaves the value when the caller's buffer will not do.
    void* staging();

    TensorId id;
    /// As in "input 'x'".
    std::string label;
    TensorInfo info;
    /// The elements of one value, or -1 where only a run tells.
    int64_t size = -1;
    /// How many values a step reads or returns.
    int64_t values = 0;
    Tensor stagingTensor;
  };

  struct Anchor : Port {
    /// The last of each `period` batches is returned.
    int period = 1;
    /// For Sum: each replica's total so far, in a wide type.
    std::vector<Tensor> totals;
    /// The caller's buffer for the batch in progress, if that is returned.
    std::optional<StepBuffer> buffer;
  };

  /// What the engine is called with. Making a Tensor allocates, so each is kept for as long as its buffer stays put.
  struct Call {
    NamedTensors feed;
    NamedTensors outputs;
  };

  void checkBuffers(IStepIO& io) const;
  void bindInputs(IStepIO& io, int64_t index, Call& call);
  void bindAnchors(IStepIO& io, int batch, int64_t replica, Call& call);
  void deliver(Anchor& anchor, const Tensor& value, bool wholeStep, int batch, int64_t replica) const;
  int64_t indexOf(const Anchor& anchor, int batch, int64_t replica) const;
  bool claim(const StepBuffer& place);

  Engine engine_;
  int batches_;
  int64_t replicas_;
  std::vector<Port> inputs_;
  std::vector<Anchor> anchors_;
  /// Whether the engine adds outputs of its own making to a Call.
  bool engineAllocates_ = false;
  std::vector<Call> calls_;
  /// The caller's memory that the engine is given for the batch in progress, as address ranges.
  std::vector<std::pair<uintptr_t, uintptr_t>> claimed_;
};

}  // namespace willow::popart
