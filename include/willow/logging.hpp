// Writing to Willow's log from a program. `WILLOW_LOG_LEVEL` sets how much shows; the default is `warn` and `err`.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <sstream>
#include <string>
#include <string_view>
#include <type_traits>
#include <variant>

namespace willow::logging {

enum class Level { Trace, Debug, Info, Warn, Err };

bool shouldLog(Level level);
void write(Level level, std::string_view message);

namespace detail {

/// Numbers stay numbers, so that a format such as "{:.2f}" applies to them.
using Argument = std::variant<int64_t, uint64_t, float, double, std::string>;

std::string format(std::string_view pattern, std::initializer_list<Argument> arguments);

template <class T>
void print(std::ostream& stream, const T& value) {
  constexpr bool kIsList = requires { std::begin(value); } && !std::is_convertible_v<T, std::string_view>;
  if constexpr (requires { stream << value; } && !(std::is_array_v<T> && kIsList)) {
    stream << std::boolalpha << value;
  } else {
    const char* separator = "";
    stream << '[';
    for (const auto& element : value) {
      print(stream << separator, element);
      separator = ", ";
    }
    stream << ']';
  }
}

template <class T>
Argument argumentOf(const T& value) {
  if constexpr (std::is_same_v<T, float> || std::is_same_v<T, double>) {
    return value;
  } else if constexpr (std::is_integral_v<T> && !std::is_same_v<T, bool> && !std::is_same_v<T, char>) {
    return std::conditional_t<std::is_signed_v<T>, int64_t, uint64_t>{value};
  } else {
    std::ostringstream text;
    print(text, value);
    return text.str();
  }
}

}  // namespace detail

/// Replaces each `{}` with an argument: anything that `<<` prints, or a list of such. Throws on a bad pattern.
template <class... Args>
std::string format(std::string_view pattern, const Args&... arguments) {
  return detail::format(pattern, {detail::argumentOf(arguments)...});
}

template <Level level>
struct Writer {
  template <class... Args>
  void operator()(std::string_view pattern, const Args&... arguments) const {
    if (shouldLog(level)) write(level, logging::format(pattern, arguments...));
  }
};

/// As in `logging::info("{} has the shape {}", id, shape)`.
inline constexpr Writer<Level::Trace> trace;
inline constexpr Writer<Level::Debug> debug;
inline constexpr Writer<Level::Info> info;
inline constexpr Writer<Level::Warn> warn;
inline constexpr Writer<Level::Err> err;

/// PopART has a log for each of its parts. Willow has one.
namespace ir = logging;

}  // namespace willow::logging
