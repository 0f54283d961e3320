#include "willow/support/external_data.hpp"

#include <algorithm>
#include <vector>

#include "willow/support/fail.hpp"

namespace willow {
namespace {

namespace fs = std::filesystem;

/// The model's folder, the one that it really lies in, and the stores of a Hugging Face cache that it is in.
std::vector<fs::path> homesOf(const fs::path& model) {
  std::vector<fs::path> homes{resolved(model.parent_path()), resolved(model).parent_path()};
  for (fs::path folder = homes.front(); folder.has_relative_path(); folder = folder.parent_path()) {
    if (folder.filename() != "snapshots") continue;
    const fs::path repository = folder.parent_path();
    homes.insert(homes.end(), {repository / "blobs", repository.parent_path() / "blobs"});
  }
  return homes;
}

}  // namespace

fs::path resolved(const fs::path& path) {
  std::error_code problem;
  fs::path result = fs::weakly_canonical(fs::current_path(problem) / path, problem);
  if (problem) fail("{}: {}", path.string(), problem.message());
  return result;
}

fs::path externalPath(const fs::path& model, std::string_view location) {
  const fs::path path = fs::path(location).lexically_normal();
  if (path.empty() || path.is_absolute() || *path.begin() == ".." || location.find('\0') != std::string_view::npos) {
    fail("the external data '{}' does not lie in the model's folder", location);
  }
  const fs::path file = resolved(model.parent_path() / path);
  const auto holdsIt = [&](const fs::path& home) { return std::ranges::mismatch(home, file).in1 == home.end(); };
  if (std::ranges::none_of(homesOf(model), holdsIt))
    fail("the external data '{}' is a link to {}, which does not lie in the model's folder", location, file.string());
  return model.parent_path() / path;
}

}  // namespace willow
