#include "willow/device_sim/tile_memory.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>

#include "willow/support/fail.hpp"

namespace willow::sim {
namespace {

/// The bits of those of byte `index`'s eight that lie from `begin` up to `end`.
uint8_t maskOf(int64_t index, int64_t begin, int64_t end) {
  const int64_t low = std::max<int64_t>(begin - index * 8, 0), high = std::min<int64_t>(end - index * 8, 8);
  return static_cast<uint8_t>((1 << high) - (1 << low));
}

void setBits(uint8_t* bits, int64_t begin, int64_t end) {
  const int64_t first = begin / 8, last = (end - 1) / 8;
  bits[first] |= maskOf(first, begin, end);
  bits[last] |= maskOf(last, begin, end);
  if (last > first + 1) std::memset(bits + first + 1, 0xff, last - first - 1);
}

}  // namespace

void Tile::checkBounds(int64_t begin, int64_t end) const {
  if (begin < 0 || end > size_)
    fail("tile {} reaches for the bytes from {} to {}, but has {}", number_, begin, end, size_);
}

bool Tile::isWritten(int64_t begin, int64_t end) const {
  const int64_t first = begin / 8, last = (end - 1) / 8;
  const auto has = [&](int64_t index) { return (~written_[index] & maskOf(index, begin, end)) == 0; };
  // Between the ends, all are full if the first is, and each equals the next.
  return has(first) && has(last) &&
         (last <= first + 1 ||
          (has(first + 1) && std::memcmp(written_ + first + 1, written_ + first + 2, last - first - 2) == 0));
}

const std::byte* Tile::read(int64_t address, const Access& access) const {
  if (access.bytes() == 0) return bytes_;
  checkBounds(address + access.lowByte, address + access.endByte);
  if (!isWritten(address + access.lowByte, address + access.endByte)) {
    access.forEachRun(
        [&](int64_t run) {
          if (!isWritten(run, run + access.runBytes)) {
            fail("tile {} reads bytes that nothing wrote, between {} and {}", number_, run, run + access.runBytes);
          }
        },
        address);
  }
  return bytes_ + address;
}

std::byte* Tile::write(int64_t address, const Access& access) const {
  if (access.bytes() == 0) return bytes_;
  checkBounds(address + access.lowByte, address + access.endByte);
  access.forEachRun([&](int64_t run) { setBits(written_, run, run + access.runBytes); }, address);
  return bytes_ + address;
}

void Tile::forget(int64_t address, int64_t bytes) const {
  checkBounds(address, address + bytes);
  if (address % kBufferAlignment != 0) fail("a buffer of tile {} starts at the odd address {}", number_, address);
  std::memset(written_ + address / 8, 0, ceilDiv(bytes, 8));
}

void Tile::mirror(int64_t address, const Tile& other, int64_t otherAddress, int64_t bytes) const {
  forget(address, bytes);
  std::memcpy(bytes_ + address, other.bytes_ + otherAddress, bytes);
  std::memcpy(written_ + address / 8, other.written_ + otherAddress / 8, ceilDiv(bytes, 8));
}

TileMemory::TileMemory(int tiles, int64_t tileBytes)
    : tiles_(tiles), tileBytes_(tileBytes), stride_(roundUp(tileBytes, 64) + roundUp(ceilDiv(tileBytes, 8), 64)) {
  const int64_t bytes = checkedMultiply(tiles, stride_);
  void* block = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (block == MAP_FAILED) throw MemoryError(fmt::format("cannot reserve {} bytes for the simulated tiles", bytes));
  // Where huge pages are the default, a few bytes on each of thousands of tiles would commit gigabytes.
  madvise(block, bytes, MADV_NOHUGEPAGE);
  block_ = {static_cast<std::byte*>(block), [bytes](std::byte* start) { munmap(start, bytes); }};
}

Tile TileMemory::operator[](int tile) const {
  if (tile < 0 || tile >= tiles_) fail("there is no tile {}", tile);
  std::byte* bytes = block_.get() + tile * stride_;
  return {tile, bytes, reinterpret_cast<uint8_t*>(bytes + roundUp(tileBytes_, 64)), tileBytes_};
}

}  // namespace willow::sim
