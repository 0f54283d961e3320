// A node's attributes, to and from a dict. Every call needs the GIL.
#pragma once

#include <nanobind/nanobind.h>

#include "willow/extension.hpp"

namespace willow::python {

/// Numbers, strings and lists are Python's own, a tensor is an array, and an opaque attribute is bytes.
nanobind::dict toDict(const AttributeMap& attributes);
AttributeMap toAttributes(const nanobind::dict& values);

}  // namespace willow::python
