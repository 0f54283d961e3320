#include "feed.hpp"

#include <fmt/core.h>

#include "willow/benchmark.hpp"
#include "willow/tensorfile.hpp"
#include "willow/text.hpp"

namespace willow::cli {
namespace {

namespace fs = std::filesystem;

bool holdsTensors(const fs::path& path) {
  return std::ranges::count(std::array{".npy", ".npz", ".pb"}, extensionOf(path)) > 0;
}

/// Also in the formats that cannot be read, so that a folder's run names those files and does not pass over them.
bool isNamedAsPicture(const fs::path& path) {
  constexpr std::array kExtensions{".jpg", ".jpeg", ".jpe", ".jfif", ".png",  ".webp", ".bmp",  ".pbm",  ".pgm",
                                   ".ppm", ".pnm",  ".gif", ".tif",  ".tiff", ".jp2",  ".heic", ".heif", ".avif"};
  return std::ranges::count(kExtensions, extensionOf(path)) > 0;
}

/// As NumPy names the arrays that it is given without names.
bool isUnnamed(const std::string& array) { return array.starts_with("arr_"); }

}  // namespace

std::vector<fs::path> filesIn(const fs::path& folder) {
  std::vector<fs::path> files;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    // macOS leaves a hidden "._photo.jpg" beside each file that it copies.
    const bool isHidden = entry.path().filename().string().starts_with('.');
    if (!isHidden && !entry.is_directory() && (holdsTensors(entry) || isNamedAsPicture(entry))) files.push_back(entry);
  }
  if (files.empty()) throw Error(fmt::format("{}: the folder has no pictures or tensor files", folder.string()));
  std::ranges::sort(files);
  return files;
}

Source::Source(const std::string& argument) : path(argument) {
  // A path may hold an equals sign too.
  std::error_code ignored;
  const size_t split = fs::exists(argument, ignored) ? std::string::npos : argument.find('=');
  if (split == std::string::npos) return;
  name = argument.substr(0, split);
  path = argument.substr(split + 1);
}

std::vector<Given> Source::read(int threads) const {
  if (!holdsTensors(path)) return {{name, path, {"", readPicture(path, threads)}, true}};
  const NamedTensors tensors = readTensors(path);
  const bool isArchive = extensionOf(path) == ".npz";
  if (!name.empty() && tensors.size() != 1) return {{name, path, {name, tensors.at(name)}}};
  std::vector<Given> all;
  // The names in an archive are the user's own, so a wrong one is an error. A TensorProto's may be anything.
  for (const NamedTensor& tensor : tensors)
    all.push_back({name.empty() && isArchive && tensors.size() > 1 && !isUnnamed(tensor.name) ? tensor.name : name,
                   path, tensor});
  return all;
}

void matchToInputs(std::span<Given> tensors, std::span<const TensorSpec> inputs, std::string_view role) {
  const auto givenFor = [&](const std::string& input) { return std::ranges::find(tensors, input, &Given::input); };
  for (Given& given : tensors) {
    if (given.input.empty() && std::ranges::count(inputs, given.content.name, &TensorSpec::name) > 0)
      given.input = given.content.name;
  }
  for (Given& given : tensors) {
    const std::string stem = given.path.stem();
    if (given.input.empty() && std::ranges::count(inputs, stem, &TensorSpec::name) > 0 &&
        givenFor(stem) == tensors.end())
      given.input = stem;
  }
  for (Given& given : tensors) {
    if (given.input.empty()) {
      if (inputs.size() > 1 && extensionOf(given.path) == ".npz" && !isUnnamed(given.content.name))
        throw Error(fmt::format("{}: the model has no {} named '{}'", given.path.string(), role,
                                printable(given.content.name)));
      const auto free =
          std::ranges::find_if(inputs, [&](const auto& spec) { return givenFor(spec.name) == tensors.end(); });
      if (free == inputs.end())
        throw Error(
            fmt::format("{}: no {} is left for this file: the model has {}", given.path.string(), role, inputs.size()));
      given.input = free->name;
    }
    if (const Given& first = *givenFor(given.input); &first != &given)
      throw Error(fmt::format("{} '{}' is given twice: {} and {}", role, given.input, first.path.string(),
                              given.path.string()));
  }
}

void fitModelTo(std::span<Given> tensors, ModelArguments& model) {
  if (model.exported || std::ranges::none_of(tensors, &Given::isPicture)) return;
  if (model.pictureInput.pixels != PixelFormat::Rgb)
    throw UsageError("--pixels is for arrays, and a picture's file is given");
  matchToInputs(tensors, summarizeModel(model.path).inputs);
  for (const Given& given : tensors) {
    if (given.isPicture) model.takePictures(given.input);
  }
}

NamedTensors feedOf(std::span<Given> tensors, const Engine& engine) {
  matchToInputs(tensors, engine.inputs());
  NamedTensors feed;
  for (const Given& given : tensors) {
    const auto& pictures = engine.options().pictureInputs;
    if (given.isPicture && (!pictures.contains(given.input) || pictures.at(given.input).pixels != PixelFormat::Rgb)) {
      throw Error(fmt::format("{}: the input '{}' was not compiled for pictures in RGB: see --picture",
                              given.path.string(), printable(given.input)));
    }
    feed.set(given.input, given.content.tensor);
  }
  return feed;
}

void FeedArguments::declare(CommandLine& line) {
  line.option(
      "input,i", "[NAME=]FILE",
      "a picture, or a .npy, .npz or .pb file. Without NAME it goes to the input that the file names, or else to "
      "the next one",
      [this](const std::string& text) { sources.emplace_back(text); }, true);
  line.option("seed", "N", seed, "for the other inputs, which get random values (default: 0)");
}

std::vector<Given> FeedArguments::read(const ModelArguments& model) const {
  std::vector<Given> tensors;
  for (const Source& source : sources)
    std::ranges::move(source.read(model.options.threads), std::back_inserter(tensors));
  return tensors;
}

Paths FeedArguments::sourcesWith(const ModelArguments& model) const {
  Paths files = model.sources();
  std::ranges::transform(sources, std::back_inserter(files), &Source::path);
  return files;
}

NamedTensors FeedArguments::feed(std::span<Given> tensors, const Engine& engine, const ModelArguments& model) const {
  return completeFeed(engine, feedOf(tensors, engine), model.options.shapes, seed);
}

}  // namespace willow::cli
