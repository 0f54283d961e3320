// What a Size is, behind its public face.
#pragma once

#include "willow/extension.hpp"
#include "willow/ir/symbols.hpp"

namespace willow {

struct Size::Expression {
  ir::Dim dim;
  /// Takes the guards. It may be null for a constant.
  std::shared_ptr<ir::Symbols> symbols;
};

inline Size sizeOf(ir::Dim dim, std::shared_ptr<ir::Symbols> symbols) {
  return Size(std::make_shared<const Size::Expression>(Size::Expression{std::move(dim), std::move(symbols)}));
}

}  // namespace willow
