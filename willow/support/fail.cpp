#include "willow/support/fail.hpp"

namespace willow {

void failFormatted(fmt::string_view format, fmt::format_args arguments) {
  throw Error(fmt::vformat(format, arguments));
}

void addPlace(Error& error, const std::string& place) { error = Error(place + ": " + error.what()); }

}  // namespace willow
