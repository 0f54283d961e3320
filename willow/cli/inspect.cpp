// `willow inspect`: shows what a model is made of, and what compiling makes of it.
#include <fmt/ranges.h>

#include <nlohmann/json.hpp>

#include "model_arguments.hpp"
#include "report.hpp"
#include "willow/text.hpp"

namespace willow::cli {
namespace {

using Json = nlohmann::json;

constexpr Manual kManual{R"(Usage: willow inspect MODEL [OPTIONS]

Shows a model's inputs, outputs, ops, parameters and FLOPs, what each device supports, and its
memory plan. A model that cannot be compiled is shown as far as that goes, with the reason.
)",
                         R"(  willow inspect model.onnx --shape input=8x3x224x224 --plan
  willow inspect model.onnx --after foldBatchNorm
  willow inspect model.onnx --device ipu2 --json
)",
                         "give one model"};

void printTensors(std::string_view title, const std::vector<TensorSpec>& specs) {
  fmt::print("{}\n", title);
  for (const TensorSpec& spec : specs) {
    Arguments sizes;
    for (const int64_t size : spec.shape.value_or(Shape())) sizes.push_back(size < 0 ? "?" : std::to_string(size));
    const char* form = spec.form == Form::Sequence ? "sequence of " : spec.form == Form::Map ? "map to " : "";
    fmt::print("  {}: {}{}{}\n", printable(spec.name), form, toString(spec.type),
               spec.shape ? fmt::format("[{}]", fmt::join(sizes, ",")) : "");
  }
}

/// The commonest first, as in "Conv 53, Relu 49".
std::string listOf(const std::map<std::string, int64_t>& counts) {
  std::vector<std::pair<std::string, int64_t>> sorted(counts.begin(), counts.end());
  std::ranges::stable_sort(sorted, std::greater(), [](const auto& entry) { return entry.second; });
  Arguments entries;
  for (const auto& [name, count] : sorted) entries.push_back(fmt::format("{} {}", printable(name), count));
  return fmt::to_string(fmt::join(entries, ", "));
}

std::string listOf(const Json& entries, const char* field) {
  std::map<std::string, int64_t> counts;
  for (const Json& entry : entries) {
    const std::string name = entry.at(field);
    ++counts[name.substr(name.rfind('.') + 1)];
  }
  return listOf(counts);
}

void printSummary(const ModelSummary& summary) {
  printTensors("Inputs", summary.inputs);
  printTensors("Outputs", summary.outputs);
  fmt::print("Ops: {}\nParameters: {}\n", listOf(summary.ops), summary.parameters);
}

void printDevices(const Json& report) {
  const Json &untuned = report.at("reference_ops"), &offTiles = report.at("unsupported").at("tile");
  const bool showsUntuned = report.at("device") != "reference" && !untuned.empty();
  fmt::print("Devices\n  cpu: all ops{}\n",
             showsUntuned ? ", and these without a tuned kernel: " + listOf(untuned, "kernel") : "");
  fmt::print("  reference: all ops\n  tile accelerators: all ops{}\n",
             offTiles.empty() ? "" : " but these, which run on the host: " + listOf(offTiles, "op"));
}

void printPlan(const Json& report) {
  constexpr std::string_view kRow = "{:>12} {:>12} {:>13}  {}\n";
  fmt::print(kRow, "Offset", "Bytes", "Steps", "Written by");
  for (const Json& buffer : report.at("memory").at("buffers")) {
    const size_t first = buffer.at("first_step"), last = buffer.at("last_step");
    const Json &step = report.at("steps").at(first), &nodes = step.at("nodes");
    fmt::print(kRow, buffer.at("offset").get<int64_t>(), buffer.at("bytes").get<int64_t>(),
               fmt::format("{} to {}", first, last),
               printable((nodes.empty() ? step.at("kernel") : nodes.back()).get<std::string>()));
  }
}

void printReport(const Engine& engine, const ModelArguments& model, bool showsPlan) {
  const Json report = Json::parse(engine.report());
  printSummary({engine.inputs(), engine.outputs(), report.at("ops"), report.at("parameters")});
  if (report.at("variants") == 0)
    return fmt::print("The rest depends on a feed: see --shape, or `willow run --report`.\n");
  Arguments shapes;
  for (const auto& [name, shape] : engine.exampleShapes(model.options.shapes))
    shapes.push_back(fmt::format("{}={}", printable(name), fmt::join(shape, "x")));
  fmt::print("Work: {}, at {}\n", withPrefix(report.at("flops"), "FLOP"), fmt::join(shapes, " "));
  printDevices(report);

  const Report figures = Report::of(engine);
  const auto bytesOf = [&](const char* field) { return describeBytes(report.at("memory").at(field)); };
  fmt::print("On {}\n  Steps: {}\n  Weights: {}\n  Arena: {}, against a lower bound of {} and {} unfused\n{}",
             figures.device, figures.steps, bytesOf("weight_bytes"), bytesOf("arena_bytes"),
             bytesOf("lower_bound_bytes"), bytesOf("unfused_peak_bytes"), figures.tileFigures);
  if (showsPlan) printPlan(report);
}

}  // namespace

void inspectCommand(const Arguments& arguments) {
  bool asJson = false, showsPlan = false;
  std::string pass;
  CommandLine line(kManual);
  line.flag("json", asJson, "print the engine's report, which has all of this");
  line.flag("plan", showsPlan, "list the arena's buffers too");
  line.option("after", "PASS", pass,
              "print the graph instead: after import, after a pass and those above it, or after all");
  ModelArguments model;
  if (!model.parse(line, arguments)) return;
  if (asJson && line.has("after")) throw UsageError("--after prints a graph as text, so it does not go with --json");

  std::optional<Engine> engine;
  try {
    engine = model.open();
  } catch (const Error&) {
    if (!asJson && !model.exported && !line.has("after")) printSummary(summarizeModel(model.path));
    throw;
  }
  if (model.exported && !model.options.shapes.empty()) engine->warmUp(model.options.shapes);
  if (line.has("after")) return fmt::print("{}\n", engine->graphAfter(pass));
  asJson ? fmt::print("{}\n", engine->report()) : printReport(*engine, model, showsPlan);
}

}  // namespace willow::cli
