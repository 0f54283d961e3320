// The files that a command writes, kept apart from those that it reads.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace willow::cli {

using Paths = std::vector<std::filesystem::path>;

/// With its dot, in lower case.
std::string extensionOf(const std::filesystem::path& path);

/// An ONNX model's file, and those of its external data.
Paths filesOfModel(const std::filesystem::path& model);

void makeFolder(const std::filesystem::path& folder);

/// Throws if a destination is one of the sources, or another destination. Then it makes their folders. Empty paths are
/// passed over.
void prepareDestinations(Paths destinations, const Paths& sources);

}  // namespace willow::cli
