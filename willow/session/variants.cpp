#include "willow/session/variants.hpp"

#include <chrono>

#include "willow/session/devices.hpp"
#include "willow/support/fail.hpp"
#include "willow/support/log.hpp"

namespace willow::session {
namespace {

using runtime::Variant;

constexpr size_t kMaxVariants = 16;
/// Feeds of one shape can need different variants, by their values. The cache keeps this many for each shape.
constexpr int64_t kEntriesForEachShape = 8;

Hash keyOf(const importer::ModelFiles& files, const CompileOptions& options, const runtime::Targets& targets) {
  Hash key = runtime::buildIdentity().then(targets.device->name()).then(options.precision).then(files.model.bytes);
  for (const auto& [location, content] : files.external) key = key.then(location).then(content.bytes);
  key = key.then(std::ssize(options.outputs));
  for (const std::string& output : options.outputs) key = key.then(output);
  return key;
}

void warnOfSplit(const runtime::Executable& executable, const runtime::Targets& targets) {
  for (const runtime::Partition& partition : executable.partitions) {
    if (partition.onDevice) continue;
    writeLog(LogLevel::Warning,
             fmt::format("{} cannot run {}; the model is split, and that part runs on {}", targets.device->name(),
                         partition.program.steps.front().origin.describe(), targets.host->name()));
  }
}

}  // namespace

Variants::Variants(importer::ModelFiles files, const CompileOptions& options)
    : files_(std::move(files)), outputs_(options.outputs), targets_(targetsFor(options)) {
  if (options.cacheDir.empty()) return;
  cache_.emplace(options.cacheDir);
  modelKey_ = keyOf(files_, options, targets_);
}

void Variants::prepare(const std::map<std::string, Shape>& shapes) { add(shapes, nullptr); }

Selection Variants::select(const NamedTensors& feed) {
  if (std::optional<Selection> found = findExisting(feed)) return std::move(*found);
  const std::lock_guard lock(compiling_);
  // Another caller may have made it while this one waited.
  if (std::optional<Selection> found = findExisting(feed)) return std::move(*found);
  std::map<std::string, Shape> shapes;
  for (const auto& [name, tensor] : feed) shapes[name] = tensor.shape();
  add(shapes, &feed);
  if (std::optional<Selection> found = findExisting(feed)) return std::move(*found);
  fail("the feed changed while the model was compiled for it");
}

std::optional<Selection> Variants::findExisting(const NamedTensors& feed) {
  const std::lock_guard lock(mutex_);
  for (auto variant = variants_.begin(); variant != variants_.end(); ++variant) {
    if (std::optional<runtime::RunList<int64_t>> symbols = (*variant)->accept(feed)) {
      variants_.splice(variants_.begin(), variants_, variant);
      return status_.latest = {*variant, std::move(*symbols)};
    }
  }
  return std::nullopt;
}

void Variants::add(const std::map<std::string, Shape>& shapes, const NamedTensors* feed) {
  const auto start = std::chrono::steady_clock::now();
  Hash shapeKey = modelKey_;
  for (const auto& [name, shape] : shapes) shapeKey = shapeKey.then(name).then(describe(DataType::UNDEFINED, shape));

  std::shared_ptr<const Variant> variant;
  Hash key;
  for (int64_t entry = 0; cache_ && !variant && entry < kEntriesForEachShape; ++entry) {
    std::optional<runtime::Image> image = cache_->find(key = shapeKey.then(entry));
    if (!image) break;
    variant = std::make_shared<Variant>(std::move(*image), targets_);
    if (feed && !variant->accept(*feed)) variant.reset();
  }
  const bool hit = variant != nullptr;
  if (!hit) {
    variant = std::make_shared<Variant>(compile({shapes, feed ? *feed : NamedTensors()}), targets_);
    if (cache_) cache_->insert(key, variant->image());
  }
  warnOfSplit(variant->executable(), targets_);

  const std::vector<int64_t> examples = examplesOf(variant->executable().symbols);
  const std::lock_guard lock(mutex_);
  variants_.push_front(variant);
  if (variants_.size() > kMaxVariants) variants_.pop_back();
  status_ = {{variant, {examples.begin(), examples.end()}},
             variants_.size(),
             status_.compiles + (hit ? 0 : 1),
             status_.seconds + std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count(),
             hit};
}

runtime::Image Variants::compile(const importer::Examples& examples) const {
  importer::Imported imported = importer::import(files_, examples, outputs_);
  runtime::Executable executable = runtime::compile(std::move(imported.graph), targets_);
  executable.tensors = std::move(imported.tensors);

  runtime::KnownWeights known;
  std::unique_lock lock(mutex_);
  for (const auto& variant : variants_) known.merge(weightsOf(variant->image()));
  lock.unlock();
  return store(executable, known);
}

Variants::Status Variants::status() const {
  const std::lock_guard lock(mutex_);
  return status_;
}

}  // namespace willow::session
