#include "willow/session/devices.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>

#include "willow/passes/passes.hpp"
#include "willow/support/fail.hpp"
#include "willow/support/thread_pool.hpp"
#include "willow/targets/cpu/cpu_target.hpp"
#include "willow/targets/reference/reference_target.hpp"
#include "willow/targets/tile/machine_description.hpp"
#include "willow/targets/tile/tile_target.hpp"
#include "willow/text.hpp"

namespace willow {

std::vector<std::string> instructionSets() {
  std::vector<std::string> names;
  for (const kernels::Isa isa : kernels::hostIsas()) names.emplace_back(toString(isa));
  return names;
}

std::vector<std::string> optionalPasses() {
  std::vector<std::string> names;
  for (const passes::Pass& pass : passes::allPasses()) {
    if (pass.use != passes::Use::Always) names.emplace_back(pass.name);
  }
  names.insert(names.end(),
               {std::string(cpu::kFuseBands), std::string(cpu::kFuseElementwise), std::string(cpu::kPairProducts),
                std::string(cpu::kUpdateInPlace), std::string(cpu::kWinograd)});
  return names;
}

namespace session {
namespace {

constexpr int kMaxThreads = 1024;
constexpr int64_t kDefaultCacheLimit = int64_t{8} << 30;

std::string environment(const char* name) {
  const char* value = std::getenv(name);
  return value ? value : "";
}

int64_t cacheLimitFromEnvironment() {
  const std::string text = environment("WILLOW_CACHE_LIMIT");
  if (text.empty()) return kDefaultCacheLimit;
  int64_t bytes = 0;
  if (std::from_chars(text.data(), text.data() + text.size(), bytes).ptr != text.data() + text.size() || bytes <= 0) {
    fail("WILLOW_CACHE_LIMIT must be a positive number of bytes, not '{}'", text);
  }
  return bytes;
}

}  // namespace

void requireOneOf(std::string_view what, const std::string& value, const std::vector<std::string>& choices) {
  if (std::ranges::count(choices, value) > 0) return;
  fail("the {} '{}' is not available{}; there are '{}'", what, value, suggestion(value, choices),
       fmt::join(choices, "', '"));
}

CompileOptions resolve(CompileOptions options) {
  if (options.threads < 0 || options.threads > kMaxThreads) {
    fail("the number of threads must be from 1 to {}, not {}", kMaxThreads, options.threads);
  }
  if (options.threads == 0) options.threads = availableCores();
  if (options.cacheDir.empty()) options.cacheDir = environment("WILLOW_CACHE_DIR");
  // No shell sees a path in a program, or one after an equals sign.
  if (const std::string folder = options.cacheDir; folder.starts_with("~/"))
    options.cacheDir = environment("HOME") + folder.substr(1);
  // Variants may be compiled after the program has changed its working directory.
  if (!options.cacheDir.empty()) options.cacheDir = std::filesystem::absolute(options.cacheDir);
  if (options.instructionSet.empty()) options.instructionSet = environment("WILLOW_INSTRUCTION_SET");
  if (options.instructionSet.empty()) options.instructionSet = instructionSets().back();
  if (options.tile.replicas < 1) fail("the number of replicas must be positive, not {}", options.tile.replicas);
  if (options.cacheLimit < 0 || options.memoryLimit < 0) fail("a limit in bytes cannot be negative");
  if (options.cacheLimit == 0) options.cacheLimit = cacheLimitFromEnvironment();
  std::ranges::sort(options.disabledPasses);
  for (const std::string& pass : options.disabledPasses) requireOneOf("optional pass", pass, optionalPasses());
  if (tile::namesMachine(options.device)) {
    // A file's content is taken now, so that later variants and exports do not depend on it.
    const std::string description = tile::describeMachine(tile::readMachine(options.device));
    if (tile::namesFile(options.device)) options.device = description;
  } else {
    requireOneOf("device", options.device, {"cpu", "reference", "ipu1", "ipu2", "bow", "ipu21", "FILE.json"});
    if (options.tile.offline) fail("only a tile accelerator can be offline, and '{}' is none", options.device);
  }
  requireOneOf("precision", options.precision, {"full", "half"});
  requireOneOf("instruction set", options.instructionSet, instructionSets());
  for (const std::string& name : options.outputs) {
    if (std::ranges::count(options.outputs, name) > 1) fail("the output '{}' is asked for twice", name);
  }
  for (const CustomOp& op : options.extensions.ops) {
    if (!op.kernel) fail("the custom op '{}' has no kernel", op.name);
  }
  return options;
}

runtime::Targets targetsFor(const CompileOptions& options) {
  if (options.device == "reference") return {reference::makeTarget()};
  const std::vector<kernels::Isa> isas = kernels::hostIsas();
  const kernels::Isa isa =
      *std::ranges::find_if(isas, [&](kernels::Isa one) { return toString(one) == options.instructionSet; });
  runtime::Targets targets{cpu::makeTarget(isa, options.threads, options.precision == "half", options.disabledPasses)};
  if (options.device != "cpu") targets.insert(targets.begin(), tile::makeTarget(options));
  return targets;
}

}  // namespace session
}  // namespace willow
