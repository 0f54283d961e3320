// PopART's choice of graph rewrites.
#pragma once

#include <map>
#include <string>
#include <vector>

namespace willow {

enum class PatternsLevel { NoPatterns, Minimal, Default, All };

/// A level, and exceptions to it by name: those of `optionalPasses()`, or PopART's. Below `Default`, a level leaves out
/// every optional pass. What a model needs in order to run stays on under any choice.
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

  /// A pass that is not named itself follows the PopART patterns that it stands for, and is off if any of them is.
  bool isPatternEnabled(const std::string& name) const;
  /// The choice as `CompileOptions::disabledPasses` takes it.
  std::vector<std::string> disabledPasses() const;

 private:
  PatternsLevel level_ = PatternsLevel::Default;
  std::map<std::string, bool> exceptions_;
};

}  // namespace willow
