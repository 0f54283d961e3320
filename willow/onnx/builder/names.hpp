// Handing out names that are unique in a model.
#pragma once

#include <string>
#include <unordered_map>
#include <unordered_set>

namespace willow::authoring {

class UniqueNames {
 public:
  /// The first of `base`, `base/1`, `base/2`, … that is free, in amortised constant time. It stays free until taken.
  std::string propose(const std::string& base) {
    for (int& suffix = suffixes_[base];; ++suffix) {
      std::string name = suffix == 0 ? base : base + "/" + std::to_string(suffix);
      if (!taken_.contains(name)) return name;
    }
  }

  void take(const std::string& name) { taken_.insert(name); }
  void release(const std::string& name) { taken_.erase(name); }

 private:
  std::unordered_set<std::string> taken_;
  /// For each base, the suffix at which the latest search ended.
  std::unordered_map<std::string, int> suffixes_;
};

}  // namespace willow::authoring
