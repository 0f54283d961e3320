// Strings as 64-bit handles, which is all that graphs, plans and kernels see of them.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "willow/tensor.hpp"

namespace willow {

/// A hash of the text. So equal strings have equal handles in every table and process, and a constant's can be stored.
using StringHandle = int64_t;

/// 0 for the empty string, which is therefore what zeros stand for.
StringHandle handleOf(std::string_view text);

/// The text of handles. An executable has one for its constants, and each run has its own on top of that.
class StringTable {
 public:
  StringTable() = default;
  /// It also knows what `base` does, which must outlive it.
  explicit StringTable(const StringTable* base) : base_(base) {}

  /// Throws if another string here has the same handle, so that the two are never taken for each other.
  StringHandle add(std::string_view text);
  /// Adds a tensor's strings, if it is of that type.
  void addAll(const Tensor& tensor);

  /// Valid as long as the table.
  std::string_view at(StringHandle handle) const;
  /// A tensor of handles, as one that holds its strings.
  Tensor spelledOut(const Tensor& handles) const;
  /// Its own, without those of its base.
  std::vector<std::string> sorted() const;

 private:
  const std::string* find(StringHandle handle) const;

  const StringTable* base_ = nullptr;
  std::unordered_map<StringHandle, std::string> texts_;
};

/// Makes a table the one that this thread's ops on text read and add to, for as long as it lives.
class ActiveStrings {
 public:
  explicit ActiveStrings(StringTable& table);
  ~ActiveStrings();
  ActiveStrings(const ActiveStrings&) = delete;
  ActiveStrings& operator=(const ActiveStrings&) = delete;

  /// Throws if this thread has none.
  static StringTable& table();

 private:
  StringTable* outer_;
};

}  // namespace willow
