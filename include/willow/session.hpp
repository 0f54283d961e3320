// PopART's way to run a model: steps of several batches, between buffers that the caller owns.
#pragma once

#include <memory>
#include <set>
#include <string>

#include "willow/dataflow.hpp"
#include "willow/devicemanager.hpp"
#include "willow/error.hpp"
#include "willow/inputshapeinfo.hpp"
#include "willow/logging.hpp"
#include "willow/patterns/patterns.hpp"
#include "willow/sessionoptions.hpp"
#include "willow/stepio.hpp"

namespace willow {

/// A layer on Engine. Calls from several threads take turns: to run on many at once, use an Engine.
class InferenceSession {
 public:
  /// `model` is a path or the serialised model. `name`, if given, starts the messages of the session's errors.
  static std::unique_ptr<InferenceSession> createFromOnnxModel(const std::string& model, const DataFlow& dataFlow,
                                                               const std::shared_ptr<DeviceInfo>& device,
                                                               const InputShapeInfo& inputShapeInfo = {},
                                                               const SessionOptions& options = {},
                                                               const Patterns& patterns = {},
                                                               const std::string& name = {});
  InferenceSession(const InferenceSession&) = delete;
  InferenceSession& operator=(const InferenceSession&) = delete;
  ~InferenceSession();

  /// Compiles the model, or reads its executable from the cache. Throws `memory_allocation_err` if it does not fit a
  /// tile accelerator. Weights go to the tiles in the first run, so `loadEngine` has nothing to leave out.
  void prepareDevice(bool loadEngine = true);
  /// Runs one step. Throws before `prepareDevice`, and on an offline device. With a StepIO, a wrong count or type
  /// throws before any batch runs.
  void run(IStepIO& io, const std::string& debugName = {});

  /// Prepares the device if need be, and writes the executable with the device's weights. It makes missing folders.
  void compileAndExport(const std::string& path);
  /// Replaces the session's model, weights, patterns and `constantWeights` with the file's, so that `prepareDevice` has
  /// nothing to compile. Throws, and changes nothing, if the file lacks an anchor, contradicts the InputShapeInfo, or
  /// is for another machine or number of replicas.
  void loadExecutableFromFile(const std::string& path);

  // The weights are the model's initializers. The host has a copy of them, and so has the device, which runs use.
  // `prepareDevice` gives the device the host's. No change of weights compiles anything.

  /// From the host's copy into the buffers.
  void readWeights(const WeightsIO& io);
  /// From the buffers into the host's copy, all or none. Needs `constantWeights = false`.
  void writeWeights(const WeightsIO& io);
  /// The same from the initializers of a model, given as a path or as bytes.
  void resetHostWeights(const std::string& model, bool ignoreUnknownWeights = false);
  /// From the host's copy to the device's. Always allowed.
  void weightsFromHost();
  /// From the device's copy to the host's.
  void weightsToHost();
  /// Prepares the device if need be, and writes the ONNX model with the device's weights.
  void modelToHost(const std::string& path);

  /// Every tensor of the model, also those that were fused away. After a cache hit or a load: inputs, weights and
  /// anchors.
  std::set<TensorId> getAllTensorIds() const;
  bool hasInfo(const TensorId& id) const;
  /// The type and shape of one batch. This may compile the model early, where nothing less tells the shape.
  TensorInfo getInfo(const TensorId& id) const;
  /// The shape of an anchor's buffer for a whole step: [returned batches, replicas, …], less those two where they
  /// are 1.
  TensorInfo getAnchorInfo(const TensorId& id) const;
  /// The engine's report, as JSON. Throws before `prepareDevice`.
  std::string getSummaryReport() const;
  /// The cycles that the latest step's batches took, without its callbacks. Needs `instrumentWithHardwareCycleCounter`.
  /// An offline device gives its estimate for a step.
  uint64_t getCycleCount() const;
  /// Makes the random ops that have no `seed` repeatable: the steps that follow give the same values for the same seed.
  void setRandomSeed(uint64_t seed);

 private:
  class State;
  explicit InferenceSession(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

using Session = InferenceSession;

}  // namespace willow
