// From a classifier's scores to the names of its classes.
#pragma once

#include <filesystem>

#include "willow/tensor.hpp"

namespace willow {

/// One for each line of a file in UTF-8. A byte-order mark, space around a label, and blank lines at the end are
/// dropped.
std::vector<std::string> readLabels(const std::filesystem::path& path);

struct RankedClass {
  int64_t index = 0;
  std::string label;
  /// The score itself, if all lie from 0 to 1. Otherwise their softmax.
  double probability = 0;
};

/// The best `count` classes for each item of the batch, best first. The scores are [classes] or [batch, classes], with
/// any more axes of size 1. Throws unless there is a label for each class.
std::vector<std::vector<RankedClass>> topClasses(const Tensor& scores, std::span<const std::string> labels,
                                                 int count = 5);

}  // namespace willow
