// Raising errors, and adding to them where they happened.
#pragma once

#include <fmt/core.h>

#include <string>

#include "willow/datatype.hpp"
#include "willow/error.hpp"

namespace willow {

[[noreturn]] void failFormatted(fmt::string_view format, fmt::format_args arguments);

/// Throws an Error with a `{}`-formatted message.
template <class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... arguments) {
  failFormatted(format, fmt::make_format_args(arguments...));
}

/// Puts "`place`: " before the message of an error, which keeps its type.
void addPlace(Error& error, const std::string& place);

/// Runs `body`. An Error that leaves it gains `place()` as a prefix.
template <class Place, class Body>
decltype(auto) withPlace(const Place& place, const Body& body) {
  try {
    return body();
  } catch (Error& error) {
    addPlace(error, place());
    throw;
  }
}

}  // namespace willow

template <>
struct fmt::formatter<willow::DataType> : fmt::formatter<fmt::string_view> {
  auto format(willow::DataType type, fmt::format_context& context) const {
    return fmt::format_to(context.out(), "{}", toString(type));
  }
};
