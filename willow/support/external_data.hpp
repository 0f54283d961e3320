// Which files a model may name as its external data.
#pragma once

#include <filesystem>
#include <string_view>

namespace willow {

/// Absolute, with links followed as far as the path exists.
std::filesystem::path resolved(const std::filesystem::path& path);

/// The file at that location. Throws unless it belongs with the model, so that a model cannot read its user's other
/// files.
std::filesystem::path externalPath(const std::filesystem::path& model, std::string_view location);

}  // namespace willow
