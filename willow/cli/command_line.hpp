// Declaring and parsing one subcommand's options.
#pragma once

#include <charconv>
#include <filesystem>
#include <functional>
#include <set>

#include "commands.hpp"

namespace willow::cli {

struct Manual {
  std::string_view usage;
  std::string_view examples;
  /// What to say if there is more than one argument besides the options.
  std::string_view tooMany = "give one model, and --input before each input file";
};

/// These throw UsageError, which the parser completes with the option's name and its value.
template <class Number>
Number parseNumber(std::string_view text) {
  Number number{};
  const auto [end, status] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (status != std::errc() || end != text.data() + text.size())
    throw UsageError(std::is_integral_v<Number> ? "takes a whole number within its range" : "takes a number");
  return number;
}
/// Commas or x part them.
template <class Number>
std::vector<Number> parseNumbers(std::string_view text) {
  std::vector<Number> numbers;
  for (size_t start = 0, end = 0; !text.empty() && end != std::string_view::npos; start = end + 1) {
    end = text.find_first_of(",x", start);
    numbers.push_back(parseNumber<Number>(text.substr(start, end - start)));
  }
  return numbers;
}

class CommandLine {
 public:
  using Setter = std::function<void(const std::string& value)>;

  explicit CommandLine(Manual manual) : manual_(manual) {}

  /// Starts another part of the help.
  void group(std::string title) { title_ = std::move(title); }
  /// A name may have a letter for short, as in "input,i".
  void flag(const char* name, bool& target, const char* help);
  void option(const char* name, const char* value, const char* help, Setter set, bool repeats = false);

  /// For a text, a path, a number, or a list of texts, which the option adds to each time.
  template <class T>
  void option(const char* name, const char* value, T& target, const char* help) {
    constexpr bool kIsList = std::is_same_v<T, Arguments>;
    const auto set = [&target](const std::string& text) {
      if constexpr (kIsList) {
        target.push_back(text);
      } else if constexpr (std::is_arithmetic_v<T>) {
        target = parseNumber<T>(text);
      } else {
        target = text;
      }
    };
    option(name, value, help, set, kIsList);
  }

  /// For an enum, with a word for each of its values, in their order.
  template <class Enum>
  void choice(const char* name, Enum& target, const Arguments& words, const char* help) {
    option(name, "NAME", help,
           [&target, words](const std::string& text) { target = static_cast<Enum>(indexOf(text, words)); });
  }

  /// Returns false if it printed the help. Throws UsageError.
  bool parse(const Arguments& arguments);
  bool has(const std::string& name) const { return given_.contains(name); }
  /// The one argument that is not an option, or nothing.
  const std::string& operand() const { return operand_; }

 private:
  struct Option {
    std::string group, name, value, help;
    Setter set;
    bool repeats = false;
  };

  static size_t indexOf(const std::string& word, const Arguments& words);

  Manual manual_;
  std::string title_ = "Options";
  std::vector<Option> options_;
  std::set<std::string> given_;
  std::string operand_;
};

}  // namespace willow::cli
