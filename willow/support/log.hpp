// Willow's own log, on stderr. `WILLOW_LOG_LEVEL` sets how much it shows; the default is warnings and errors.
#pragma once

#include <string_view>

namespace willow {

enum class LogLevel { Trace, Debug, Info, Warning, Error };

bool logs(LogLevel level);
void writeLog(LogLevel level, std::string_view message);

}  // namespace willow
