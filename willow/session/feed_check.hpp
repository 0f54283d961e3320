// Checking shapes and feeds against what a model declares for its inputs, and making up the examples that are missing.
#pragma once

#include "willow/onnx/import/importer.hpp"

namespace willow::session {

/// Throws an error that names the first input that is missing, unknown, or of the wrong type or shape.
void checkFeed(const importer::Interface& interface, const NamedTensors& feed);

/// `given`, checked, with defaults for the other inputs. An input of unknown rank gets none.
std::map<std::string, Shape> completeShapes(const importer::Interface& interface,
                                            const std::map<std::string, Shape>& given);

}  // namespace willow::session
