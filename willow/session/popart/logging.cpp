#include "willow/logging.hpp"

#include <fmt/args.h>
#include <fmt/format.h>

#include "willow/support/fail.hpp"
#include "willow/support/log.hpp"

namespace willow::logging {

static_assert(static_cast<LogLevel>(Level::Err) == LogLevel::Error);

bool shouldLog(Level level) { return logs(static_cast<LogLevel>(level)); }

void write(Level level, std::string_view message) { writeLog(static_cast<LogLevel>(level), message); }

std::string detail::format(std::string_view pattern, std::initializer_list<Argument> arguments) {
  fmt::dynamic_format_arg_store<fmt::format_context> store;
  for (const Argument& argument : arguments) std::visit([&](const auto& value) { store.push_back(value); }, argument);
  try {
    return fmt::vformat(pattern, store);
  } catch (const fmt::format_error& error) {
    fail("cannot format \"{}\": {}", pattern, error.what());
  }
}

}  // namespace willow::logging
