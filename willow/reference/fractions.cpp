#include "willow/reference/fractions.hpp"

#include <cmath>
#include <limits>

namespace willow::reference {
namespace {

/// Covers factors of three decimals, and the hop lengths of vocoders.
constexpr int64_t kLargestDenominator = 1024;

}  // namespace

// A quotient that is not whole lies 1/divisor or more from an integer, and rounding moves it by less.
std::optional<ir::Dim> roundedQuotient(ir::Symbols& symbols, const ir::Dim& size, const ir::Dim& divisor,
                                       Direction direction) {
  if (!symbols.lessOrEqual(0, size) || !symbols.lessOrEqual(1, divisor)) return std::nullopt;
  return direction == Direction::Down ? floorDiv(size, divisor) : ceilDiv(size, divisor);
}

std::optional<ir::Dim> roundedProduct(ir::Symbols& symbols, const ir::Dim& size, double factor, DataType type,
                                      Direction direction) {
  const int digits =
      type == DataType::DOUBLE ? std::numeric_limits<double>::digits : std::numeric_limits<float>::digits;
  // Up to here, two roundings move size · numerator by less than 1.
  const int64_t limit = int64_t{1} << (digits - 2);
  if (!(factor > 0 && factor * kLargestDenominator < static_cast<double>(limit))) return std::nullopt;
  for (int64_t denominator = 1; denominator <= kLargestDenominator; ++denominator) {
    const double numerator = std::round(factor * static_cast<double>(denominator));
    // The factor's relative error, in units of the most that one rounding makes.
    const double error = std::ldexp(std::fma(factor, static_cast<double>(denominator), -numerator) / numerator, digits);
    if (std::abs(error) > 1) continue;
    // A product that should be whole must round back to that, or at least stay on the harmless side of it.
    if ((direction == Direction::Down ? -error : error) >= 0.5) return std::nullopt;
    const auto whole = static_cast<int64_t>(numerator);
    if (!symbols.lessOrEqual(size, limit / whole)) return std::nullopt;
    return roundedQuotient(symbols, size * whole, denominator, direction);
  }
  return std::nullopt;
}

}  // namespace willow::reference
