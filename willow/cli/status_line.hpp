// Showing progress on a terminal.
#pragma once

#include <string_view>

namespace willow::cli {

/// One line on stderr, which each call replaces and the end erases. Nothing shows unless that is a terminal.
class StatusLine {
 public:
  StatusLine() = default;
  StatusLine(const StatusLine&) = delete;
  ~StatusLine() { show(""); }
  static void show(std::string_view text);
};

}  // namespace willow::cli
