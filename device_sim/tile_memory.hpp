// The tiles' private memories, which know of each byte whether anything has written it.
#pragma once

#include <memory>

#include "willow/device_sim/access.hpp"

namespace willow::sim {

/// Buffers start at multiples of this. Threads may then work on different buffers of one tile at once.
inline constexpr int64_t kBufferAlignment = 8;

/// One tile's bytes. Every access is checked against the tile's bounds.
class Tile {
 public:
  Tile(int number, std::byte* bytes, uint8_t* written, int64_t size)
      : number_(number), bytes_(bytes), written_(written), size_(size) {}

  /// The first element. Throws if any byte of the pattern is unwritten.
  const std::byte* read(int64_t address, const Access& access) const;
  /// The first element. The pattern's bytes count as written from now on.
  std::byte* write(int64_t address, const Access& access) const;
  /// Makes those bytes count as unwritten.
  void forget(int64_t address, int64_t bytes) const;
  /// Takes on another tile's buffer: its bytes, and which of them are written.
  void mirror(int64_t address, const Tile& other, int64_t otherAddress, int64_t bytes) const;

 private:
  void checkBounds(int64_t begin, int64_t end) const;
  bool isWritten(int64_t begin, int64_t end) const;

  int number_;
  std::byte* bytes_;
  /// A bit for each byte.
  uint8_t* written_;
  int64_t size_;
};

/// The system commits a page only when it is first touched.
class TileMemory {
 public:
  TileMemory(int tiles, int64_t tileBytes);

  Tile operator[](int tile) const;

 private:
  int tiles_;
  int64_t tileBytes_;
  int64_t stride_;
  std::shared_ptr<std::byte> block_;
};

}  // namespace willow::sim
