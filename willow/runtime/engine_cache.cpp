// An entry is a header, a table with the size of each section, and the sections: the program, then each weight.
#include "willow/runtime/engine_cache.hpp"

#include <link.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "willow/support/extents.hpp"
#include "willow/support/fail.hpp"
#include "willow/support/log.hpp"
#include "willow/support/memory.hpp"

// The linker defines this at the start of the library or program that holds this file.
extern "C" __attribute__((visibility("hidden"))) const ElfW(Ehdr) __ehdr_start;  // NOLINT

namespace willow::runtime {
namespace {

namespace fs = std::filesystem;

constexpr std::array<char, 8> kMagic{'w', 'i', 'l', 'l', 'o', 'w', '\0', 'C'};
constexpr int64_t kPageBytes = 4096;

struct Header {
  std::array<char, 8> magic = kMagic;
  uint64_t sections = 0;
  /// Covers the key too, so that a renamed entry is not taken for another.
  Hash checksum;
};

/// The weights start on a page, and each on a cache line.
int64_t alignmentOf(size_t section) { return section == 1 ? kPageBytes : kAlignment; }

Hash checksumOf(const Hash& key, const Image& image) {
  Hash checksum = key.then(image.program.bytes);
  for (const SharedBytes& weight : image.weights) checksum = checksum.then(weight.bytes);
  return checksum;
}

std::optional<Image> parse(const Hash& key, const SharedBytes& file) {
  const size_t size = file.bytes.size();
  Header header;
  if (size < sizeof header) return std::nullopt;
  std::memcpy(&header, file.bytes.data(), sizeof header);
  if (header.magic != kMagic || header.sections > (size - sizeof header) / sizeof(uint64_t)) return std::nullopt;

  const auto* sizes = reinterpret_cast<const uint64_t*>(file.bytes.data() + sizeof header);
  size_t offset = sizeof header + header.sections * sizeof(uint64_t);
  Image image;
  for (size_t section = 0; section < header.sections; ++section) {
    offset = roundUp(static_cast<int64_t>(offset), alignmentOf(section));
    if (offset > size || sizes[section] > size - offset) return std::nullopt;
    (section == 0 ? image.program : image.weights.emplace_back()) = file.slice(offset, sizes[section]);
    offset += sizes[section];
  }
  return checksumOf(key, image) == header.checksum ? std::optional(image) : std::nullopt;
}

void write(const fs::path& path, const Hash& key, const Image& image) {
  std::vector<std::string_view> sections{image.program.bytes};
  for (const SharedBytes& weight : image.weights) sections.push_back(weight.bytes);
  std::vector<uint64_t> sizes(sections.size());
  std::ranges::transform(sections, sizes.begin(), &std::string_view::size);
  const Header header{kMagic, sections.size(), checksumOf(key, image)};

  static constexpr std::array<char, kPageBytes> kZeros{};
  std::vector<std::string_view> parts{{reinterpret_cast<const char*>(&header), sizeof header},
                                      {reinterpret_cast<const char*>(sizes.data()), sizes.size() * sizeof(uint64_t)}};
  auto offset = static_cast<int64_t>(parts[0].size() + parts[1].size());
  for (size_t section = 0; section < sections.size(); ++section) {
    const int64_t start = roundUp(offset, alignmentOf(section));
    parts.emplace_back(kZeros.data(), start - offset);
    parts.push_back(sections[section]);
    offset = start + std::ssize(sections[section]);
  }
  writeFileAtomically(path, parts);
}

}  // namespace

fs::path EngineCache::pathOf(const Hash& key) const { return folder_ / (key.hex() + ".willow-cache"); }

std::optional<Image> EngineCache::find(const Hash& key) const {
  const fs::path path = pathOf(key);
  if (std::error_code ignored; !fs::exists(path, ignored)) return std::nullopt;
  try {
    if (std::optional<Image> image = parse(key, mapFile(path))) return image;
    fail("{}: the entry is damaged", path.string());
  } catch (const Error& error) {
    writeLog(LogLevel::Warning, fmt::format("engine cache: {}; compiling again", error.what()));
    return std::nullopt;
  }
}

void EngineCache::insert(const Hash& key, const Image& image) const {
  try {
    fs::create_directories(folder_);
    write(pathOf(key), key, image);
  } catch (const std::runtime_error& error) {
    writeLog(LogLevel::Warning, fmt::format("engine cache: {}; the executable is not kept", error.what()));
  }
}

Hash buildIdentity() {
  // The notes hold the linker's build ID, which is a hash of the whole library.
  const auto* start = reinterpret_cast<const char*>(&__ehdr_start);
  const std::span segments(reinterpret_cast<const ElfW(Phdr)*>(start + __ehdr_start.e_phoff), __ehdr_start.e_phnum);
  const ElfW(Addr) base = std::ranges::find(segments, PT_LOAD, &ElfW(Phdr)::p_type)->p_vaddr;
  Hash identity;
  for (const ElfW(Phdr) & segment : segments) {
    if (segment.p_type == PT_NOTE)
      identity = identity.then(std::string_view{start + (segment.p_vaddr - base), segment.p_filesz});
  }
  return identity;
}

}  // namespace willow::runtime
