// The ways to give a session its buffers: arrays for a whole step, callbacks for each batch, and buffers for weights.
#pragma once

#include <functional>
#include <map>

#include "willow/iarray.hpp"
#include "willow/istepio.hpp"

namespace willow {

/// Refers to an array for each input and anchor. Arrays under other ids are ignored.
class StepIO : public IStepIO {
 public:
  StepIO(std::map<TensorId, IArray&> inputs, std::map<TensorId, IArray&> outputs)
      : inputs_(std::move(inputs)), outputs_(std::move(outputs)) {}

  bool holdsWholeStep() const override { return true; }
  StepBuffer in(const TensorId& id) override;
  StepBuffer out(const TensorId& id) override;

 private:
  std::map<TensorId, IArray&> inputs_;
  std::map<TensorId, IArray&> outputs_;
};

/// Each callback is called once for a tensor and batch, on the thread that called `run`.
class StepIOCallback : public IStepIO {
 public:
  /// `prefetch` is always false: a session asks for an input when it needs it.
  using InputCallback = std::function<ConstVoidData(TensorId id, bool prefetch)>;
  using InputCompleteCallback = std::function<void(TensorId id)>;
  using OutputCallback = std::function<MutableVoidData(TensorId id)>;
  using OutputCompleteCallback = std::function<void(TensorId id)>;

  StepIOCallback(InputCallback input, InputCompleteCallback inputComplete, OutputCallback output,
                 OutputCompleteCallback outputComplete);

  bool holdsWholeStep() const override { return false; }
  StepBuffer in(const TensorId& id) override;
  void inComplete(const TensorId& id) override { inputComplete_(id); }
  StepBuffer out(const TensorId& id) override;
  void outComplete(const TensorId& id) override { outputComplete_(id); }

 private:
  InputCallback input_;
  InputCompleteCallback inputComplete_;
  OutputCallback output_;
  OutputCompleteCallback outputComplete_;
};

/// Refers to a buffer for each of some weights. Its type and element count must be the weight's.
class WeightsIO {
 public:
  void insert(const TensorId& id, const MutableVoidData& buffer) { buffers_[id] = buffer; }
  bool contains(const TensorId& id) const { return buffers_.contains(id); }
  /// Throws if there is none for that id.
  MutableVoidData weight(const TensorId& id) const;
  const std::map<TensorId, MutableVoidData>& buffers() const { return buffers_; }

 private:
  std::map<TensorId, MutableVoidData> buffers_;
};

}  // namespace willow
