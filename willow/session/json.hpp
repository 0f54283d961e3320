// What the session layer stores in JSON or its binary form, behind functions that keep the JSON library out of sight.
#pragma once

#include "willow/onnx/import/importer.hpp"

namespace willow::session {

/// For the cache, so only this build reads it.
std::string encodeInterface(const importer::Interface& interface);
importer::Interface decodeInterface(std::string_view bytes);

/// For the cache's key.
std::string encodePictures(const CompileOptions& options);

/// The table of contents of an exported executable, as docs/executables.md gives it.
struct Manifest {
  struct Section {
    std::string kind;
    std::string name;
    int64_t bytes = 0;
    std::string checksum;
  };

  /// Only those that an export keeps are written, and `decodeManifest` sets only those.
  CompileOptions options;
  std::vector<Section> sections;
};

std::string encodeManifest(const Manifest& manifest);
Manifest decodeManifest(std::string_view text, CompileOptions others);

}  // namespace willow::session
