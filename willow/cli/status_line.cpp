#include "status_line.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <cstdio>
#include <string>
#include <utility>

namespace willow::cli {

void StatusLine::show(std::string_view text) {
  static std::string shown;
  if (!isatty(STDERR_FILENO) || std::exchange(shown, text) == text) return;
  // Goes to the start of the line, and erases it.
  fmt::print(stderr, "\r\033[K{}", text);
}

}  // namespace willow::cli
