// `willow compare`: finds the first layer at which two runs differ.
#include "willow/compare.hpp"

#include <fmt/core.h>

#include "saving.hpp"
#include "willow/model.hpp"
#include "willow/text.hpp"

namespace willow::cli {
namespace {

namespace fs = std::filesystem;

constexpr Manual kManual{R"(Usage: willow compare MODEL [OPTIONS]

Runs a model as the options say, and again as a baseline: at full precision, with no custom
rewrite, and by default on the reference device. If their outputs differ, it names the first
layer that does, and the exit status is 3. An error is the largest difference over the largest
expected magnitude, outliers aside.
)",
                         R"(  willow compare model.onnx --input photo.jpg
  willow compare model.onnx --precision half --against cpu
  willow compare model.onnx --device ipu2 --extension my_rewrite.so
  willow compare model.onnx --input input_0.pb --expected output_0.pb
)"};

/// A saved tensor stands for the one that it names, the one that `willow run --save` would give its file's name, or
/// else the next output.
NamedTensors readExpected(const std::vector<Source>& sources, const Engine& engine) {
  std::vector<Given> saved;
  for (Source source : sources) {
    const bool isFolder = fs::is_directory(source.path);
    for (const fs::path& file : isFolder ? filesIn(source.path) : std::vector{source.path}) {
      source.path = file;
      // ONNX's test data keeps its inputs in the same folder.
      if (!isFolder || !file.filename().string().starts_with("input_"))
        std::ranges::move(source.read(), std::back_inserter(saved));
    }
  }
  const std::vector<TensorSpec> tensors = engine.tensors();
  for (Given& one : saved) {
    for (const TensorSpec& tensor : tensors) {
      const bool isNamed =
          one.content.name.empty() ? fileStem(tensor.name) == one.path.stem() : tensor.name == one.content.name;
      if (one.input.empty() && isNamed) one.input = tensor.name;
    }
  }
  matchToInputs(saved, engine.outputs(), "output");
  NamedTensors expected;
  for (const Given& one : saved) expected.set(one.input, one.content.tensor);
  return expected;
}

Engine openBaseline(const Engine& tested, const ModelArguments& model, const std::string& device) {
  CompileOptions options = tested.options();
  options.device = device;
  options.precision = "full";
  options.disabledPasses.clear();
  options.extensions.rewrites.clear();
  options.tile = {};
  return model.exported ? Engine::compileModel(tested.model(), options) : Engine::compile(model.path, options);
}

}  // namespace

void compareCommand(const Arguments& arguments) {
  std::string device = "reference";
  std::vector<Source> expected;
  std::optional<double> tolerance;
  FeedArguments feed;
  CommandLine line(kManual);
  feed.declare(line);
  line.option("against", "DEVICE", device, "the baseline's device (default: reference)");
  line.option(
      "expected", "[NAME=]FILE", "saved values of any tensors, or a folder of them, in place of a baseline",
      [&](const std::string& text) { expected.emplace_back(text); }, true);
  line.option("tolerance", "ERROR", "default: 1e-4, or 1e-2 with 16-bit arithmetic",
              [&](const std::string& text) { tolerance = parseNumber<double>(text); });
  ModelArguments model;
  if (!model.parse(line, arguments)) return;
  if (line.has("against") && line.has("expected")) throw UsageError("give either --against or --expected");

  std::vector<Given> tensors = feed.read(model);
  fitModelTo(tensors, model);
  const Engine tested = model.open();
  const NamedTensors inputs = feed.feed(tensors, tested, model);
  const Comparison result = expected.empty() ? compare(tested, openBaseline(tested, model, device), inputs, tolerance)
                                             : compare(tested, readExpected(expected, tested), inputs, tolerance);

  for (const Difference& one : result.compared)
    fmt::print("{:>9.2e}  {:7}  {}\n", one.error, one.error > result.tolerance ? "differs" : "agrees",
               printable(one.tensor));
  if (!result.firstDivergence) return fmt::print("All agree within {:g}\n", result.tolerance);
  const auto& [tensor, node, op, error] = *result.firstDivergence;
  fmt::print("The first layer that diverges is '{}' ({}): its result '{}' is off by {:.2e}\n", printable(node),
             printable(op), printable(tensor), error);
  throw NegativeResult(fmt::format("the results differ by more than {:g}", result.tolerance));
}

}  // namespace willow::cli
