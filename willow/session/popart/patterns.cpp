#include "willow/patterns/patterns.hpp"

#include <algorithm>
#include <cctype>
#include <optional>

#include "willow/engine.hpp"
#include "willow/logging.hpp"

namespace willow {
namespace {

struct Counterpart {
  const char* pattern;
  std::string_view pass;
};

/// PopART's patterns whose work one of Willow's passes does. Its others concern gradients, or lower ops for Poplar.
constexpr Counterpart kCounterparts[] = {
    {"InPlace", "updateInPlace"}, {"OpToIdentity", "simplify"}, {"OpToReshape", "simplify"},
    {"PostNRepl", "simplify"},    {"PreUniRepl", "simplify"},   {"ViewSimplifyPattern", "simplify"},
};

}  // namespace

bool Patterns::isPatternEnabled(const std::string& name) const {
  if (const auto found = exceptions_.find(name); found != exceptions_.end()) return found->second;
  std::optional<bool> on;
  for (const auto& [pattern, pass] : kCounterparts) {
    if (pass == name && exceptions_.contains(pattern)) on = on.value_or(true) && exceptions_.at(pattern);
  }
  return on.value_or(level_ >= PatternsLevel::Default);
}

std::vector<std::string> Patterns::disabledPasses() const {
  std::vector<std::string> passes = optionalPasses();
  for (const auto& [name, on] : exceptions_) {
    // PopART's names start with a capital.
    if (!std::isupper(static_cast<unsigned char>(name[0])) && std::ranges::count(passes, name) == 0) {
      logging::warn("the pattern '{}' has no effect: the passes that can be turned off are {}", name, passes);
    }
  }
  std::erase_if(passes, [&](const std::string& pass) { return isPatternEnabled(pass); });
  return passes;
}

}  // namespace willow
