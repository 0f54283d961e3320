// From an engine's options to its targets.
#pragma once

#include "willow/engine.hpp"
#include "willow/runtime/target.hpp"

namespace willow::session {

/// Throws an error that lists the choices, and names the nearest.
void requireOneOf(std::string_view what, const std::string& value, const std::vector<std::string>& choices);

/// The options, checked, with every default that comes from the environment or the machine filled in.
CompileOptions resolve(CompileOptions options);

/// Takes resolved options.
runtime::Targets targetsFor(const CompileOptions& options);

}  // namespace willow::session
