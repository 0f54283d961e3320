#include "willow/session/report.hpp"

#include <nlohmann/json.hpp>

namespace willow::session {
namespace {

using Json = nlohmann::ordered_json;

Json describe(const std::vector<TensorSpec>& specs) {
  Json list = Json::array();
  for (const TensorSpec& spec : specs) {
    Json shape = spec.shape ? Json(*spec.shape) : Json();
    if (spec.shape) std::ranges::replace(shape, Json(-1), Json());
    list.push_back({{"name", spec.name},
                    {"type", spec.type == DataType::UNDEFINED ? Json() : Json(toString(spec.type))},
                    {"shape", shape}});
  }
  return list;
}

/// Where sizes depend on data, those of the examples stand in.
std::vector<int64_t> symbolsOf(const Selection& selection) {
  const runtime::Executable& executable = selection.variant->executable();
  return executable.observedValues > 0 ? examplesOf(executable.symbols)
                                       : std::vector(selection.symbols.begin(), selection.symbols.end());
}

void addSurvey(Json& report, const runtime::Survey& survey, runtime::SymbolValues symbols) {
  double flops = 0;
  for (const ir::Dims& factors : survey.products) {
    double product = 2;
    for (const ir::Dim& factor : factors) product *= static_cast<double>(factor.evaluate(symbols));
    flops += product;
  }
  report["flops"] = flops;
  Json& unsupported =
      report["unsupported"] = {{"cpu", Json::array()}, {"reference", Json::array()}, {"tile", Json::array()}};
  for (const runtime::Step& node : survey.offTiles)
    unsupported["tile"].push_back({{"op", node.kernel}, {"nodes", node.origin.names}});
}

Json memoryOf(const Selection& selection) {
  runtime::MemoryUse use;
  int64_t unfused = 0, weights = 0;
  if (const runtime::Variant* variant = selection.variant.get()) {
    use = variant->memoryUse(selection.values());
    unfused = variant->executable().unfused.peakBytes(selection.values());
    for (const SharedBytes& weight : variant->image().weights) weights += std::ssize(weight.bytes);
  }
  return {{"arena_bytes", use.arenaBytes},
          {"lower_bound_bytes", use.lowerBoundBytes},
          {"unfused_peak_bytes", unfused},
          {"weight_bytes", weights},
          {"buffers", Json::array()}};
}

/// Joins the figures of partitions that run one after another. Each has the device's memory to itself, so `tiles` is
/// that of the one that needs the most.
void addFigures(Json& total, const Json& part) {
  for (const auto& [name, value] : part.items()) {
    Json& sum = total[name];
    if (sum.is_null() || name == "replicas" || (name == "tiles" && value["peak_bytes"] > sum["peak_bytes"])) {
      sum = value;
    } else if (name == "layers") {
      sum.insert(sum.end(), value.begin(), value.end());
    } else if (value.is_array()) {
      for (size_t i = 0; i < value.size(); ++i) sum[i] = sum[i].get<int64_t>() + value[i].get<int64_t>();
    } else if (value.is_object() && name != "tiles") {
      addFigures(sum, value);
    } else if (value.is_number()) {
      sum = value.is_number_float() ? Json(sum.get<double>() + value.get<double>())
                                    : Json(sum.get<int64_t>() + value.get<int64_t>());
    }
  }
}

/// Returns the positions in the report of the program's own steps, and then where they end.
std::vector<size_t> addSteps(Json& report, const runtime::Program& program, const runtime::Target& target) {
  std::vector<size_t> positions;
  for (const runtime::Step& step : program.steps) {
    positions.push_back(report["steps"].size());
    report["steps"].push_back({{"kernel", step.kernel}, {"nodes", step.origin.names}});
    for (const runtime::Program& body : step.bodies) addSteps(report, body, target);
    if (!target.isUntuned(step)) continue;
    Json entry = report["steps"].back();
    if (!step.outputs.empty()) entry["type"] = step.outputs.front().type.describe();
    report["reference_ops"].push_back(entry);
  }
  positions.push_back(report["steps"].size());
  return positions;
}

}  // namespace

std::string writeReport(const Engine& engine, const ModelSource& source, const Variants& variants) {
  const CompileOptions& options = engine.options();
  const Variants::Snapshot status = variants.snapshot();
  Json report{{"model", source.label()},
              {"inputs", describe(engine.inputs())},
              {"outputs", describe(engine.outputs())},
              {"ops", source.interface().ops},
              {"parameters", source.interface().parameters},
              {"flops", nullptr},
              {"unsupported", nullptr},
              {"device", options.device},
              {"instruction_set", options.instructionSet},
              {"threads", options.threads},
              {"precision", options.precision},
              {"cache", options.cacheDir.empty() ? "off"
                        : status.cacheHit        ? "hit"
                                                 : "miss"},
              {"compiles", status.compiles},
              {"variants", status.variants.size()},
              {"compile_seconds", status.seconds},
              {"memory", memoryOf(status.latest)},
              {"partitions", Json::array()},
              {"reference_ops", Json::array()},
              {"steps", Json::array()}};
  if (status.latest.variant) {
    const runtime::Variant& variant = *status.latest.variant;
    const std::vector<int64_t> symbols = symbolsOf(status.latest);
    addSurvey(report, variant.executable().survey, symbols);
    for (size_t i = 0; i < variant.executable().partitions.size(); ++i) {
      const runtime::Partition& partition = variant.executable().partitions[i];
      const runtime::Target& target = *variants.targets().at(partition.target);
      report["partitions"].push_back({{"target", target.name()}, {"steps", partition.program.steps.size()}});
      const std::vector<size_t> positions = addSteps(report, partition.program, target);
      for (const auto& [offset, bytes, steps] : variant.runner(i).buffers(symbols)) {
        report["memory"]["buffers"].push_back({{"offset", offset},
                                               {"bytes", bytes},
                                               {"first_step", positions[steps.first]},
                                               {"last_step", positions[steps.last + 1] - 1}});
      }
      addFigures(report, Json::parse(variant.runner(i).report()));
    }
  }
  // A model's names need not be UTF-8.
  return report.dump(2, ' ', false, Json::error_handler_t::replace);
}

}  // namespace willow::session
