// Showing what `Engine::profile` gives. Each takes that JSON.
#pragma once

#include <string>
#include <string_view>

namespace willow {

/// The `rows` slowest layers under the model's own names, and the others together. 0 means all.
std::string profileTable(std::string_view profile, int rows = 20);

/// A trace for Perfetto, in Chrome's JSON format. The steps lie end to end, each with its median time.
std::string profileTrace(std::string_view profile);

/// One HTML page that needs nothing else: the timeline, the table and the memory plan, or the tiles' memory.
std::string profilePage(std::string_view profile);

}  // namespace willow
