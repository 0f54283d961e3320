// The C++ column of bench/features.py: `bench_features MODEL FOLDER THREADS` prints each feature's seconds as JSON.
#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <nlohmann/json.hpp>

#include "willow/benchmark.hpp"
#include "willow/builder.hpp"
#include "willow/compare.hpp"
#include "willow/model.hpp"
#include "willow/ndarraywrapper.hpp"
#include "willow/session.hpp"

namespace {

using namespace willow;
using Clock = std::chrono::steady_clock;

/// The median of as many calls as fit into a third of a second, and at least one.
double secondsOf(const std::function<void()>& call) {
  std::vector<double> times;
  for (const auto end = Clock::now() + std::chrono::milliseconds(333); times.empty() || Clock::now() < end;) {
    const Clock::time_point start = Clock::now();
    call();
    times.push_back(std::chrono::duration<double>(Clock::now() - start).count());
  }
  std::ranges::sort(times);
  return times[times.size() / 2];
}

double secondsOfStep(const std::string& model, const NamedTensors& feed, const NamedTensors& outputs) {
  std::deque<NDArrayWrapper<float>> arrays;
  const auto wrap = [&](const NamedTensor& named) {
    return std::map<TensorId, IArray&>{
        {named.name, arrays.emplace_back(named.tensor.values<float>().data(), named.tensor.shape())}};
  };
  InputShapeInfo shapes;
  shapes.add(feed[0].name, {DataType::FLOAT, feed[0].tensor.shape()});
  const auto session = InferenceSession::createFromOnnxModel(
      model, DataFlow(1, {outputs[0].name}), DeviceManager::createDeviceManager().createCpuDevice(), shapes);
  session->prepareDevice();
  StepIO io(wrap(feed[0]), wrap(outputs[0]));
  return secondsOf([&] { session->run(io); });
}

}  // namespace

int main(int count, char** arguments) try {
  if (count != 4) throw Error("give a model, a folder and a number of threads");
  const std::string model = arguments[1];
  const std::filesystem::path folder = arguments[2];
  const CompileOptions options{.threads = std::stoi(arguments[3])};
  CompileOptions cached = options, onTiles = options;
  cached.cacheDir = folder / "cache";
  onTiles.device = "ipu2";
  const Engine engine = Engine::compile(model, cached);
  const NamedTensors feed = completeFeed(engine, {}), outputs = engine.run(feed);

  nlohmann::json seconds;
  seconds["Builder"] = secondsOf([&] { Builder::createFromOnnxModel(model)->getModelProto(); });
  seconds["optimize"] = secondsOf([&] { optimize(Model::load(model)).save(folder / "lean.onnx"); });
  seconds["compile and run"] = secondsOf([&] { Engine::compile(model, options).run(feed); });
  seconds["from the cache"] = secondsOf([&] { Engine::compile(model, cached).run(feed); });
  seconds["compile and save"] = secondsOf([&] { Engine::compile(model, options).save(folder / "exported"); });
  seconds["load and run"] = secondsOf([&] { Engine::load(folder / "exported", options).run(feed); });
  seconds["run"] = secondsOf([&] { engine.run(feed); });
  seconds["StepIO"] = secondsOfStep(model, feed, outputs);
  seconds["inspect"] = secondsOf([&] { Engine::compile(model, options).report(); });
  seconds["profile"] = secondsOf([&] { Engine::compile(model, options).profile(feed); });
  seconds["compare"] = secondsOf(
      [&] { compare(Engine::compile(model, options), Engine::compile(model, {.device = "reference"}), feed); });
  seconds["simulate"] = secondsOf([&] { Engine::compile(model, onTiles).run(feed); });
  fmt::print("{}\n", seconds.dump());
  return 0;
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 1;
}
