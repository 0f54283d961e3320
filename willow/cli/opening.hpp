// Making an engine from the file that a command line names.
#pragma once

#include "arguments.hpp"

namespace willow::cli {

/// Compiles a model, or loads an exported executable. A compile shows its progress on stderr, if that is a terminal.
Engine openEngine(const ModelArguments& model);

}  // namespace willow::cli
