// The hash of a large content, taken across threads in bounded chunks.
#pragma once

#include "willow/support/files.hpp"
#include "willow/support/hash.hpp"

namespace willow {

/// Exported executables store these, so the definition, in docs/executables.md, is fixed.
/// This one is of the parts one after another.
Hash checksum(std::span<const std::string_view> parts, int threads);
inline Hash checksum(std::string_view bytes, int threads) { return checksum({&bytes, 1}, threads); }
/// Keeps no more of the file in memory than a chunk for each thread.
Hash checksum(const InputFile& file, int64_t offset, int64_t size, int threads);

}  // namespace willow
