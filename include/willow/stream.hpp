// Running a model step by step, with its recurrent state or its growing past kept between runs.
#pragma once

#include "willow/engine.hpp"

namespace willow {

/// For one caller at a time. A copy goes on from the same state on its own, and costs no copy of that state.
class Stream {
 public:
  /// `carried` maps each output that holds state to the input that takes it in the next run.
  Stream(Engine engine, std::map<std::string, std::string> carried);

  /// Returns the outputs that are not carried. A carried input that `feed` has replaces the state; one that has no
  /// state yet starts as zeros, as docs/engine.md describes. A run that throws leaves the state as it was.
  NamedTensors run(const NamedTensors& feed, const RunOptions& options = {});

  /// Copies, by the names of the inputs. Empty before the first run.
  NamedTensors state() const;
  void reset() { state_ = {}; }

 private:
  Engine engine_;
  std::map<std::string, std::string> carried_;
  /// Never written to, so copies of the stream can share it.
  NamedTensors state_;
};

}  // namespace willow
