// `willow cache`: lists or removes the entries of an engine cache.
#include "willow/cache.hpp"

#include <fmt/chrono.h>

#include "arguments.hpp"
#include "report.hpp"

namespace willow::cli {
namespace {

void printEntries(const std::vector<CacheEntry>& entries) {
  constexpr std::string_view kLine = "{:19}  {:>9}  {:10}  {}\n";
  if (!entries.empty()) fmt::print(kLine, "Last used", "Size", "Kind", "Model");
  for (const CacheEntry& entry : entries) {
    const auto used = std::chrono::floor<std::chrono::seconds>(std::chrono::file_clock::to_sys(entry.lastUsed));
    const std::time_t seconds = std::chrono::system_clock::to_time_t(used);
    std::tm local{};
    localtime_r(&seconds, &local);
    fmt::print(kLine, fmt::format("{:%F %T}", local), describeBytes(entry.bytes), entry.kind, entry.label);
  }
}

std::string describeTotal(const std::vector<CacheEntry>& entries) {
  int64_t bytes = 0;
  for (const CacheEntry& entry : entries) bytes += entry.bytes;
  return fmt::format("{} {}, {}", entries.size(), entries.size() == 1 ? "entry" : "entries", describeBytes(bytes));
}

}  // namespace

void cacheCommand(const Arguments& arguments) {
  const std::optional<CacheArguments> given = parseCacheArguments(arguments);
  if (!given) return;
  if (given->clear) {
    fmt::print("Removed {}, from {}\n", describeTotal(clearCache(given->folder)), given->folder.string());
    return;
  }
  const std::vector<CacheEntry> entries = listCache(given->folder);
  printEntries(entries);
  fmt::print("{}, in {}\n", describeTotal(entries), given->folder.string());
}

}  // namespace willow::cli
