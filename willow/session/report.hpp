// An engine's report.
#pragma once

#include "willow/session/variants.hpp"

namespace willow::session {

/// JSON, with the fields that docs/engine.md lists.
std::string writeReport(const Engine& engine, const ModelSource& source, const Variants& variants);

}  // namespace willow::session
