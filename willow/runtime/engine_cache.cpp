#include "willow/runtime/engine_cache.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "willow/cache.hpp"
#include "willow/support/checksum.hpp"
#include "willow/support/fail.hpp"
#include "willow/support/log.hpp"

namespace willow {
namespace {

namespace fs = std::filesystem;
using runtime::EntryKind;

constexpr std::string_view kExtension = ".willow-cache";
constexpr fs::perms kReadOnly = fs::perms::owner_read | fs::perms::group_read | fs::perms::others_read;
constexpr size_t kKeyDigits = 32;
constexpr std::array<std::string_view, 3> kKindNames{"executable", "source", "interface"};

/// One page, so that the content is aligned when the file is mapped.
struct Header {
  /// Of all that follows it here.
  Hash seal;
  /// So that a renamed entry is not taken for another.
  Hash key;
  Hash contentChecksum;
  int64_t contentBytes = 0;
  EntryKind kind = EntryKind::Executable;
  std::array<char, 4032> label{};

  std::string_view bytes() const { return {reinterpret_cast<const char*>(this), sizeof(Header)}; }
  Hash rightSeal() const { return Hash::of(bytes().substr(sizeof seal)); }
};
static_assert(sizeof(Header) == 4096);

Header readHeader(const InputFile& file) {
  Header header;
  file.read(0, {reinterpret_cast<char*>(&header), sizeof header});
  if (header.seal != header.rightSeal() || file.size() - header.contentBytes != sizeof header) fail("it is damaged");
  return header;
}

/// What follows the key and the extension in the name of one of Willow's files. Absent for any other file.
std::optional<std::string> suffixOf(const fs::path& path) {
  const std::string name = path.filename();
  const bool isOurs =
      name.find_first_not_of("0123456789abcdef") == kKeyDigits && name.substr(kKeyDigits).starts_with(kExtension);
  return isOurs ? std::optional(name.substr(kKeyDigits + kExtension.size())) : std::nullopt;
}

/// The entries, the most recently used first, less their kinds and labels. With `sweep`, it removes what dead writers
/// have left. Other processes may remove files meanwhile.
std::vector<CacheEntry> scan(const fs::path& folder, bool sweep) {
  std::vector<CacheEntry> entries;
  std::error_code error;
  for (const fs::directory_entry& file : fs::directory_iterator(folder, error)) {
    const std::optional<std::string> suffix = suffixOf(file.path());
    if (sweep && suffix && suffix->ends_with(".partial")) removeIfAbandoned(file.path());
    struct stat status{};
    if (suffix != "" || lstat(file.path().c_str(), &status) != 0 || !S_ISREG(status.st_mode)) continue;
    const auto used = std::chrono::seconds(status.st_mtim.tv_sec) + std::chrono::nanoseconds(status.st_mtim.tv_nsec);
    entries.push_back({file.path(), status.st_size, std::chrono::file_clock::from_sys(std::chrono::sys_time(used))});
  }
  if (error && error != std::errc::no_such_file_or_directory)
    fail("{}: cannot list the folder: {}", folder.string(), error.message());
  std::ranges::sort(entries, std::greater(), &CacheEntry::lastUsed);
  return entries;
}

void removeEntry(const fs::path& path) {
  std::error_code error;
  if (fs::remove(path, error); error) fail("{}: cannot remove the file: {}", path.string(), error.message());
}

void warn(const fs::path& path, std::string_view problem) {
  writeLog(LogLevel::Warning, fmt::format("engine cache: {} is not used: {}", path.string(), problem));
}

}  // namespace

std::vector<CacheEntry> listCache(const fs::path& folder) {
  std::vector<CacheEntry> entries = scan(folder, false);
  for (CacheEntry& entry : entries) {
    try {
      const Header header = readHeader(InputFile(entry.path));
      entry.kind = kKindNames.at(static_cast<size_t>(header.kind));
      entry.label.assign(header.label.begin(), std::ranges::find(header.label, '\0'));
    } catch (const std::exception&) {
      entry.kind = "damaged";
    }
  }
  return entries;
}

std::vector<CacheEntry> clearCache(const fs::path& folder) {
  scan(folder, true);
  std::vector<CacheEntry> entries = listCache(folder);
  for (const CacheEntry& entry : entries) removeEntry(entry.path);
  return entries;
}

namespace runtime {

std::optional<SharedBytes> EngineCache::Entry::verified() const {
  if (checksum(content_.bytes, threads_) == checksum_) return content_;
  warn(path_, "it is damaged");
  return std::nullopt;
}

fs::path EngineCache::pathOf(const Hash& key) const { return folder_ / (key.hex() += kExtension); }

std::optional<EngineCache::Entry> EngineCache::open(const Hash& key) const {
  Entry entry;
  entry.path_ = pathOf(key);
  // The time of the last use is the file's. Where that cannot be set, eviction is only less exact.
  if (utimensat(AT_FDCWD, entry.path_.c_str(), nullptr, 0) != 0 && (errno == ENOENT || errno == ENOTDIR))
    return std::nullopt;
  try {
    const InputFile file(entry.path_);
    const Header header = readHeader(file);
    if (header.key != key) fail("it was made under another name");
    entry.content_ = file.map().slice(sizeof header, header.contentBytes);
    entry.checksum_ = header.contentChecksum;
    entry.threads_ = threads_;
    return entry;
  } catch (const Error& error) {
    warn(entry.path_, error.what());
    return std::nullopt;
  }
}

std::optional<SharedBytes> EngineCache::find(const Hash& key) const {
  const std::optional<Entry> entry = open(key);
  return entry ? entry->verified() : std::nullopt;
}

void EngineCache::makeRoomFor(int64_t bytes) const {
  for (const CacheEntry& entry : scan(folder_, true)) {
    bytes += entry.bytes;
    if (bytes > limitBytes_) removeEntry(entry.path);
  }
}

std::optional<EngineCache::Entry> EngineCache::insert(const Hash& key, EntryKind kind, std::string_view label,
                                                      const Pieces& content) const {
  try {
    const int64_t bytes = int64_t{sizeof(Header)} + content.size();
    if (bytes > limitBytes_) fail("its {} bytes are more than the cache's limit of {}", bytes, limitBytes_);
    Header header{{}, key, checksum(content.views, threads_), content.size(), kind};
    label.copy(header.label.data(), header.label.size());
    header.seal = header.rightSeal();
    std::vector<std::string_view> parts{header.bytes()};
    parts.insert(parts.end(), content.views.begin(), content.views.end());

    fs::create_directories(folder_);
    makeRoomFor(bytes);
    writeFileAtomically(pathOf(key), parts, {.permissions = permissions_ & kReadOnly, .isUsers = false});
    std::optional<Entry> entry = open(key);
    // Others may have written meanwhile.
    makeRoomFor(0);
    return entry;
  } catch (const std::runtime_error& error) {
    writeLog(LogLevel::Warning, fmt::format("engine cache: an entry for {} is not kept: {}", label, error.what()));
    return std::nullopt;
  }
}

}  // namespace runtime
}  // namespace willow
