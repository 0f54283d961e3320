// Several byte strings as one, each aligned so that it can be used where it lies.
#pragma once

#include <vector>

#include "willow/support/files.hpp"

namespace willow::runtime {

/// Bytes that are written as they lie, without first being joined.
struct Pieces {
  std::vector<std::string_view> views;
  std::vector<std::shared_ptr<const void>> owners;

  void add(const SharedBytes& bytes) {
    views.push_back(bytes.bytes);
    owners.push_back(bytes.owner);
  }
  int64_t size() const;
};

/// A table of sizes, and then each section on a cache line of its own.
Pieces joinSections(const std::vector<SharedBytes>& sections);
/// Throws if the table does not fit the bytes.
std::vector<SharedBytes> splitSections(const SharedBytes& joined);

/// The bytes of some integers.
SharedBytes bytesOf(const std::vector<int64_t>& numbers);
std::span<const int64_t> numbersIn(std::string_view aligned);

}  // namespace willow::runtime
