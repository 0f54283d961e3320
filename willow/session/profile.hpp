// An engine's profile: where the time of a run goes, against what the machine can do.
#pragma once

#include "willow/engine.hpp"

namespace willow::session {

/// JSON, with the fields that docs/tools.md lists.
std::string writeProfile(const Engine& engine, const NamedTensors& feed, int runs);

}  // namespace willow::session
