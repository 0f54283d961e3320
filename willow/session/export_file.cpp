#include "willow/session/export_file.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <set>
#include <utility>

#include "willow/onnx/import/tensor_proto.hpp"
#include "willow/support/checksum.hpp"
#include "willow/support/fail.hpp"

namespace willow::session {
namespace {

namespace fs = std::filesystem;

/// A transfer in text mode changes the first and the last byte, and no protobuf message starts with the first.
constexpr std::array<char, 8> kMagic{'\x8f', 'W', 'I', 'L', 'L', 'O', 'W', '\n'};
constexpr uint64_t kVersion = 1;

struct Header {
  std::array<char, 8> magic = kMagic;
  uint64_t version = kVersion;
  int64_t manifestBytes = 0;
  Hash manifestChecksum;
};
static_assert(sizeof(Header) == 40 && std::endian::native == std::endian::little);

[[noreturn]] void failDamaged(std::string_view how) { fail("the exported executable is damaged: {}", how); }

}  // namespace

void writeExport(const fs::path& path, const ExportContent& content, int threads, fs::perms permissions) {
  Manifest manifest{content.options};
  std::vector<runtime::Pieces> sections;
  const auto add = [&](const char* kind, const std::string& name, runtime::Pieces pieces) {
    manifest.sections.push_back({kind, name, pieces.size(), checksum(pieces.views, threads).hex()});
    sections.push_back(std::move(pieces));
  };
  const auto whole = [](const SharedBytes& bytes) { return runtime::Pieces{{bytes.bytes}, {bytes.owner}}; };
  add("model", "", whole(content.files.model));
  for (const auto& [location, bytes] : content.files.external) add("external", location, whole(bytes));
  for (const NamedTensor& weight : content.weights)
    add("weight", "", whole(SharedBytes::of(importer::serializeTensorProto(weight))));
  add("compiled", content.tag, runtime::joinImages(content.images));

  const std::string text = encodeManifest(manifest);
  const Header header{kMagic, kVersion, std::ssize(text), checksum(text, 1)};
  std::vector<std::string_view> parts{{reinterpret_cast<const char*>(&header), sizeof header}, text};
  for (const runtime::Pieces& section : sections) parts.insert(parts.end(), section.views.begin(), section.views.end());
  // If the folder cannot be made, writing says why.
  std::error_code ignored;
  fs::create_directories(path.parent_path(), ignored);
  writeFileAtomically(path, parts, {.durable = true, .permissions = permissions});
}

bool startsLikeExport(const fs::path& path) {
  const InputFile file(path);
  std::array<char, 8> magic{};
  if (file.size() >= std::ssize(magic)) file.read(0, magic);
  return magic == kMagic;
}

ExportFile::ExportFile(const fs::path& path, const CompileOptions& local)
    : path_(path), file_(std::make_shared<InputFile>(path)) {
  Header header;
  if (file_->size() < sizeof header) failDamaged("it is cut short");
  file_->read(0, {reinterpret_cast<char*>(&header), sizeof header});
  if (header.version != kVersion) {
    fail("its format is version {}, and this release reads version {}: it is from a later one, or damaged",
         header.version, kVersion);
  }
  int64_t offset = sizeof header;
  const auto advance = [&](int64_t bytes) {
    if (bytes < 0 || bytes > file_->size() - offset) failDamaged("it is cut short");
    return std::exchange(offset, offset + bytes);
  };
  const SharedBytes text = file_->read(advance(header.manifestBytes), header.manifestBytes, 1);
  if (checksum(text.bytes, 1) != header.manifestChecksum) failDamaged("its manifest does not match its checksum");
  manifest_ = decodeManifest(text.bytes, local);
  for (const Manifest::Section& section : manifest_.sections) offsets_.push_back(advance(section.bytes));
  if (offset != file_->size()) failDamaged("it goes on after its last section");
  std::set<std::pair<std::string, std::string>> seen;
  for (const auto& [kind, name, bytes, sum] : manifest_.sections) {
    if (kind != "model" && kind != "external" && kind != "weight" && kind != "compiled")
      failDamaged("a section is of an unknown kind");
    if (kind != "weight" && !seen.emplace(kind, kind == "model" ? "" : name).second)
      failDamaged(fmt::format("a {} section is repeated", kind));
  }
}

size_t ExportFile::find(const ModelOrigin::File& file) const {
  const auto found = std::ranges::find_if(manifest_.sections, [&](const Manifest::Section& section) {
    return file ? section.kind == "external" && section.name == *file : section.kind == "model";
  });
  if (found == manifest_.sections.end()) failDamaged(fmt::format("it lacks {}", file.value_or("the model")));
  return found - manifest_.sections.begin();
}

Hash ExportFile::check(size_t section, const Hash& found) const {
  const Manifest::Section& entry = manifest_.sections[section];
  if (found.hex() != entry.checksum) failDamaged(fmt::format("its {} section does not match its checksum", entry.kind));
  return found;
}

Hash ExportFile::verify(size_t section) const {
  return check(section, checksum(*file_, offsets_[section], manifest_.sections[section].bytes, options().threads));
}

SharedBytes ExportFile::read(size_t section) const {
  SharedBytes copy = file_->read(offsets_[section], manifest_.sections[section].bytes, options().threads);
  check(section, checksum(copy.bytes, options().threads));
  return copy;
}

ModelOrigin ExportFile::origin() const {
  const auto self = std::make_shared<const ExportFile>(*this);
  return {path_.filename(), [self](const ModelOrigin::File& file) { return self->verify(self->find(file)); },
          [self](const ModelOrigin::File& file) { return self->read(self->find(file)); }};
}

NamedTensors ExportFile::weights() const {
  NamedTensors weights;
  for (size_t section = 0; section < offsets_.size(); ++section) {
    if (manifest_.sections[section].kind != "weight") continue;
    const NamedTensor weight = importer::parseTensorProto(read(section).bytes);
    weights.set(weight.name, weight.tensor);
  }
  return weights;
}

std::vector<runtime::Image> ExportFile::images(const std::string& tag) const {
  std::vector<runtime::Image> images;
  for (size_t section = 0; section < offsets_.size(); ++section) {
    const Manifest::Section& entry = manifest_.sections[section];
    if (entry.kind != "compiled") continue;
    if (entry.name == tag) {
      images = runtime::splitImages(read(section));
    } else {
      verify(section);
    }
  }
  return images;
}

}  // namespace willow::session
