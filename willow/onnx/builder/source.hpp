// A model as the session API takes it: one string, which is either a path or the serialised model.
#pragma once

#include <functional>
#include <map>
#include <string>

#include "willow/support/files.hpp"
#include "willow/tensor.hpp"

namespace willow::authoring {

/// Tells by the content alone: a serialised model always holds control characters.
bool isPath(const std::string& modelOrPath);
/// How an error names the model.
std::string placeOf(const std::string& modelOrPath);

/// Passes each initializer of the main graph, as a serialised TensorProto with its data inside.
void forEachInitializer(const std::string& modelOrPath, const std::function<void(std::string_view)>& visit);

/// Writes a serialised model with other values for some of its initializers. `external` holds its external data files,
/// by location. The initializers that were external go to a file beside `path`, whose name adds ".data".
void saveWithInitializers(std::string_view source, std::map<std::string, SharedBytes> external,
                          const NamedTensors& values, const std::filesystem::path& path);

}  // namespace willow::authoring
