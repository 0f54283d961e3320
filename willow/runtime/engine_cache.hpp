// Entries on disk, each under a key that covers all that it depends on.
#pragma once

#include <optional>

#include "willow/runtime/sections.hpp"
#include "willow/support/hash.hpp"

namespace willow::runtime {

enum class EntryKind : uint64_t { Executable, Source, Interface };

/// An entry is published by rename and never changed, so any number of processes may share a folder and its pages.
/// The cache never fails a compile: what goes wrong with it is a warning.
class EngineCache {
 public:
  /// A mapped entry, whose content has not been read. It outlasts its eviction.
  class Entry {
   public:
    /// Reads the content through. Absent if it does not match its checksum.
    std::optional<SharedBytes> verified() const;

   private:
    friend class EngineCache;

    std::filesystem::path path_;
    SharedBytes content_;
    Hash checksum_;
    int threads_ = 1;
  };

  /// Entries hold a model's weights, so they allow no more than `permissions`.
  EngineCache(std::filesystem::path folder, int64_t limitBytes, int threads, std::filesystem::perms permissions)
      : folder_(std::move(folder)), limitBytes_(limitBytes), threads_(threads), permissions_(permissions) {}

  /// Counts as a use. Absent if there is no such entry, or if its header or its length is wrong.
  std::optional<Entry> open(const Hash& key) const;
  /// Opens and verifies.
  std::optional<SharedBytes> find(const Hash& key) const;
  /// Evicts the least recently used entries to make room. Absent if it could not be written.
  std::optional<Entry> insert(const Hash& key, EntryKind kind, std::string_view label, const Pieces& content) const;

 private:
  std::filesystem::path pathOf(const Hash& key) const;
  void makeRoomFor(int64_t bytes) const;

  std::filesystem::path folder_;
  int64_t limitBytes_;
  int threads_;
  std::filesystem::perms permissions_;
};

/// Differs between any two builds of Willow.
Hash buildIdentity();

}  // namespace willow::runtime
