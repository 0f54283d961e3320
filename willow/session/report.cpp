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

void addPartition(Json& report, const runtime::Partition& partition, const runtime::Target& target) {
  report["partitions"].push_back({{"target", target.name()}, {"steps", partition.program.steps.size()}});
  for (const runtime::Step& step : partition.program.steps) {
    report["steps"].push_back({{"kernel", step.kernel}, {"nodes", step.origin.names}});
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
    for (const runtime::Partition& partition : status.latest.variant->executable().partitions) {
      addPartition(report, partition, variants.targets().of(partition.onDevice));
    }
  }
  // A model's names need not be UTF-8.
  return report.dump(2, ' ', false, Json::error_handler_t::replace);
}

}  // namespace willow::session
