// Checking shapes and feeds against what a model declares for its inputs, and making up the examples that are missing.
#pragma once

#include "willow/onnx/import/importer.hpp"

namespace willow::session {

/// Throws an error that names the first input that is missing, unknown, or of the wrong type or shape.
void checkFeed(const importer::Interface& interface, const NamedTensors& feed);

/// The interface as it is where `shapes` are the only ones that those inputs take.
importer::Interface withFixedShapes(importer::Interface interface, const std::map<std::string, Shape>& shapes);

/// The interface as it is where those inputs take pictures, which may have any rank.
importer::Interface withPictures(importer::Interface interface, const CompileOptions& options);
/// The shapes of the pictures that those are tuned for, unless the options give others.
std::map<std::string, Shape> examplePictures(const importer::Interface& declared, const CompileOptions& options);

/// These throw unless the model has one of that name.
const TensorSpec& inputNamed(const importer::Interface& interface, const std::string& name);
const TensorSpec& weightNamed(const importer::Interface& interface, const std::string& name);

/// Zeros for an input that carries state. An open size is that of the same name in the feed. If the feed has none, it
/// is 0, as for a past; and if the size has no name, it is the feed's batch.
Tensor emptyState(const importer::Interface& interface, const std::string& name, const NamedTensors& feed);

/// `given`, checked, with examples or else defaults for the other inputs. An input of unknown rank gets no default.
std::map<std::string, Shape> completeShapes(const importer::Interface& interface,
                                            const std::map<std::string, Shape>& given,
                                            const std::map<std::string, Shape>& examples = {});

}  // namespace willow::session
