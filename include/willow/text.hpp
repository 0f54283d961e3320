// Wording for messages and tables.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace willow {

/// " (did you mean 'x'?)" with the nearest of `known`, or nothing if none is near.
std::string suggestion(std::string_view name, std::span<const std::string> known);

/// Text from a model or a file, with escapes for control characters and for bytes that are not UTF-8.
std::string printable(std::string_view text);

/// As in "12.3 MB", with that unit after the prefix.
std::string withPrefix(double amount, std::string_view unit);
inline std::string describeBytes(uint64_t bytes) { return withPrefix(static_cast<double>(bytes), "B"); }

}  // namespace willow
