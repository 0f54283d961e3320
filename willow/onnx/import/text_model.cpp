#include "willow/onnx/import/text_model.hpp"

#include <onnx/defs/parser.h>

#include "willow/support/fail.hpp"

namespace willow::importer {

std::string modelFromText(std::string_view text) {
  onnx::ModelProto model;
  const onnx::Common::Status status = onnx::OnnxParser::Parse(model, std::string(text).c_str());
  if (!status.IsOK()) fail("{}", status.ErrorMessage());
  return model.SerializeAsString();
}

}  // namespace willow::importer
