// Between a Model and the files that the importer reads.
#pragma once

#include "willow/model.hpp"
#include "willow/onnx/import/importer.hpp"

namespace willow::editing {

Model modelOf(const importer::ModelFiles& files);
importer::ModelFiles filesOf(const Model& model);

/// As `optimize`, with an example shape for each input that has a rank, and the passes that are not to run.
Model optimized(const importer::ModelFiles& files, const importer::Examples& examples,
                std::span<const std::string> disabledPasses);

}  // namespace willow::editing
