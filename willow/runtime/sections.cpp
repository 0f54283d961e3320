#include "willow/runtime/sections.hpp"

#include <array>

#include "willow/support/extents.hpp"
#include "willow/support/fail.hpp"
#include "willow/support/memory.hpp"

namespace willow::runtime {

int64_t Pieces::size() const {
  int64_t total = 0;
  for (const std::string_view view : views) total += std::ssize(view);
  return total;
}

SharedBytes bytesOf(const std::vector<int64_t>& numbers) {
  const auto owner = std::make_shared<const std::vector<int64_t>>(numbers);
  return {{reinterpret_cast<const char*>(owner->data()), owner->size() * sizeof(int64_t)}, owner};
}

std::span<const int64_t> numbersIn(std::string_view aligned) {
  return {reinterpret_cast<const int64_t*>(aligned.data()), aligned.size() / sizeof(int64_t)};
}

Pieces joinSections(const std::vector<SharedBytes>& sections) {
  static constexpr std::array<char, kAlignment> kZeros{};
  std::vector<int64_t> table{std::ssize(sections)};
  for (const SharedBytes& section : sections) table.push_back(std::ssize(section.bytes));
  Pieces pieces;
  pieces.add(bytesOf(table));
  for (const SharedBytes& section : sections) {
    pieces.views.emplace_back(kZeros.data(), -pieces.views.back().size() % kAlignment);
    pieces.add(section);
  }
  return pieces;
}

std::vector<SharedBytes> splitSections(const SharedBytes& joined) {
  const std::span<const int64_t> table = numbersIn(joined.bytes);
  if (table.empty() || table[0] < 0 || table[0] >= std::ssize(table)) fail("the table of sections is malformed");
  std::vector<SharedBytes> sections;
  int64_t offset = (table[0] + 1) * int64_t{sizeof(int64_t)};
  for (const int64_t size : table.subspan(1, table[0])) {
    offset = roundUp(offset, kAlignment);
    if (size < 0 || size > std::ssize(joined.bytes) - offset) fail("a section lies past the end");
    sections.push_back(joined.slice(offset, size));
    offset += size;
  }
  return sections;
}

}  // namespace willow::runtime
