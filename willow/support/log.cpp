#include "willow/support/log.hpp"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <cstdlib>

namespace willow {
namespace {

// Apart from spdlog's registry, which belongs to the program that links Willow.
spdlog::logger& logger() {
  static spdlog::logger instance = [] {
    spdlog::logger made("willow", std::make_shared<spdlog::sinks::stderr_sink_mt>());
    const char* level = std::getenv("WILLOW_LOG_LEVEL");
    made.set_level(level ? spdlog::level::from_str(level) : spdlog::level::warn);
    made.set_pattern("%n: %l: %v");
    return made;
  }();
  return instance;
}

spdlog::level::level_enum toSpdlog(LogLevel level) { return static_cast<spdlog::level::level_enum>(level); }

}  // namespace

bool logs(LogLevel level) { return logger().should_log(toSpdlog(level)); }

void writeLog(LogLevel level, std::string_view message) { logger().log(toSpdlog(level), message); }

}  // namespace willow
