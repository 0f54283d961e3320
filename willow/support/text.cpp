#include "willow/text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <numeric>
#include <utility>
#include <vector>

namespace willow {
namespace {

/// Longer names are compared by their ends, which bounds the time.
constexpr size_t kLongestCompared = 200;

/// Levenshtein's, without regard to case.
size_t editDistance(std::string_view a, std::string_view b) {
  for (std::string_view* name : {&a, &b}) name->remove_prefix(name->size() - std::min(name->size(), kLongestCompared));
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const unsigned char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j < row.size(); ++j) {
      const size_t changed = diagonal + (std::tolower(letter) != std::tolower(static_cast<unsigned char>(b[j - 1])));
      diagonal = std::exchange(row[j], std::min({changed, row[j] + 1, row[j - 1] + 1}));
    }
  }
  return row.back();
}

}  // namespace

std::string suggestion(std::string_view name, std::span<const std::string> known) {
  const std::string* nearest = nullptr;
  size_t least = std::string::npos;
  for (const std::string& candidate : known) {
    const size_t distance = editDistance(name, candidate);
    const bool isNear = distance <= name.size() / 2 || (name.size() > 2 && candidate.find(name) != std::string::npos);
    if (!isNear || distance >= least) continue;
    nearest = &candidate;
    least = distance;
  }
  return nearest ? fmt::format(" (did you mean '{}'?)", printable(*nearest)) : "";
}

std::string printable(std::string_view text) {
  const std::string quoted = fmt::format("{:?}", text);
  return quoted.substr(1, quoted.size() - 2);
}

std::string withPrefix(double amount, std::string_view unit) {
  constexpr double kStep = 1000;
  if (amount < kStep) return fmt::format("{:.0f} {}", amount, unit);
  for (const char prefix : {'k', 'M', 'G'}) {
    amount /= kStep;
    if (amount < kStep) return fmt::format("{:.1f} {}{}", amount, prefix, unit);
  }
  return fmt::format("{:.1f} T{}", amount / kStep, unit);
}

}  // namespace willow
