// Models written in ONNX's text syntax.
#pragma once

#include <string>
#include <string_view>

namespace willow::importer {

/// The serialised ModelProto. Throws, with the line and column, if the text does not parse.
std::string modelFromText(std::string_view text);

}  // namespace willow::importer
