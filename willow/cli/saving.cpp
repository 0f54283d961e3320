#include "saving.hpp"

#include <fmt/core.h>

#include <boost/algorithm/string/case_conv.hpp>

#include "willow/tensorfile.hpp"

namespace willow::cli {
namespace {

namespace fs = std::filesystem;

/// Two of these, a number, an extension and the suffix of a file being written are within the usual limit of 255.
constexpr size_t kLongestFileStem = 100;

bool isPictureExtension(const std::string& extension) {
  return std::ranges::count(std::array{".png", ".jpg", ".jpeg"}, boost::to_lower_copy(extension)) > 0;
}

/// Whether nearly all of a picture's levels are white, as they are when its range is wrong.
bool isSaturated(const Tensor& picture) {
  const auto white = std::ranges::count_if(picture.values<uint8_t>(), [](uint8_t level) { return level == UINT8_MAX; });
  return 10 * white > 9 * picture.size();
}

}  // namespace

std::string fileStem(std::string_view name) {
  std::string stem(name.substr(0, kLongestFileStem));
  for (size_t i = 0; i < stem.size(); ++i) {
    const bool punctuation = i > 0 && (stem[i] == '.' || stem[i] == '-');
    if (!std::isalnum(static_cast<unsigned char>(stem[i])) && !punctuation) stem[i] = '_';
  }
  return stem;
}

void Saver::declare(CommandLine& line) {
  line.option(
      "save", "PATH", destination_,
      "a folder, for a file of each output, a .png or .jpg file for the first, or a .npy or .pb file for the only one");
  line.option("save-as", "FORMAT", "png or jpg: save the outputs in that folder as pictures",
              [this](const std::string& text) {
                extension_ = "." + text;
                if (!isPictureExtension(extension_)) throw UsageError("takes png or jpg");
              });
}

bool Saver::isOnePicture() const { return isPictureExtension(destination_.extension()); }

bool Saver::isOneFile() const {
  return isOnePicture() || extensionOf(destination_) == ".npy" || extensionOf(destination_) == ".pb";
}

void Saver::spare(const Paths& sources, const fs::path& report) {
  prepareDestinations({destination_, report}, sources);
  for (const fs::path& source : sources) sources_.insert(fs::weakly_canonical(source));
  sources_.insert(fs::weakly_canonical(report));
}

void Saver::prepare(ModelArguments& model, const Paths& runs) {
  if (!isWanted() && !extension_.empty()) throw UsageError("--save-as needs --save");
  if (!isWanted()) return;
  if (model.options.tile.offline) throw UsageError("--offline gives no outputs to --save");
  if (isOneFile() && !runs.empty())
    throw UsageError("a folder of inputs needs a folder to --save to, with --save-as for pictures");
  for (const fs::path& file : runs) ++stems_[file.stem()];
  watchesRange_ = !model.exported && !model.pictureOutput.range;
  if (model.exported || !model.options.pictureOutputs.empty() || (!isOnePicture() && extension_.empty())) return;
  Arguments names = model.options.outputs;
  if (names.empty())
    std::ranges::transform(summarizeModel(model.path).outputs, std::back_inserter(names), &TensorSpec::name);
  for (const std::string& name : names) {
    model.options.pictureOutputs[name] = model.pictureOutput;
    if (isOneFile()) break;
  }
}

fs::path Saver::newPath(const std::string& stem, std::string_view extension) {
  fs::path path = destination_ / fmt::format("{}{}", stem, extension);
  for (int number = 2; !written_.insert(path).second; ++number)
    path = destination_ / fmt::format("{}-{}{}", stem, number, extension);
  if (sources_.contains(fs::weakly_canonical(path)))
    throw Error(fmt::format("writing {} would replace an input: --save to another folder", path.string()));
  return path;
}

void Saver::savePictures(const Tensor& pictures, const std::string& stem) {
  const Shape& shape = pictures.shape();
  const int64_t count = shape.size() == 4 ? shape[0] : 1;
  for (int64_t i = 0; i < count; ++i) {
    const Tensor picture = Tensor::borrow(DataType::UINT8, {shape.end() - 3, shape.end()},
                                          pictures.values<uint8_t>().data() + i * (pictures.size() / count));
    writePicture(newPath(stem, extension_.empty() ? ".png" : extension_), picture);
  }
}

void Saver::save(const Engine& engine, const NamedTensors& outputs, const fs::path& source) {
  if (!isWanted()) return;
  const auto isPicture = [&](const NamedTensor& output) {
    return engine.options().pictureOutputs.contains(output.name);
  };
  const auto picture = std::ranges::find_if(outputs, isPicture);
  if (picture == outputs.end() && (isOnePicture() || !extension_.empty()))
    throw Error("no output was compiled as a picture: see --picture-output");
  if (picture != outputs.end() && watchesRange_ && isSaturated(picture->tensor)) {
    fmt::print(
        stderr,
        "willow: the picture is nearly all white. If the model gives levels up to 255, add --output-range 0,255\n");
    watchesRange_ = false;
  }
  if (isOnePicture()) return writePicture(destination_, picture->tensor);
  if (isOneFile() && outputs.size() > 1)
    throw UsageError(fmt::format("{} holds one output of {}: choose it with --output, or --save to a folder",
                                 destination_.string(), outputs.size()));
  if (isOneFile()) return writeTensor(destination_, outputs[0]);

  makeFolder(destination_);
  for (const NamedTensor& output : outputs) {
    std::string stem = stems_[source.stem()] > 1 ? source.filename() : source.stem();
    if (source.empty() || outputs.size() > 1) stem += (source.empty() ? "" : ".") + fileStem(output.name);
    // NumPy has none of the types that ONNX numbers from bfloat16 on, and its strings lose any zeros at their ends.
    const DataType type = output.tensor.type();
    if (isPicture(output)) {
      savePictures(output.tensor, stem);
    } else {
      writeTensor(newPath(stem, type >= DataType::BFLOAT16 || type == DataType::STRING ? ".pb" : ".npy"), output);
    }
  }
}

}  // namespace willow::cli
