// Putting a model's feed together from tensor files and random values.
#pragma once

#include <filesystem>
#include <span>
#include <string>

#include "willow/engine.hpp"

namespace willow::cli {

struct InputFile {
  /// Reads the file that an argument `[NAME=]FILE` names.
  static InputFile read(const std::string& argument);

  /// The input that the file feeds. Empty until `matchToInputs`, unless the argument gave it.
  std::string input;
  std::filesystem::path path;
  NamedTensor content;
};

/// Gives each file without an input the one that has its tensor's name, or else the first one that is still free.
/// Throws if an input gets two files, or a file none.
void matchToInputs(std::span<InputFile> files, std::span<const TensorSpec> inputs);

/// The files' tensors, and random ones, for the engine's other inputs. Those take `shapes`, or else its example shapes.
NamedTensors makeFeed(const Engine& engine, std::span<const InputFile> files, std::map<std::string, Shape> shapes,
                      uint64_t seed);

}  // namespace willow::cli
