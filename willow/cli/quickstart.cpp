// `willow quickstart`: a small network's whole way, from the Builder to the engine cache, checked as it goes.
#include <fmt/core.h>

#include <cmath>
#include <cstdlib>

#include "commands.hpp"
#include "elements.hpp"
#include "report.hpp"
#include "willow/benchmark.hpp"
#include "willow/builder.hpp"
#include "willow/compare.hpp"
#include "willow/engine.hpp"
#include "willow/text.hpp"

namespace willow::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kUsage = R"(Usage: willow quickstart

Authors a small convolutional network, compiles it, runs it, and reads it back from a temporary
engine cache. Fails unless the results agree with the reference device's. Downloads nothing.
)";

constexpr int64_t kImageSize = 64;
constexpr int64_t kClasses = 10;
constexpr int kTimedRuns = 101;

/// Authors a classifier with random weights, in the manner of ResNet and MobileNet.
class Network {
 public:
  std::string author() {
    TensorId x = builder_->addInputTensor("FLOAT", Shape{1, 3, kImageSize, kImageSize}, "image");
    x = ops().relu({normalizedConv(x, 32, 3, /*stride=*/2)});
    const TensorId branch = normalizedConv(ops().relu({normalizedConv(x, 32, 3)}), 32, 3);
    x = ops().relu({ops().add({x, branch})});
    x = ops().relu({normalizedConv(x, 32, 3, /*stride=*/2, /*groups=*/32)});
    x = ops().relu({normalizedConv(x, 128, 1)});
    x = ops().flatten({ops().globalaveragepool({x})});
    builder_->addOutputTensor(ops().gemm({x, weight({128, kClasses}, -0.2, 0.2), weight({kClasses}, -0.1, 0.1)}));
    return builder_->getModelProto();
  }

  size_t nodes() const { return builder_->getValueTensorIds().size(); }

 private:
  AiOnnxOpset11 ops() const { return builder_->aiOnnxOpset11(); }

  TensorId weight(const Shape& shape, double low, double high) {
    const Tensor values = randomTensor(DataType::FLOAT, shape, generator_, low, high);
    return builder_->addInitializedInputTensor(ConstVoidData(values.data(), TensorInfo(DataType::FLOAT, shape)));
  }

  /// A convolution and its BatchNorm.
  TensorId normalizedConv(const TensorId& x, int64_t channels, int64_t size, int64_t stride = 1, int64_t groups = 1) {
    const int64_t depth = builder_->getTensorShape(x)[1] / groups;
    // He's initialisation, under which activations keep their scale.
    const double bound = std::sqrt(6.0 / static_cast<double>(depth * size * size));
    const TensorId filters = weight({channels, depth, size, size}, -bound, bound);
    const TensorId y = ops().conv({x, filters}, {1, 1}, groups, {size, size}, Shape(4, size / 2), {stride, stride});

    const auto factor = [&] { return weight({channels}, 0.5, 1.5); };
    const auto offset = [&] { return weight({channels}, -0.1, 0.1); };
    return ops().batchnormalization({y, factor(), offset(), offset(), factor()}, 1).front();
  }

  std::unique_ptr<Builder> builder_ = Builder::create();
  std::mt19937_64 generator_{0};
};

class TemporaryFolder {
 public:
  TemporaryFolder() : path_(fs::temp_directory_path() / "willow-quickstart-XXXXXX") {
    if (!mkdtemp(path_.data())) throw Error(fmt::format("{}: cannot make the folder", path_));
  }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
  }

  const std::string& path() const { return path_; }

 private:
  std::string path_;
};

double medianRunTime(const Engine& engine, const NamedTensors& feed) {
  std::vector<double> times(kTimedRuns);
  for (double& time : times) {
    const Stopwatch stopwatch;
    engine.run(feed);
    time = stopwatch.milliseconds();
  }
  std::ranges::sort(times);
  return times[kTimedRuns / 2];
}

void printStage(std::string_view stage, double milliseconds, const std::string& details) {
  fmt::print("  {:<10}{:>9.3f} ms   {}\n", stage, milliseconds, details);
}

Engine compileAndRun(const std::string& model, const CompileOptions& options, const NamedTensors& feed) {
  const Stopwatch stopwatch;
  Engine engine = Engine::compileBytes(model, options);
  const double compileTime = stopwatch.milliseconds();
  const Report report = Report::of(engine);
  printStage(
      "Compile", compileTime,
      fmt::format("{} steps for {}, in an arena of {} KiB", report.steps, report.device, report.arenaBytes / 1024));
  printStage("Run", medianRunTime(engine, feed), fmt::format("the median of {} runs", kTimedRuns));
  return engine;
}

void checkReload(const std::string& model, const CompileOptions& options, const NamedTensors& feed,
                 const NamedTensors& results) {
  const Stopwatch stopwatch;
  const Engine engine = Engine::compileBytes(model, options);
  const double reloadTime = stopwatch.milliseconds();
  if (!Report::of(engine).cacheHit) throw Error("the second compile did not find the first in the engine cache");
  if (compare(engine, results, feed, /*tolerance=*/0).firstDivergence)
    throw Error("the cached engine gives other results");
  printStage("Reload", reloadTime, "from the engine cache, with the same results");
}

void checkAgainstReference(const std::string& model, const NamedTensors& feed, const Engine& tested) {
  const Engine reference = Engine::compileBytes(model, {.device = "reference"});
  const Stopwatch stopwatch;
  const NamedTensors expected = reference.run(feed);
  const double runTime = stopwatch.milliseconds();
  const Comparison result = compare(tested, expected, feed);
  const std::string verdict =
      fmt::format("{:.1e} of the largest output (limit {:.0e})", result.compared.front().error, result.tolerance);
  if (result.firstDivergence) throw Error("the results differ from the reference's by " + verdict);
  printStage("Reference", runTime, "agrees within " + verdict);
}

}  // namespace

void quickstartCommand(const Arguments& arguments) {
  if (arguments == Arguments{"--help"} || arguments == Arguments{"-h"}) return fmt::print("{}", kUsage);
  if (!arguments.empty()) throw UsageError("this command takes no arguments");

  std::mt19937_64 generator(1);
  const NamedTensors feed{{"image", randomTensor(DataType::FLOAT, {1, 3, kImageSize, kImageSize}, generator)}};
  fmt::print("A small convolutional network, on a random {} image:\n\n", feed[0].tensor.describe());

  const Stopwatch authoring;
  Network network;
  const std::string model = network.author();
  printStage("Author", authoring.milliseconds(), fmt::format("{} ONNX nodes, with the Builder", network.nodes()));

  const TemporaryFolder cache;
  const CompileOptions options{.cacheDir = cache.path()};
  const Engine engine = compileAndRun(model, options, feed);
  const NamedTensors results = engine.run(feed);
  checkReload(model, options, feed, results);
  checkAgainstReference(model, feed, engine);
  const Tensor& scores = results[0].tensor;
  fmt::print("\nScores: {}\n{}\nNext, try a model of your own: willow run model.onnx\n", scores.describe(),
             summarize(scores, "  "));
}

}  // namespace willow::cli
