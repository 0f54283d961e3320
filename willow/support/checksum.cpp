#include "willow/support/checksum.hpp"

#include <algorithm>
#include <vector>

#include "willow/support/memory.hpp"
#include "willow/support/thread_pool.hpp"

namespace willow {
namespace {

/// A chunk that is read from a file is still in the level-2 cache when it is hashed.
constexpr int64_t kChunkBytes = 256 << 10;

/// `chunkAt(offset, size, buffer)` gives those bytes, and may put them in `buffer`.
template <class ChunkAt>
Hash hashChunks(int64_t size, int threads, const ChunkAt& chunkAt) {
  std::vector<Hash> hashes(ceilDiv(size, kChunkBytes));
  const int64_t bufferBytes = std::min(size, kChunkBytes);
  const std::shared_ptr<std::byte> buffers = allocate(std::min<int64_t>(threads, std::ssize(hashes)) * bufferBytes);
  Team(threads).run(std::ssize(hashes), [&](int64_t chunk, int member) {
    const int64_t offset = chunk * kChunkBytes;
    char* buffer = reinterpret_cast<char*>(buffers.get()) + member * bufferBytes;
    hashes[chunk] = Hash::of(chunkAt(offset, std::min(kChunkBytes, size - offset), buffer));
  });
  return Hash::of(hashes.data(), static_cast<int64_t>(hashes.size() * sizeof(Hash)));
}

}  // namespace

Hash checksum(std::span<const std::string_view> parts, int threads) {
  std::vector<int64_t> starts{0};
  for (const std::string_view part : parts) starts.push_back(starts.back() + std::ssize(part));
  return hashChunks(starts.back(), threads, [&](int64_t offset, int64_t size, char* buffer) {
    auto part = std::ranges::upper_bound(starts, offset) - starts.begin() - 1;
    if (offset + size <= starts[part + 1]) return parts[part].substr(offset - starts[part], size);
    for (int64_t copied = 0; copied < size; ++part) {
      copied += static_cast<int64_t>(parts[part].copy(buffer + copied, size - copied, offset + copied - starts[part]));
    }
    return std::string_view(buffer, size);
  });
}

Hash checksum(const InputFile& file, int64_t offset, int64_t size, int threads) {
  return hashChunks(size, threads, [&](int64_t start, int64_t count, char* buffer) {
    file.read(offset + start, std::span(buffer, count));
    return std::string_view(buffer, count);
  });
}

}  // namespace willow
