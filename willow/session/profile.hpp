// An engine's profile: where the time of a run goes, against what the machine can do.
#pragma once

#include "willow/engine.hpp"

namespace willow::session {

/// JSON, with the fields that docs/engine.md lists. Takes resolved options. `run` runs the engine once, on this thread.
std::string writeProfile(const CompileOptions& options, int runs, const std::function<void()>& run);

}  // namespace willow::session
