// `willow run`: compiles a model or loads an executable, runs it once, and shows or saves its outputs.
#include <fmt/core.h>

#include <set>

#include "elements.hpp"
#include "feed.hpp"
#include "opening.hpp"
#include "report.hpp"
#include "willow/tensorfile.hpp"

namespace willow::cli {
namespace {

namespace fs = std::filesystem;

/// With a number, an extension and the suffix of a file being written, this is within the usual limit of 255.
constexpr size_t kLongestFileStem = 200;

/// Opens the model, and matches the files to its inputs, whose names only an engine tells.
Engine openForFiles(const ModelArguments& model, std::span<InputFile> files) {
  Engine engine = openEngine(model);
  const std::vector<TensorSpec> inputs = engine.inputs();
  matchToInputs(files, inputs);
  if (model.exported) return engine;

  // Random inputs take the engine's example shapes, which must agree with the files on the sizes that they share.
  ModelArguments fitted = model;
  const auto examples = engine.exampleShapes();
  bool anyRandom = false;
  for (const TensorSpec& input : inputs) {
    const auto file = std::ranges::find(files, input.name, &InputFile::input);
    if (file == files.end()) {
      anyRandom = true;
    } else if (const Shape& shape = file->content.tensor.shape();
               !examples.contains(input.name) || examples.at(input.name) != shape) {
      fitted.options.shapes[input.name] = shape;
    }
  }
  return anyRandom && fitted.options.shapes != model.options.shapes ? openEngine(fitted) : engine;
}

/// A tensor's name with nothing in it that a file system or a shell would trip on.
std::string fileStem(std::string_view name) {
  std::string stem(name.substr(0, kLongestFileStem));
  for (size_t i = 0; i < stem.size(); ++i) {
    const bool punctuation = i > 0 && (stem[i] == '.' || stem[i] == '-');
    if (!std::isalnum(static_cast<unsigned char>(stem[i])) && !punctuation) stem[i] = '_';
  }
  return stem;
}

void save(const NamedTensors& outputs, const fs::path& folder) {
  std::error_code failure;
  fs::create_directories(folder, failure);
  if (failure) throw Error(fmt::format("{}: cannot make the folder: {}", folder.string(), failure.message()));

  std::set<std::string> taken;
  for (const NamedTensor& output : outputs) {
    std::string stem = fileStem(output.name);
    for (int number = 2; !taken.insert(stem).second; ++number)
      stem = fmt::format("{}-{}", fileStem(output.name), number);
    // NumPy has none of the types that ONNX numbers from bfloat16 on, and its strings lose any zeros at their ends.
    const DataType type = output.tensor.type();
    const fs::path path = folder / (stem + (type >= DataType::BFLOAT16 || type == DataType::STRING ? ".pb" : ".npy"));
    writeTensor(path, output);
    fmt::print("Saved '{}' as {}\n", output.name, path.string());
  }
}

/// Prints what a run on the feed would take, from its shapes alone.
void estimate(const Engine& engine, const ModelArguments& model, const NamedTensors& feed, const Stopwatch& compiling) {
  std::map<std::string, Shape> shapes;
  for (const auto& [name, tensor] : feed) shapes[name] = tensor.shape();
  engine.warmUp(shapes);
  const double compileTime = compiling.milliseconds();
  const Report report = Report::of(engine);
  if (report.tileFigures.empty()) {
    throw Error(fmt::format("--offline estimates for a tile accelerator, but on {} no part of {} runs on one",
                            report.device, model.path.string()));
  }
  fmt::print("{} on {}, offline: {} in {:.1f} ms\n", model.path.string(), report.device, report.origin(), compileTime);
  for (const auto& [name, tensor] : feed) fmt::print("Input '{}': {}\n", name, tensor.describe());
  fmt::print("{}", report.tileFigures);
  saveReport(engine, model.reportFile);
}

}  // namespace

void runCommand(const Arguments& arguments) {
  const std::optional<RunArguments> options = parseRunArguments(arguments);
  if (!options) return;
  std::vector<InputFile> files(options->inputs.size());
  std::ranges::transform(options->inputs, files.begin(), InputFile::read);

  const Stopwatch compiling;
  const Engine engine = openForFiles(options->model, files);
  const double compileTime = compiling.milliseconds();
  const NamedTensors feed = makeFeed(engine, files, options->model.options.shapes, options->seed);
  if (options->model.options.tile.offline) return estimate(engine, options->model, feed, compiling);
  const Stopwatch running;
  const NamedTensors outputs = engine.run(feed);
  const double runTime = running.milliseconds();

  const Report report = Report::of(engine);
  fmt::print("{} on {}: {} in {:.1f} ms, first run in {:.2f} ms\n", options->model.path.string(), report.device,
             report.origin(), compileTime, runTime);
  for (const auto& [name, tensor] : feed) {
    const auto file = std::ranges::find(files, name, &InputFile::input);
    const std::string source = file == files.end() ? "random" : "from " + file->path.string();
    fmt::print("Input '{}': {}, {}\n", name, tensor.describe(), source);
  }
  for (const auto& [name, tensor] : outputs) {
    fmt::print("Output '{}': {}\n{}", name, tensor.describe(), summarize(tensor, "  "));
  }
  fmt::print("{}", report.tileFigures);
  if (!options->saveFolder.empty()) save(outputs, options->saveFolder);
  saveReport(engine, options->model.reportFile);
}

}  // namespace willow::cli
