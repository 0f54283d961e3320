// `willow cache`: lists or removes the entries of an engine cache.
#include "willow/cache.hpp"

#include <fmt/chrono.h>

#include <cstdlib>

#include "command_line.hpp"
#include "willow/text.hpp"

namespace willow::cli {
namespace {

constexpr Manual kManual{R"(Usage: willow cache list | clear [OPTIONS]

`list` shows the engine cache's entries, the most recently used first. `clear` removes them,
which harms no running engine. Other files in the folder are left alone.
)",
                         R"(  willow cache list
  willow cache clear --cache-dir ~/.cache/my-service
)",
                         "give either list or clear, and --cache-dir before a folder"};

void printEntries(const std::vector<CacheEntry>& entries) {
  constexpr std::string_view kLine = "{:19}  {:>9}  {:10}  {}\n";
  if (!entries.empty()) fmt::print(kLine, "Last used", "Size", "Kind", "Model");
  for (const CacheEntry& entry : entries) {
    const auto used = std::chrono::floor<std::chrono::seconds>(std::chrono::file_clock::to_sys(entry.lastUsed));
    const std::time_t seconds = std::chrono::system_clock::to_time_t(used);
    std::tm local{};
    localtime_r(&seconds, &local);
    fmt::print(kLine, fmt::format("{:%F %T}", local), describeBytes(entry.bytes), entry.kind, printable(entry.label));
  }
}

std::string describeTotal(const std::vector<CacheEntry>& entries) {
  int64_t bytes = 0;
  for (const CacheEntry& entry : entries) bytes += entry.bytes;
  return fmt::format("{} {}, {}", entries.size(), entries.size() == 1 ? "entry" : "entries", describeBytes(bytes));
}

}  // namespace

void cacheCommand(const Arguments& arguments) {
  std::filesystem::path folder;
  if (const char* usual = std::getenv("WILLOW_CACHE_DIR")) folder = usual;
  CommandLine line(kManual);
  line.option("cache-dir", "DIR", folder, "default: WILLOW_CACHE_DIR");
  if (!line.parse(arguments)) return;
  if (line.operand() != "list" && line.operand() != "clear") throw UsageError("give either list or clear");
  if (folder.empty()) throw UsageError("no cache folder is known: use --cache-dir, or set WILLOW_CACHE_DIR");

  if (line.operand() == "clear") {
    fmt::print("Removed {}, from {}\n", describeTotal(clearCache(folder)), folder.string());
    return;
  }
  const std::vector<CacheEntry> entries = listCache(folder);
  printEntries(entries);
  fmt::print("{}, in {}\n", describeTotal(entries), folder.string());
}

}  // namespace willow::cli
