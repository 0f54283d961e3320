#include "willow/support/files.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>
#include <random>

#include "willow/support/fail.hpp"
#include "willow/support/memory.hpp"

namespace willow {
namespace {

namespace fs = std::filesystem;

struct CloseFile {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, CloseFile>;

[[noreturn]] void failOn(const fs::path& path, std::string_view action, int code = errno) {
  fail("{}: cannot {} the file: {}", path.string(), action, std::generic_category().message(code));
}

struct OpenedFile {
  File file;
  size_t size;
};

OpenedFile openToRead(const fs::path& path) {
  File file(std::fopen(path.c_str(), "rbe"));
  struct stat status{};
  if (!file || fstat(fileno(file.get()), &status) != 0) failOn(path, "open");
  if (!S_ISREG(status.st_mode)) fail("{}: this is not a regular file", path.string());
  return {std::move(file), static_cast<size_t>(status.st_size)};
}

}  // namespace

SharedBytes SharedBytes::of(std::string bytes) {
  auto owner = std::make_shared<const std::string>(std::move(bytes));
  return {*owner, owner};
}

SharedBytes readFile(const fs::path& path) {
  const auto [file, size] = openToRead(path);
  std::shared_ptr<std::byte> block = allocatePages(static_cast<int64_t>(size));
  const size_t read = std::fread(block.get(), 1, size, file.get());
  if (std::ferror(file.get())) failOn(path, "read");
  return {{reinterpret_cast<const char*>(block.get()), read}, block};
}

SharedBytes mapFile(const fs::path& path) {
  const OpenedFile opened = openToRead(path);
  const size_t size = opened.size;
  if (size == 0) return {};
  void* start = mmap(nullptr, size, PROT_READ, MAP_SHARED, fileno(opened.file.get()), 0);
  if (start == MAP_FAILED) failOn(path, "map");
  return {{static_cast<const char*>(start), size},
          std::shared_ptr<void>(start, [size](void* block) { munmap(block, size); })};
}

void writeFileAtomically(const fs::path& path, std::span<const std::string_view> parts) {
  const std::string temporary = fmt::format("{}.{:08x}.partial", path.string(), std::random_device()());
  File file(std::fopen(temporary.c_str(), "wbxe"));
  if (!file) failOn(path, "create");
  bool written = true;
  for (const std::string_view part : parts) {
    written = written && (part.empty() || std::fwrite(part.data(), part.size(), 1, file.get()) == 1);
  }
  if (written && std::fclose(file.release()) == 0 && std::rename(temporary.c_str(), path.c_str()) == 0) return;
  const int cause = errno;
  unlink(temporary.c_str());
  failOn(path, "write", cause);
}

}  // namespace willow
