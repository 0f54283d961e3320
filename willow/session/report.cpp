#include "willow/session/report.hpp"

#include <nlohmann/json.hpp>

namespace willow::session {
namespace {

using Json = nlohmann::ordered_json;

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
          {"weight_bytes", weights}};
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

void addSteps(Json& report, const runtime::Program& program, const runtime::Target& target) {
  for (const runtime::Step& step : program.steps) {
    report["steps"].push_back({{"kernel", step.kernel}, {"nodes", step.origin.names}});
    for (const runtime::Program& body : step.bodies) addSteps(report, body, target);
    if (!target.isUntuned(step)) continue;
    Json entry = report["steps"].back();
    if (!step.outputs.empty()) entry["type"] = step.outputs.front().type.describe();
    report["reference_ops"].push_back(entry);
  }
}

}  // namespace

std::string writeReport(const CompileOptions& options, const Variants& variants) {
  const Variants::Snapshot status = variants.snapshot();
  Json report{{"device", options.device},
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
    for (size_t i = 0; i < variant.executable().partitions.size(); ++i) {
      const runtime::Partition& partition = variant.executable().partitions[i];
      const runtime::Target& target = *variants.targets().at(partition.target);
      report["partitions"].push_back({{"target", target.name()}, {"steps", partition.program.steps.size()}});
      addSteps(report, partition.program, target);
      addFigures(report, Json::parse(variant.runner(i).report()));
    }
  }
  // A model's names need not be UTF-8.
  return report.dump(2, ' ', false, Json::error_handler_t::replace);
}

}  // namespace willow::session
