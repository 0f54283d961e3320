// Putting a model's feed together from files and random values.
#pragma once

#include "model_arguments.hpp"

namespace willow::cli {

/// The files in a folder that could be fed, in the order of their names. Throws if there are none.
std::vector<std::filesystem::path> filesIn(const std::filesystem::path& folder);

/// One tensor of a file.
struct Given {
  /// The input that it feeds. Empty until `matchToInputs`, unless the argument gave it.
  std::string input;
  std::filesystem::path path;
  NamedTensor content;
  bool isPicture = false;
};

/// An argument `[NAME=]FILE`.
struct Source {
  explicit Source(const std::string& argument);
  /// Whatever is not named as a tensor's file is taken for a picture.
  std::vector<Given> read(int threads = 1) const;

  std::string name;
  std::filesystem::path path;
};

/// Gives each tensor without an input the one of its own name or its file's, or else the first one that is still free.
/// Throws if an input gets two, or a tensor none. `role` is what errors call an input.
void matchToInputs(std::span<Given> tensors, std::span<const TensorSpec> inputs, std::string_view role = "input");

/// For a model that is not open yet: matches the tensors to its inputs, and declares those that get pictures.
void fitModelTo(std::span<Given> tensors, ModelArguments& model);

/// Matches the tensors to the engine's inputs.
NamedTensors feedOf(std::span<Given> tensors, const Engine& engine);

struct FeedArguments {
  void declare(CommandLine& line);
  std::vector<Given> read(const ModelArguments& model) const;
  /// The files that are fed, and those of the model.
  Paths sourcesWith(const ModelArguments& model) const;
  /// The tensors, and random ones for the other inputs.
  NamedTensors feed(std::span<Given> tensors, const Engine& engine, const ModelArguments& model) const;

  std::vector<Source> sources;
  uint64_t seed = 0;
};

}  // namespace willow::cli
