// The command line of `willow run`.
#pragma once

#include <filesystem>
#include <optional>

#include "commands.hpp"
#include "willow/engine.hpp"

namespace willow::cli {

struct RunOptions {
  std::filesystem::path model;
  CompileOptions compile;
  /// Each is `[NAME=]FILE`.
  std::vector<std::string> inputs;
  /// Empty means that the outputs are not saved.
  std::filesystem::path saveFolder;
  uint64_t seed = 0;
};

/// Prints the help and returns nothing if the arguments ask for that. Throws UsageError on bad ones.
std::optional<RunOptions> parseRunOptions(const Arguments& arguments);

}  // namespace willow::cli
