// The core ops between pictures and a model's own tensors.
#pragma once

#include "willow/onnx/import/node_reader.hpp"
#include "willow/picture.hpp"

namespace willow::importer {

/// The shape of an input of pixels, in a form that only pictures like the example have, so that cutting it into planes
/// needs no copy. Throws if the example is no picture.
Dims pixelShape(Dims shape, PixelFormat format);

/// The tensor that an input with that declaration takes for the pixels.
Value* tensorFromPicture(ir::Editor& editor, Value* pixels, const PictureInput& picture, const TensorSpec& input);

Value* pictureFromTensor(ir::Editor& editor, Value* tensor, const PictureCoding& coding);

/// The shape of the pictures that such an input is tuned for. Throws if it cannot take any.
Shape examplePicture(const PictureInput& picture, const TensorSpec& input);

}  // namespace willow::importer
