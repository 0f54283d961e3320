// Reading, mapping and atomically writing files. Errors name the file.
#pragma once

#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>

namespace willow {

/// Immutable bytes, and whatever keeps them alive.
struct SharedBytes {
  std::string_view bytes;
  std::shared_ptr<const void> owner;

  static SharedBytes of(std::string bytes);
  SharedBytes slice(size_t offset, size_t size) const { return {bytes.substr(offset, size), owner}; }
};

/// Owns a file descriptor, or holds -1.
class Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) {}
  ~Descriptor();
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;

  int get() const { return number_; }

 private:
  int number_;
};

/// A regular file, open for reading from any number of threads.
class InputFile {
 public:
  explicit InputFile(std::filesystem::path path);

  /// When it was opened.
  int64_t size() const { return size_; }
  /// Throws if the file ends first.
  void read(int64_t offset, std::span<char> into) const;
  /// A copy of part of the file.
  SharedBytes read(int64_t offset, int64_t size, int threads = 1) const;
  /// Only for files that are never changed in place, since cutting a mapped one short kills its readers.
  SharedBytes map() const;

 private:
  std::filesystem::path path_;
  Descriptor descriptor_;
  int64_t size_ = 0;
};

/// A copy of a file's content.
SharedBytes readFile(const std::filesystem::path& path, int threads = 1);

/// Takes a mapped file's pages out of the process's resident memory. They come back when they are next read.
void releasePages(std::string_view mapped);

struct WriteMode {
  /// Waits until the content is on the disk, so that a power cut cannot replace a good file with an empty one.
  bool durable = false;
  /// The most that a new file allows.
  std::filesystem::perms permissions = std::filesystem::perms::all;
  /// A user's file passes on its permissions when it is replaced, and a link to it is followed.
  bool isUsers = true;
};

/// What a file allows, for another that will hold its content. All, if there is no such file.
std::filesystem::perms permissionsForCopies(const std::filesystem::path& path);

/// Writes `parts` one after another under a temporary name, and renames that, so no reader sees half a file. The
/// temporary file is `path` with a dot, eight hex digits and ".partial" added, and is locked while its writer lives.
void writeFileAtomically(const std::filesystem::path& path, std::span<const std::string_view> parts,
                         WriteMode mode = {});
inline void writeFileAtomically(const std::filesystem::path& path, std::string_view content) {
  writeFileAtomically(path, {&content, 1});
}

/// Removes a temporary file of `writeFileAtomically` if its writer has died.
void removeIfAbandoned(const std::filesystem::path& partial);

}  // namespace willow
