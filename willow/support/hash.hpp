// 128-bit content hashes, the same in every process.
#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace willow {

struct Hash {
  uint64_t low = 0;
  uint64_t high = 0;

  static Hash of(std::string_view bytes);
  static Hash of(const void* data, int64_t bytes) { return of({static_cast<const char*>(data), size_t(bytes)}); }

  /// The hash of this one followed by another value.
  [[nodiscard]] Hash then(const Hash& next) const;
  [[nodiscard]] Hash then(std::string_view text) const { return then(of(text)); }
  [[nodiscard]] Hash then(int64_t number) const { return then(Hash{static_cast<uint64_t>(number), 0}); }

  std::string hex() const;
  auto operator<=>(const Hash&) const = default;
};

}  // namespace willow
