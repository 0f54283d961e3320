#include "willow/support/hash.hpp"

#include <fmt/core.h>
#include <xxhash.h>
#if __has_include(<xxh_x86dispatch.h>) && defined(__x86_64__)
// Makes XXH3 use the widest vectors that the processor has.
#include <xxh_x86dispatch.h>
#endif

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
