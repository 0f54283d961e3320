#include "willow/session/variants.hpp"

#include <unistd.h>

#include <chrono>

#include "willow/support/fail.hpp"
#include "willow/support/log.hpp"

namespace willow::session {
namespace {

using runtime::KnownWeights;
using runtime::Variant;

constexpr size_t kMaxVariants = 16;

void warnOfSplit(const runtime::Executable& executable, const runtime::Targets& targets) {
  std::map<int, ir::Origin> byHost;
  for (const runtime::Partition& partition : executable.partitions) {
    for (const runtime::Step& step : partition.program.steps) {
      if (partition.target != 0) byHost[partition.target].merge(step.origin);
    }
  }
  for (const auto& [host, origin] : byHost) {
    writeLog(LogLevel::Warning, fmt::format("{} cannot run {}; the model is split, and that part runs on {}",
                                            targets.front()->name(), origin.describe(), targets.at(host)->name()));
  }
}

KnownWeights weightsOf(const std::list<VariantPtr>& variants, bool withVariable) {
  KnownWeights known;
  for (const VariantPtr& variant : variants) {
    const std::vector<runtime::WeightInfo> infos = describeWeights(variant->image());
    for (size_t i = 0; i < infos.size(); ++i) {
      if (withVariable || !infos[i].isVariable) known.emplace(infos[i].key, variant->image().weights[i]);
    }
  }
  return known;
}

Selection atExamples(const VariantPtr& variant) {
  const std::vector<int64_t> examples = examplesOf(variant->executable().symbols);
  return {variant, {examples.begin(), examples.end()}};
}

std::optional<Selection> selectionOf(const VariantPtr& variant, const NamedTensors& feed, bool hasValues) {
  const auto readsValue = [](const ir::Symbol& symbol) { return symbol.source == ir::Symbol::Source::InputElement; };
  if (!hasValues && std::ranges::any_of(variant->executable().symbols, readsValue)) return std::nullopt;
  std::optional<runtime::RunList<int64_t>> symbols = variant->accept(feed);
  return symbols ? std::optional(Selection{variant, std::move(*symbols)}) : std::nullopt;
}

}  // namespace

void Variants::restore(const std::vector<runtime::Image>& images, NamedTensors weights) {
  state_.weights = std::move(weights);
  for (const runtime::Image& image : images) state_.variants.push_back(std::make_shared<Variant>(image, targets()));
  if (images.empty()) return;
  warnOfSplit(state_.variants.front()->executable(), targets());
  state_.latest = atExamples(state_.variants.front());
  state_.cacheHit = true;
}

std::optional<Selection> Variants::findExisting(const NamedTensors& feed, bool hasValues, const Attempts& attempts) {
  for (auto variant = state_.variants.begin(); variant != state_.variants.end(); ++variant) {
    if (attempts.hasFailed((*variant)->image())) continue;
    if (std::optional<Selection> selection = selectionOf(*variant, feed, hasValues)) {
      state_.variants.splice(state_.variants.begin(), state_.variants, variant);
      state_.latest = *selection;
      return selection;
    }
  }
  return std::nullopt;
}

std::optional<Selection> Variants::find(const NamedTensors& feed) {
  const std::lock_guard lock(mutex_);
  return findExisting(feed, true, {});
}

Selection Variants::select(const NamedTensors& feed, bool mayCompile, bool hasValues, const Attempts& attempts) {
  while (true) {
    std::unique_lock lock(mutex_);
    if (std::optional<Selection> found = findExisting(feed, hasValues, attempts)) return std::move(*found);

    Need need{{}, hasValues ? &feed : nullptr, mayCompile, attempts};
    for (const auto& [name, tensor] : feed) need.shapes[name] = tensor.shape();
    const Hash key = maker_.keyOf(need);
    // A forked child has not inherited the thread that its parent was compiling on.
    if (const auto other = making_.find(key); other != making_.end() && other->second.process == getpid()) {
      const std::shared_future<void> done = other->second.done;
      lock.unlock();
      done.wait();
      continue;
    }
    // Destroying the promise wakes those who wait, however this ends.
    std::promise<void> promise;
    making_[key] = {getpid(), promise.get_future().share()};
    lock.unlock();
    const std::shared_ptr<void> finish(nullptr, [&](void*) {
      const std::lock_guard again(mutex_);
      making_.erase(key);
    });
    if (std::optional<Selection> made = selectionOf(add(need), feed, hasValues)) return std::move(*made);
    if (!hasValues) fail("the model's shapes depend on the values of its inputs, so warm it up with a run");
    fail("the feed changed while the model was compiled for it");
  }
}

VariantPtr Variants::add(const Need& need) {
  const auto start = std::chrono::steady_clock::now();
  Snapshot seen = snapshot();
  const auto [image, cacheHit] = maker_.make(need, weightsOf(seen.variants, seen.weights.size() == 0));
  for (;; seen = snapshot()) {
    KnownWeights known = seen.weights.size() == 0 ? KnownWeights() : weightsOf(seen.variants, true);
    VariantPtr variant = loadWithWeights(image, seen.weights, seen.weights, known);

    std::unique_lock lock(mutex_);
    if (state_.generation != seen.generation) {
      // Another caller may have made one that serves this feed too.
      if (const std::optional<Selection> found =
              need.feed ? findExisting(*need.feed, true, need.attempts) : std::nullopt) {
        state_.compiles += cacheHit ? 0 : 1;
        return found->variant;
      }
      continue;
    }
    ++state_.generation;
    state_.variants.push_front(variant);
    // `seen` keeps the one that is dropped alive, so that it is freed outside the lock.
    if (state_.variants.size() > kMaxVariants) state_.variants.pop_back();
    state_.latest = atExamples(variant);
    state_.compiles += cacheHit ? 0 : 1;
    state_.seconds += std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    state_.cacheHit = cacheHit;
    lock.unlock();
    warnOfSplit(variant->executable(), targets());
    return variant;
  }
}

VariantPtr Variants::loadWithWeights(runtime::Image image, const NamedTensors& changed, const NamedTensors& all,
                                     KnownWeights& known) const {
  std::set<std::string> names;
  for (const NamedTensor& weight : changed) names.insert(weight.name);
  std::map<std::string, ir::RecipePtr> originals;
  const auto valueOf = [&](const std::string& name) {
    if (const Tensor* set = all.find(name)) return *set;
    if (originals.empty()) originals = importer::readWeights(source_.files());
    return originals.at(name)->evaluate();
  };
  if (!names.empty()) image = withNewVariables(std::move(image), names, valueOf, targets(), known);

  auto variant = std::make_shared<const Variant>(std::move(image), targets());
  for (const std::string& name : variant->executable().pinnedVariables) {
    if (names.contains(name)) fail("the weight '{}' decides a shape or an attribute, so it cannot be changed", name);
  }
  return variant;
}

void Variants::setWeights(const NamedTensors& values) {
  while (true) {
    const Snapshot seen = snapshot();
    // Only a compile tells which weights decide shapes, and those are integers.
    for (const auto& [name, tensor] : values) {
      if (seen.variants.empty() && !isFloat(tensor.type()))
        fail("the weight '{}' may decide a shape, so it cannot be changed before the first run", name);
    }
    NamedTensors all = seen.weights;
    for (const auto& [name, tensor] : values) all.set(name, tensor);
    KnownWeights fresh;
    std::list<VariantPtr> variants;
    for (const VariantPtr& old : seen.variants) variants.push_back(loadWithWeights(old->image(), values, all, fresh));

    const std::lock_guard lock(mutex_);
    if (state_.generation != seen.generation) continue;
    ++state_.generation;
    state_.weights = std::move(all);
    state_.variants = std::move(variants);
    // The latest is always the first.
    if (seen.latest.variant) state_.latest = {state_.variants.front(), seen.latest.symbols};
    return;
  }
}

Variants::Snapshot Variants::snapshot() const {
  const std::lock_guard lock(mutex_);
  return state_;
}

}  // namespace willow::session
