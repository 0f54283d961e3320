#include "willow/support/log.hpp"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <boost/algorithm/string/case_conv.hpp>
#include <cstdlib>

namespace willow {
namespace {

// Apart from spdlog's registry, which belongs to the program that links Willow.
spdlog::logger& logger() {
  static spdlog::logger instance = [] {
    spdlog::logger made("willow", std::make_shared<spdlog::sinks::stderr_sink_mt>());
    made.set_pattern("%n: %l: %v");
    const char* given = std::getenv("WILLOW_LOG_LEVEL");
    const std::string name = boost::to_lower_copy(std::string(given && *given ? given : "warn"));
    // spdlog takes any name that it does not know for "off".
    const bool isKnown = name == "off" || spdlog::level::from_str(name) != spdlog::level::off;
    made.set_level(isKnown ? spdlog::level::from_str(name) : spdlog::level::warn);
    if (!isKnown) made.warn("WILLOW_LOG_LEVEL is '{}', but must be trace, debug, info, warn, err or off", given);
    return made;
  }();
  return instance;
}

spdlog::level::level_enum toSpdlog(LogLevel level) { return static_cast<spdlog::level::level_enum>(level); }

}  // namespace

bool logs(LogLevel level) { return logger().should_log(toSpdlog(level)); }

void writeLog(LogLevel level, std::string_view message) { logger().log(toSpdlog(level), message); }

}  // namespace willow
