// Shapes for the inputs whose sizes a model leaves open.
#pragma once

#include <map>

#include "willow/tensorinfo.hpp"

namespace willow {

class InputShapeInfo {
 public:
  /// Fixes an input's shape, for one batch. The type, and the sizes that the model does fix, must be the model's.
  void add(const TensorId& id, const TensorInfo& info) { infos_[id] = info; }
  bool has(const TensorId& id) const { return infos_.contains(id); }
  const std::map<TensorId, TensorInfo>& getInfos() const { return infos_; }

 private:
  std::map<TensorId, TensorInfo> infos_;
};

}  // namespace willow
