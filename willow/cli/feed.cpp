// Which file feeds which input, and what the other inputs get.
#include "feed.hpp"

#include <fmt/core.h>

#include "elements.hpp"
#include "willow/tensorfile.hpp"

namespace willow::cli {

InputFile InputFile::read(const std::string& argument) {
  // A path may hold an equals sign too.
  std::error_code ignored;
  const size_t split = std::filesystem::exists(argument, ignored) ? std::string::npos : argument.find('=');
  if (split == std::string::npos) return {"", argument, readTensor(argument)};
  const std::filesystem::path path = argument.substr(split + 1);
  return {argument.substr(0, split), path, readTensor(path)};
}

void matchToInputs(std::span<InputFile> files, std::span<const TensorSpec> inputs) {
  const auto fileFor = [&](const std::string& input) { return std::ranges::find(files, input, &InputFile::input); };
  for (InputFile& file : files) {
    if (file.input.empty() && std::ranges::count(inputs, file.content.name, &TensorSpec::name) > 0) {
      file.input = file.content.name;
    }
  }
  for (InputFile& file : files) {
    if (file.input.empty()) {
      const auto free =
          std::ranges::find_if(inputs, [&](const auto& spec) { return fileFor(spec.name) == files.end(); });
      if (free == inputs.end()) {
        throw Error(
            fmt::format("{}: no input is left for this file: the model has {}", file.path.string(), inputs.size()));
      }
      file.input = free->name;
    }
    if (const InputFile& first = *fileFor(file.input); &first != &file) {
      throw Error(
          fmt::format("input '{}' is given twice: {} and {}", file.input, first.path.string(), file.path.string()));
    }
  }
}

NamedTensors makeFeed(const Engine& engine, std::span<const InputFile> files, std::map<std::string, Shape> shapes,
                      uint64_t seed) {
  NamedTensors feed;
  for (const InputFile& file : files) feed.set(file.input, file.content.tensor);

  const std::vector<TensorSpec> inputs = engine.inputs();
  const auto examples = engine.exampleShapes();
  for (const auto& [name, shape] : shapes) {
    if (!examples.contains(name) && std::ranges::count(inputs, name, &TensorSpec::name) == 0) {
      throw Error(fmt::format("a shape is given for '{}', which is not an input", name));
    }
  }
  shapes.insert(examples.begin(), examples.end());
  std::mt19937_64 seeds(seed);
  for (const TensorSpec& input : inputs) {
    // A generator for each input, so that giving one from a file leaves the values of the others as they were.
    std::mt19937_64 generator(seeds());
    if (feed.find(input.name) || input.form != Form::Tensor) continue;
    const auto shape = shapes.find(input.name);
    if (shape == shapes.end()) throw Error(fmt::format("input '{}' has no known shape: use --shape", input.name));
    feed.set(input.name, randomTensor(input.type, shape->second, generator));
  }
  return feed;
}

}  // namespace willow::cli
