#include "willow/support/hash.hpp"

#include <fmt/core.h>
#include <xxhash.h>

#include <array>

namespace willow {

Hash Hash::of(std::string_view bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return {hash.low64, hash.high64};
}

Hash Hash::then(const Hash& next) const {
  const std::array both{*this, next};
  return of(both.data(), sizeof both);
}

std::string Hash::hex() const { return fmt::format("{:016x}{:016x}", high, low); }

}  // namespace willow
