// A model as the session API takes it: one string, which is either a path or the serialised model.
#pragma once

#include <map>
#include <string>

#include "willow/tensorinfo.hpp"

namespace willow::authoring {

/// Tells by the content alone: a serialised model always holds control characters.
bool isPath(const std::string& modelOrPath);
/// How an error names the model.
std::string placeOf(const std::string& modelOrPath);

/// The serialised model, external data included, with these types declared for those inputs. Throws on a name that is
/// not an input's, and on a type or size that contradicts the model.
std::string withInputTypes(const std::string& modelOrPath, const std::map<TensorId, TensorInfo>& inputs);

}  // namespace willow::authoring
