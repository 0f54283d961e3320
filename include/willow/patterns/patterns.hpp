// PopART's choice of graph rewrites.
#pragma once

#include <map>
#include <string>
#include <vector>

namespace willow {

enum class PatternsLevel { NoPatterns, Minimal, Default, All };

/// A level, and exceptions to it by name. A session accepts any choice, and runs Willow's own passes under all of them.
class Patterns {
 public:
  Patterns() = default;
  Patterns(PatternsLevel level) : level_(level) {}  // NOLINT(google-explicit-constructor): implicit in PopART

  /// Only the named patterns.
  static Patterns create(const std::vector<std::string>& names) {
    Patterns patterns(PatternsLevel::NoPatterns);
    for (const std::string& name : names) patterns.enablePattern(name, true);
    return patterns;
  }

  Patterns& enablePattern(const std::string& name, bool on) {
    exceptions_[name] = on;
    return *this;
  }
  Patterns& enableInPlace(bool on) { return enablePattern("InPlace", on); }
  Patterns& enableRuntimeAsserts(bool on) { return enablePattern("RuntimeAsserts", on); }

  bool isPatternEnabled(const std::string& name) const {
    const auto found = exceptions_.find(name);
    return found == exceptions_.end() ? level_ >= PatternsLevel::Default : found->second;
  }

 private:
  PatternsLevel level_ = PatternsLevel::Default;
  std::map<std::string, bool> exceptions_;
};

}  // namespace willow
