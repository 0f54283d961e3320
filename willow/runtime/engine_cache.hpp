// Images on disk, by a key that covers all that they depend on.
#pragma once

#include <optional>

#include "willow/runtime/image.hpp"

namespace willow::runtime {

/// An entry is published by rename and never changed, so any number of processes may share a folder and its pages.
/// The cache never fails a compile: what goes wrong with it is a warning.
class EngineCache {
 public:
  explicit EngineCache(std::filesystem::path folder) : folder_(std::move(folder)) {}

  /// Maps the entry. Absent if there is none, or if it does not match its checksum.
  std::optional<Image> find(const Hash& key) const;
  void insert(const Hash& key, const Image& image) const;

 private:
  std::filesystem::path pathOf(const Hash& key) const;

  std::filesystem::path folder_;
};

/// Differs between any two builds of Willow.
Hash buildIdentity();

}  // namespace willow::runtime
