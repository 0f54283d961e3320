// The parts of the extension module.
#pragma once

#include <nanobind/nanobind.h>

#include <string_view>

namespace willow::python {

/// Text that came from a model, which may hold bytes that are not UTF-8. Those are written as escapes.
nanobind::str toText(std::string_view text);

void bindPictures(nanobind::module_& module);
void bindModel(nanobind::module_& module);
void bindExtensions(nanobind::module_& module);
void bindTools(nanobind::module_& module);
void bindEngine(nanobind::module_& module);
void bindBuilder(nanobind::module_& module);
void bindSession(nanobind::module_& module);

}  // namespace willow::python
