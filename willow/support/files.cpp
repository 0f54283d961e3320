#include "willow/support/files.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <ctime>
#include <random>

#include "willow/support/fail.hpp"
#include "willow/support/memory.hpp"
#include "willow/support/thread_pool.hpp"

namespace willow {
namespace {

namespace fs = std::filesystem;

/// Threads share out a read in chunks of this size.
constexpr int64_t kReadChunkBytes = 2 << 20;

[[noreturn]] void failOn(const fs::path& path, std::string_view action, int code = errno) {
  fail("{}: cannot {} the file: {}", path.string(), action, std::generic_category().message(code));
}

bool writeAll(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(descriptor, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) return false;
    bytes.remove_prefix(std::max<ssize_t>(written, 0));
  }
  return true;
}

}  // namespace

SharedBytes SharedBytes::of(std::string bytes) {
  auto owner = std::make_shared<const std::string>(std::move(bytes));
  return {*owner, owner};
}

Descriptor::~Descriptor() {
  if (number_ >= 0) close(number_);
}

// Without O_NONBLOCK, opening a pipe would wait for a writer.
InputFile::InputFile(fs::path path)
    : path_(std::move(path)), descriptor_(open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
  struct stat status{};
  if (descriptor_.get() < 0 || fstat(descriptor_.get(), &status) != 0) failOn(path_, "open");
  if (!S_ISREG(status.st_mode)) fail("{}: this is not a regular file", path_.string());
  size_ = status.st_size;
}

void InputFile::read(int64_t offset, std::span<char> into) const {
  while (!into.empty()) {
    const ssize_t count = pread(descriptor_.get(), into.data(), into.size(), offset);
    if (count == 0) fail("{}: the file ends early", path_.string());
    if (count < 0 && errno != EINTR) failOn(path_, "read");
    into = into.subspan(std::max<ssize_t>(count, 0));
    offset += std::max<ssize_t>(count, 0);
  }
}

SharedBytes InputFile::read(int64_t offset, int64_t size, int threads) const {
  const std::shared_ptr<std::byte> block = allocatePages(size, threads);
  const std::span copy(reinterpret_cast<char*>(block.get()), size);
  Team(threads).run(ceilDiv(size, kReadChunkBytes), [&](int64_t chunk, int) {
    const int64_t start = chunk * kReadChunkBytes;
    read(offset + start, copy.subspan(start, std::min(kReadChunkBytes, size - start)));
  });
  return {{copy.data(), copy.size()}, block};
}

SharedBytes InputFile::map() const {
  if (size_ == 0) return {};
  void* start = mmap(nullptr, size_, PROT_READ, MAP_SHARED, descriptor_.get(), 0);
  if (start == MAP_FAILED) failOn(path_, "map");
  return {{static_cast<const char*>(start), static_cast<size_t>(size_)},
          std::shared_ptr<void>(start, [size = size_](void* block) { munmap(block, size); })};
}

SharedBytes readFile(const fs::path& path, int threads) {
  const InputFile file(path);
  return file.read(0, file.size(), threads);
}

void releasePages(std::string_view mapped) {
  const uintptr_t lead = reinterpret_cast<uintptr_t>(mapped.data()) % getpagesize();
  madvise(const_cast<char*>(mapped.data()) - lead, lead + mapped.size(), MADV_DONTNEED);
}

fs::perms permissionsForCopies(const fs::path& path) {
  std::error_code absent;
  const fs::perms own = fs::status(path, absent).permissions() | fs::perms::owner_all;
  // A model that is only read-only holds nobody back from writing a copy of it.
  return static_cast<fs::perms>(static_cast<int>(own) | (static_cast<int>(own) & 0444) >> 1) & fs::perms::all;
}

void writeFileAtomically(const fs::path& path, std::span<const std::string_view> parts, WriteMode mode) {
  std::error_code absent;
  const fs::file_status old = mode.isUsers ? fs::status(path, absent) : fs::file_status();
  // A rename would replace /dev/stdout, a pipe or the like with a file.
  if (fs::is_other(old)) {
    const Descriptor device(open(path.c_str(), O_WRONLY | O_CLOEXEC));
    if (std::ranges::all_of(parts, [&](std::string_view part) { return writeAll(device.get(), part); })) return;
    failOn(path, "write");
  }
  const bool replaces = fs::is_regular_file(old);
  const fs::path target = replaces ? fs::canonical(path, absent) : path;
  const auto permissions =
      static_cast<mode_t>(replaces ? old.permissions() & mode.permissions : mode.permissions) & 0666;
  const std::string temporary = fmt::format("{}.{:08x}.partial", target.string(), std::random_device()());
  const Descriptor file(open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, permissions));
  if (file.get() < 0) failOn(path, "create");
  if (replaces) fchmod(file.get(), permissions);
  flock(file.get(), LOCK_EX);
  const bool written = std::ranges::all_of(parts, [&](std::string_view part) { return writeAll(file.get(), part); });
  if (written && (!mode.durable || fsync(file.get()) == 0) && rename(temporary.c_str(), target.c_str()) == 0) return;
  const int cause = errno;
  unlink(temporary.c_str());
  failOn(path, "write", cause);
}

void removeIfAbandoned(const fs::path& partial) {
  // A writer takes its lock before it writes, so an empty file may be one that is only starting.
  const Descriptor file(open(partial.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status{};
  if (file.get() < 0 || fstat(file.get(), &status) != 0) return;
  const bool isStarting = status.st_size == 0 && time(nullptr) - status.st_mtime < 60;
  if (!isStarting && flock(file.get(), LOCK_SH | LOCK_NB) == 0) unlink(partial.c_str());
}

}  // namespace willow
