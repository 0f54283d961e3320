#include "willow/session/variant_maker.hpp"

#include <fmt/ranges.h>

#include <cmath>
#include <utility>

#include "willow/ir/printer.hpp"
#include "willow/passes/passes.hpp"
#include "willow/session/devices.hpp"
#include "willow/session/json.hpp"
#include "willow/session/survey.hpp"
#include "willow/support/fail.hpp"

namespace willow::session {
namespace {

using runtime::Image;

/// Feeds of one shape can need different variants, by their values. The cache keeps this many for each shape.
constexpr int64_t kEntriesForEachShape = 8;

/// The share of a large model's compile that is done when each stage starts. Packing the weights takes most of it.
constexpr double kOptimizing = 0.1, kPacking = 0.2, kWriting = 0.9;

std::string describe(const std::map<std::string, Shape>& shapes) {
  std::vector<std::string> texts;
  for (const auto& [name, shape] : shapes) texts.push_back(fmt::format("{}={}", name, fmt::join(shape, "x")));
  return fmt::to_string(fmt::join(texts, " "));
}

std::set<std::string> fixedInputs(const CompileOptions& options) {
  std::set<std::string> names;
  for (const auto& [name, shape] : options.shapes) {
    if (options.fixShapes) names.insert(name);
  }
  return names;
}

template <class Names>
Hash thenAll(Hash key, const Names& names) {
  for (const std::string& name : names) key = key.then(name);
  return key.then(std::ssize(names));
}

/// Swaps a mapped image's weights for the copies that are in use already.
Image sharing(Image mapped, const runtime::KnownWeights& known) {
  const std::vector<runtime::WeightInfo> infos = describeWeights(mapped);
  for (size_t i = 0; i < infos.size(); ++i) {
    if (known.contains(infos[i].key)) releasePages(std::exchange(mapped.weights.at(i), known.at(infos[i].key)).bytes);
  }
  return mapped;
}

}  // namespace

Hash identityOf(const Extensions& extensions) {
  Hash identity;
  for (const CustomOp& op : extensions.ops) identity = identity.then(op.domain).then(op.name).then(op.version);
  return identity;
}

VariantMaker::VariantMaker(const ModelSource& source, const CompileOptions& options, const runtime::EngineCache* cache)
    : source_(source), options_(options), cache_(cache), targets_(targetsFor(options)) {
  key_ = source.identity()
             .then(runtime::identityOf(targets_))
             .then(options.precision)
             .then(int64_t{options.constantWeights});
  key_ = thenAll(thenAll(thenAll(key_, options.outputs), options.disabledPasses), fixedInputs(options));
  key_ = key_.then(encodePictures(options)).then(identityOf(options.extensions));
}

Hash VariantMaker::keyOf(const Need& need) const {
  Hash key = key_;
  for (const auto& [name, shape] : need.shapes) key = key.then(name).then(willow::describe(DataType::UNDEFINED, shape));
  return key;
}

VariantMaker::Made VariantMaker::make(const Need& need, const runtime::KnownWeights& known) const {
  Hash key;
  for (int64_t entry = 0; cache_ && entry < kEntriesForEachShape; ++entry) {
    key = keyOf(need).then(entry);
    const std::optional<SharedBytes> content = cache_->find(key);
    if (!content) break;
    Image image = runtime::splitImages(*content).at(0);
    if (need.attempts.hasFailed(image)) continue;
    if (!need.feed || runtime::Variant(image, targets_).accept(*need.feed))
      return {sharing(std::move(image), known), true};
  }
  if (!need.mayCompile)
    fail("there is no executable for {}, and the options forbid compiling in a run", describe(need.shapes));

  Image image = compile(need, known);
  if (cache_) {
    if (options_.progress) options_.progress(kWriting, "writing to the cache");
    const std::string label =
        fmt::format("{} on {}, {}", source_.label(), targets_.front()->name(), describe(need.shapes));
    const auto entry = cache_->insert(key, runtime::EntryKind::Executable, label, runtime::joinImages({image}));
    // Running from the entry shares its pages with other processes. One of those may have replaced it already.
    if (const std::optional<SharedBytes> content = entry ? entry->verified() : std::nullopt) {
      Image mapped = runtime::splitImages(*content).at(0);
      if (mapped.program.bytes == image.program.bytes) image = sharing(std::move(mapped), known);
    }
  }
  if (options_.progress) options_.progress(1, "done");
  return {std::move(image), false};
}

std::string VariantMaker::graphAfter(const std::string& pass, const std::map<std::string, Shape>& shapes) const {
  std::vector<std::string> stages{"import"};
  for (const passes::Pass& one : passes::allPasses()) stages.emplace_back(one.name);
  stages.emplace_back("all");
  requireOneOf("pass", pass, stages);
  std::vector<std::string> disabled(std::ranges::find(stages, pass) + 1, stages.end());
  std::ranges::copy(options_.disabledPasses, std::back_inserter(disabled));

  importer::Imported imported = importer::import(source_.files(), {shapes, {}, fixedInputs(options_)}, options_);
  passes::optimize(imported.graph, disabled);
  return toString(imported.graph);
}

Image VariantMaker::compile(const Need& need, const runtime::KnownWeights& known) const {
  const auto report = [&](double done, std::string_view stage) {
    if (options_.progress) options_.progress(done, stage);
  };
  report(0, "importing");
  const importer::Examples examples{need.shapes, need.feed ? *need.feed : NamedTensors(), fixedInputs(options_),
                                    need.attempts.observed};
  importer::Imported imported = importer::import(source_.files(), examples, options_);

  report(kOptimizing, "optimising");
  runtime::Executable executable =
      runtime::compile(std::move(imported.graph), targets_, options_.disabledPasses, survey);
  executable.tensors = std::move(imported.tensors);
  executable.strings = std::move(imported.strings);
  for (const ir::RecipePtr& variable : imported.variables) {
    if (variable->isPinned()) executable.pinnedVariables.push_back(variable->variableName());
  }
  return store(executable, known, options_.threads,
               [&](double done) { report(std::lerp(kPacking, kWriting, done), "packing weights"); });
}

}  // namespace willow::session
