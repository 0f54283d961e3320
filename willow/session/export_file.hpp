// Exported executables. Users keep these for years: docs/executables.md fixes the format.
#pragma once

#include "willow/runtime/image.hpp"
#include "willow/session/json.hpp"
#include "willow/session/model_source.hpp"

namespace willow::session {

struct ExportContent {
  CompileOptions options;
  importer::ModelFiles files;
  /// Those that were set since the model was read.
  NamedTensors weights;
  /// Names the build and the target that can run the images.
  std::string tag;
  std::vector<runtime::Image> images;
};

void writeExport(const std::filesystem::path& path, const ExportContent& content, int threads,
                 std::filesystem::perms permissions);

bool startsLikeExport(const std::filesystem::path& path);

/// An exported file, open. It is the user's, so nothing in it is mapped, and all that is read from it is checked.
class ExportFile {
 public:
  /// Takes a file that `startsLikeExport`. `local` gives the options that the file does not keep.
  ExportFile(const std::filesystem::path& path, const CompileOptions& local);

  const CompileOptions& options() const { return manifest_.options; }
  ModelOrigin origin() const;
  NamedTensors weights() const;
  /// None, unless they bear that tag. Either way, it checks the sections that the other methods do not read.
  std::vector<runtime::Image> images(const std::string& tag) const;

 private:
  size_t find(const ModelOrigin::File& file) const;
  Hash verify(size_t section) const;
  SharedBytes read(size_t section) const;
  Hash check(size_t section, const Hash& found) const;

  std::filesystem::path path_;
  std::shared_ptr<const InputFile> file_;
  Manifest manifest_;
  std::vector<int64_t> offsets_;
};

}  // namespace willow::session
