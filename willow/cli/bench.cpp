// `willow bench`: times a model.
#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "feed.hpp"
#include "willow/benchmark.hpp"
#include "willow/text.hpp"

namespace willow::cli {
namespace {

using Json = nlohmann::ordered_json;

constexpr Manual kManual{R"(Usage: willow bench MODEL [OPTIONS]

Measures a model's latency, throughput, start-up and memory, on this machine. For a tile
accelerator that is the simulator's speed: `willow profile` gives the chip's.
)",
                         R"(  willow bench model.onnx --shape input=8x3x224x224
  willow bench model.onnx --input photo.jpg --callers 4 --seconds 10 --json
)"};

void print(const Json& figures) {
  const auto milliseconds = [](const Json& seconds) { return fmt::format("{:.4g} ms", 1e3 * seconds.get<double>()); };
  fmt::print("Latency, over {} runs\n", figures.at("runs").get<int64_t>());
  for (const auto& [name, seconds] : figures.at("latency_seconds").items())
    fmt::print("  {:5}{}\n", name, milliseconds(seconds));
  const int callers = figures.at("callers");
  fmt::print("Throughput: {:.1f} runs a second, with {} caller{}\n", figures.at("runs_per_second").get<double>(),
             callers, callers == 1 ? "" : "s");
  const Json &startup = figures.at("startup"), &memory = figures.at("memory");
  fmt::print("Start-up: {} to open (cache {}), and {} for the first run. Both from a cache: {}\n",
             milliseconds(startup.at("open_seconds")), startup.at("cache").get<std::string>(),
             milliseconds(startup.at("first_run_seconds")), milliseconds(startup.at("cached_seconds")));
  fmt::print("Memory: {} more resident, with {} of weights and an arena of {}\n",
             describeBytes(memory.at("resident_bytes")), describeBytes(memory.at("weight_bytes")),
             describeBytes(memory.at("arena_bytes")));
}

}  // namespace

void benchCommand(const Arguments& arguments) {
  BenchmarkOptions timing;
  bool asJson = false;
  FeedArguments feed;
  CommandLine line(kManual);
  feed.declare(line);
  line.option("seconds", "S", timing.seconds, "how long to go on (default: 2)");
  line.option("callers", "N", timing.callers, "how many threads run the model at once (default: 1)");
  line.flag("json", asJson, "print JSON");
  ModelArguments model;
  if (!model.parse(line, arguments)) return;

  std::vector<Given> tensors = feed.read(model);
  fitModelTo(tensors, model);
  // An engine that was opened to tell its inputs would warm the cache for the timed one.
  if (!tensors.empty())
    matchToInputs(tensors, model.exported ? model.open().inputs() : summarizeModel(model.path).inputs);
  NamedTensors given;
  for (const Given& one : tensors) given.set(one.input, one.content.tensor);
  timing.seed = feed.seed;
  const std::string figures = benchmark(model.path, model.options, given, timing);
  asJson ? fmt::print("{}\n", figures) : print(Json::parse(figures));
}

}  // namespace willow::cli
