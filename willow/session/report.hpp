// An engine's report.
#pragma once

#include "willow/session/variants.hpp"

namespace willow::session {

/// JSON, with the fields that docs/engine.md lists. Takes resolved options.
std::string writeReport(const CompileOptions& options, const Variants& variants);

}  // namespace willow::session
