#include "willow/onnx/import/parts.hpp"

#include <fmt/core.h>

#include <charconv>

namespace willow::importer {

std::string Part::nameIn(std::string_view container) const {
  switch (kind) {
    case Kind::Item: return fmt::format("{}[{}]", container, number);
    case Kind::Stack: return fmt::format("{}[{}...]", container, number);
    case Kind::NoItems: return fmt::format("{}[]", container);
    case Kind::Keys: return fmt::format("{}[keys]", container);
    default: return fmt::format("{}[values]", container);
  }
}

std::optional<Part> Part::named(std::string_view name, std::string_view container) {
  if (!name.starts_with(container) || name.size() == container.size()) return std::nullopt;
  uint32_t number = 0;
  std::from_chars(name.data() + container.size() + 1, name.data() + name.size(), number);
  for (const Kind kind : {Kind::Item, Kind::Stack, Kind::NoItems, Kind::Keys, Kind::Values}) {
    if (const Part part{kind, number}; part.nameIn(container) == name) return part;
  }
  return std::nullopt;
}

}  // namespace willow::importer
