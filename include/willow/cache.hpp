// Looking after an engine cache's folder. Files in it that are not Willow's entries are never touched.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

namespace willow {

struct CacheEntry {
  std::filesystem::path path;
  int64_t bytes = 0;
  std::filesystem::file_time_type lastUsed;
  /// "executable", "source" (a copy of a model's file) or "interface" (its inputs and outputs); or "damaged".
  std::string kind;
  /// The model's name when the entry was made and, for an executable, its target and example shapes.
  std::string label;
};

/// The most recently used first. A folder that does not exist has none.
std::vector<CacheEntry> listCache(const std::filesystem::path& folder);

/// Removes the entries, and returns them. Engines that are using one are not harmed.
std::vector<CacheEntry> clearCache(const std::filesystem::path& folder);

}  // namespace willow
