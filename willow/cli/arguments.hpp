// The command lines of the subcommands. Each parser prints the help and returns nothing if the arguments ask for that,
// and throws UsageError on bad ones.
#pragma once

#include <filesystem>
#include <optional>

#include "commands.hpp"
#include "willow/engine.hpp"

namespace willow::cli {

struct ModelArguments {
  std::filesystem::path path;
  /// Whether the file is an exported executable, rather than an ONNX model.
  bool exported = false;
  CompileOptions options;
  /// Where to write the engine's report. Empty means nowhere.
  std::filesystem::path reportFile;
};

struct RunArguments {
  ModelArguments model;
  /// Each is `[NAME=]FILE`.
  std::vector<std::string> inputs;
  /// Empty means that the outputs are not saved.
  std::filesystem::path saveFolder;
  uint64_t seed = 0;
};

struct CompileArguments {
  ModelArguments model;
  std::filesystem::path destination;
};

struct CacheArguments {
  bool clear = false;
  std::filesystem::path folder;
};

std::optional<RunArguments> parseRunArguments(const Arguments& arguments);
std::optional<CompileArguments> parseCompileArguments(const Arguments& arguments);
std::optional<CacheArguments> parseCacheArguments(const Arguments& arguments);

}  // namespace willow::cli
