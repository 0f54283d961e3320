// The names of the tensors that stand for a container among a model's inputs or outputs. willow/values.hpp lists them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace willow::importer {

struct Part {
  enum class Kind : uint8_t { Item, Stack, NoItems, Keys, Values };

  Kind kind = Kind::Item;
  /// Of an item or a stack, among its sequence's.
  int64_t number = 0;

  std::string nameIn(std::string_view container) const;
  /// Absent unless `nameIn(container)` gives that name for some part.
  static std::optional<Part> named(std::string_view name, std::string_view container);

  bool isOfMap() const { return kind == Kind::Keys || kind == Kind::Values; }
};

}  // namespace willow::importer
