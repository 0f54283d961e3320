// What a session tells of a model's tensors.
#pragma once

#include <map>
#include <optional>

#include "willow/engine.hpp"
#include "willow/tensorinfo.hpp"

namespace willow::popart {

/// A tensor whose type or rank is not known has no info.
using Catalogue = std::map<TensorId, std::optional<TensorInfo>>;

/// Every tensor, from ONNX's inference alone, with no compile. Takes a path or bytes.
Catalogue declaredTensors(const std::string& model);

/// Every tensor that the engine knows.
Catalogue compiledTensors(const Engine& engine);

/// Inputs, weights and anchors: all that PopART knows of a stored executable. Programs tell a cache hit by that.
Catalogue storedTensors(const Engine& engine, const std::vector<TensorId>& anchors);

}  // namespace willow::popart
