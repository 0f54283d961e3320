// Lists, dicts and None, to and from the parts that a run takes and gives for them. Every call needs the GIL.
#pragma once

#include <nanobind/nanobind.h>

#include "willow/values.hpp"

namespace willow::python {

class Containers {
 public:
  explicit Containers(const Engine& engine) : inputs_(engine.inputs()), outputs_(engine.outputs()) {}

  /// False where all inputs and outputs are known to be tensors.
  bool areNeeded() const;
  /// By what the model declares for each input.
  NamedTensors toFeed(const nanobind::dict& objects) const;
  /// In the order of the outputs.
  nanobind::dict toObjects(const NamedTensors& results) const;

 private:
  AnyValue toValue(nanobind::handle object, std::string_view name) const;

  std::vector<TensorSpec> inputs_, outputs_;
};

}  // namespace willow::python
