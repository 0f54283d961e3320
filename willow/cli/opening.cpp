// Opens an engine, with a line of progress.
#include "opening.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <cstdio>

namespace willow::cli {
namespace {

/// Goes to the start of the terminal's line, and erases it.
constexpr const char* kEraseLine = "\r\033[K";

void showProgress(double done, std::string_view stage) {
  std::fputs(kEraseLine, stderr);
  if (done < 1) fmt::print(stderr, "Compiling: {:3.0f}%, {}", 100 * done, stage);
}

}  // namespace

Engine openEngine(const ModelArguments& model) {
  CompileOptions options = model.options;
  if (isatty(STDERR_FILENO)) options.progress = showProgress;
  try {
    return model.exported ? Engine::load(model.path, options) : Engine::compile(model.path, options);
  } catch (...) {
    if (options.progress) std::fputs(kEraseLine, stderr);
    throw;
  }
}

}  // namespace willow::cli
