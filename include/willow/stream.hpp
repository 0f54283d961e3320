// Running a model step by step, with its recurrent state or its growing past kept between runs.
#pragma once

#include "willow/engine.hpp"

namespace willow {

/// For one caller at a time. A copy goes on from the same state on its own, and shares that state until it runs.
class Stream {
 public:
  /// `carried` maps each output that holds state to the input that takes it in the next run.
  Stream(Engine engine, std::map<std::string, std::string> carried);

  /// Returns the outputs that are not carried. A carried input that `feed` has replaces the state; one that has no
  /// state yet starts as zeros, as docs/engine.md describes. A run that throws leaves the state as it was, but for
  /// positions of a cache that it was to overwrite.
  NamedTensors run(const NamedTensors& feed, const RunOptions& options = {});

  /// Copies, by the names of the inputs. Empty before the first run.
  NamedTensors state() const;
  void reset() { state_ = {}; }

 private:
  /// One tensor of the state. A growing one has room after each of its stretches along the axis that it grows on.
  struct Held {
    Shape shape;
    /// Has that shape, or is longer along one axis. It is written to only while nothing else points at it.
    std::shared_ptr<const Tensor> storage;

    /// Moves it to storage of that shape, unless it has that and, where it `changes`, has it to itself.
    void settle(const Shape& room, bool changes);
    /// The storage under the state's own shape.
    Tensor tensor() const;
  };

  Engine engine_;
  std::map<std::string, std::string> carried_;
  /// By the names of the inputs.
  std::map<std::string, Held> state_;
};

}  // namespace willow
