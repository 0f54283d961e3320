// What the fuzzers share. Each defines `fuzz`, which may throw only a willow::Error that names a cause.
#pragma once

#include <filesystem>
#include <string_view>

#include "willow/engine.hpp"

namespace willow::fuzzing {

void fuzz(std::string_view input);

/// One thread, and a small limit on memory.
CompileOptions modestOptions();
/// On random inputs, for a fraction of a second.
void runBriefly(const Engine& engine);
/// A file of this process with that content, until the next call.
std::filesystem::path fileOf(std::string_view content, std::string_view extension);
/// A convolution, a pool and a product.
const std::string& smallModel();

}  // namespace willow::fuzzing
