#include "willow/onnx/import/size.hpp"

#include "willow/support/fail.hpp"

namespace willow {
namespace {

const ir::Dim& dimOf(const Size& size) { return size.expression().dim; }

std::shared_ptr<ir::Symbols> symbolsOf(const Size& a, const Size& b) {
  const auto &first = a.expression().symbols, &second = b.expression().symbols;
  if (first && second && first != second) fail("a size is used after its shape rule has returned");
  return first ? first : second;
}

}  // namespace

Size::Size(int64_t value) : Size(sizeOf(value, nullptr)) {}

int64_t Size::value() const {
  const auto& [dim, symbols] = *expression_;
  return symbols ? symbols->specialize(dim) : dim.example();
}

Size operator+(const Size& a, const Size& b) { return sizeOf(dimOf(a) + dimOf(b), symbolsOf(a, b)); }
Size operator-(const Size& a, const Size& b) { return sizeOf(dimOf(a) - dimOf(b), symbolsOf(a, b)); }
Size operator*(const Size& a, const Size& b) { return sizeOf(dimOf(a) * dimOf(b), symbolsOf(a, b)); }

Size operator/(const Size& a, const Size& b) {
  if (b == 0) fail("a size is divided by zero");
  return sizeOf(floorDiv(dimOf(a), dimOf(b)), symbolsOf(a, b));
}

bool operator==(const Size& a, const Size& b) {
  const auto symbols = symbolsOf(a, b);
  return symbols ? symbols->equal(dimOf(a), dimOf(b)) : a.value() == b.value();
}

bool operator<=(const Size& a, const Size& b) {
  const auto symbols = symbolsOf(a, b);
  return symbols ? symbols->lessOrEqual(dimOf(a), dimOf(b)) : a.value() <= b.value();
}

}  // namespace willow
