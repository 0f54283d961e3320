#include "destinations.hpp"

#include <fmt/core.h>

#include <boost/algorithm/string/case_conv.hpp>
#include <set>

#include "command_line.hpp"
#include "willow/engine.hpp"

namespace willow::cli {

namespace fs = std::filesystem;

std::string extensionOf(const fs::path& path) { return boost::to_lower_copy(path.extension().string()); }

Paths filesOfModel(const fs::path& model) {
  Paths files{model};
  for (const std::string& location : summarizeModel(model).externalFiles)
    files.push_back(model.parent_path() / location);
  return files;
}

void makeFolder(const fs::path& folder) {
  std::error_code failure;
  if (!folder.empty()) fs::create_directories(folder, failure);
  if (failure) throw Error(fmt::format("{}: cannot make the folder: {}", folder.string(), failure.message()));
}

void prepareDestinations(Paths destinations, const Paths& sources) {
  std::erase(destinations, "");
  std::set<fs::path> taken;
  for (const fs::path& destination : destinations) {
    std::error_code absent;
    if (std::ranges::any_of(sources,
                            [&](const fs::path& source) { return fs::equivalent(source, destination, absent); }))
      throw UsageError(fmt::format("writing {} would replace what is read from it", destination.string()));
    if (!fs::is_other(destination, absent) &&
        !taken.insert(fs::weakly_canonical(fs::absolute(destination), absent)).second)
      throw UsageError(fmt::format("{} is given for two files to write", destination.string()));
  }
  for (const fs::path& destination : destinations) makeFolder(destination.parent_path());
}

}  // namespace willow::cli
