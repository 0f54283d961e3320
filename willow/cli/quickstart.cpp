// `willow quickstart`: a small network's whole way, from the Builder to the engine cache, checked as it goes.
#include <fmt/core.h>

#include <cmath>
#include <cstdlib>

#include "commands.hpp"
#include "elements.hpp"
#include "report.hpp"
#include "willow/benchmark.hpp"
#include "willow/builder.hpp"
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
/// The largest difference from the reference, over its largest output: what the tests ask of real float32 models.
constexpr double kTolerance = 1e-4;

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

/// The largest difference over the largest expected value. NaN if either tensor holds one.
double relativeError(const Tensor& got, const Tensor& expected) {
  if (got.shape() != expected.shape()) return NAN;
  double difference = 0;
  double scale = 0;
  for (int64_t i = 0; i < got.size(); ++i) {
    const double value = expected.values<float>()[i];
    const double gap = std::abs(got.values<float>()[i] - value);
    if (std::isnan(gap)) return gap;
    difference = std::max(difference, gap);
    scale = std::max(scale, std::abs(value));
  }
  return difference / scale;
}

void printStage(std::string_view stage, double milliseconds, const std::string& details) {
  fmt::print("  {:<10}{:>9.3f} ms   {}\n", stage, milliseconds, details);
}

Tensor compileAndRun(const std::string& model, const CompileOptions& options, const NamedTensors& feed) {
  const Stopwatch stopwatch;
  const Engine engine = Engine::compileBytes(model, options);
  const double compileTime = stopwatch.milliseconds();
  Tensor scores = engine.run(feed)[0].tensor;
  const Report report = Report::of(engine);
  printStage(
      "Compile", compileTime,
      fmt::format("{} steps for {}, in an arena of {} KiB", report.steps, report.device, report.arenaBytes / 1024));
  printStage("Run", medianRunTime(engine, feed), fmt::format("the median of {} runs", kTimedRuns));
  return scores;
}

void checkReload(const std::string& model, const CompileOptions& options, const NamedTensors& feed,
                 const Tensor& scores) {
  const Stopwatch stopwatch;
  const Engine engine = Engine::compileBytes(model, options);
  const double reloadTime = stopwatch.milliseconds();
  if (!Report::of(engine).cacheHit) throw Error("the second compile did not find the first in the engine cache");
  if (relativeError(engine.run(feed)[0].tensor, scores) != 0) throw Error("the cached engine gives other results");
  printStage("Reload", reloadTime, "from the engine cache, with the same results");
}

void checkAgainstReference(const std::string& model, const NamedTensors& feed, const Tensor& scores) {
  const Engine engine = Engine::compileBytes(model, {.device = "reference"});
  const Stopwatch stopwatch;
  const Tensor expected = engine.run(feed)[0].tensor;
  const double runTime = stopwatch.milliseconds();
  const double error = relativeError(scores, expected);
  const std::string verdict = fmt::format("{:.1e} of the largest output (limit {:.0e})", error, kTolerance);
  if (std::isnan(error) || error > kTolerance) throw Error("the results differ from the reference's by " + verdict);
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
  const Tensor scores = compileAndRun(model, options, feed);
  checkReload(model, options, feed, scores);
  checkAgainstReference(model, feed, scores);
  fmt::print("\nScores: {}\n{}\nNext, try a model of your own: willow run model.onnx\n", scores.describe(),
             summarize(scores, "  "));
}

}  // namespace willow::cli
