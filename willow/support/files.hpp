// Reading, mapping and atomically writing files. Errors name the file.
#pragma once

#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>

namespace willow {

/// Immutable bytes, and whatever keeps them alive.
struct SharedBytes {
  std::string_view bytes;
  std::shared_ptr<const void> owner;

  static SharedBytes of(std::string bytes);
  SharedBytes slice(size_t offset, size_t size) const { return {bytes.substr(offset, size), owner}; }
};

/// A copy of a file's content.
SharedBytes readFile(const std::filesystem::path& path);

/// Maps a file read-only. Only for files that are never changed in place, since cutting one short kills its readers.
SharedBytes mapFile(const std::filesystem::path& path);

/// Writes `parts` one after another under a temporary name, and renames that, so no reader sees half a file.
void writeFileAtomically(const std::filesystem::path& path, std::span<const std::string_view> parts);
inline void writeFileAtomically(const std::filesystem::path& path, std::string_view content) {
  writeFileAtomically(path, {&content, 1});
}

}  // namespace willow
