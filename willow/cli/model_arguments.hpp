// The part of a command line that says which model to open, and how.
#pragma once

#include "command_line.hpp"
#include "destinations.hpp"
#include "willow/engine.hpp"

namespace willow::cli {

void addShapeOption(CommandLine& line, std::map<std::string, Shape>& shapes, const char* help);

struct ModelArguments {
  /// Declares the options, and parses the line. Returns false if it printed the help. `outputOption` is the name of
  /// that which chooses tensors.
  bool parse(CommandLine& line, const Arguments& arguments, const char* outputOption = "output");

  /// Makes that input take pictures. A shape for it then says what they are scaled to.
  void takePictures(const std::string& input);
  /// Compiles the model, or loads an exported executable. A compile shows its progress on stderr, if that is a
  /// terminal.
  Engine open() const;
  /// The files that opening it reads.
  Paths sources() const;

  std::filesystem::path path;
  /// Whether the file is an exported executable, rather than an ONNX model.
  bool exported = false;
  CompileOptions options;
  Arguments libraries;
  /// For each input and output that turns out to be a picture.
  PictureInput pictureInput;
  PictureCoding pictureOutput;
};

}  // namespace willow::cli
