#include "willow/session.hpp"

#include <mutex>
#include <nlohmann/json.hpp>
#include <utility>

#include "willow/builder.hpp"
#include "willow/onnx/builder/source.hpp"
#include "willow/session/popart/step_runner.hpp"
#include "willow/support/fail.hpp"

namespace willow {
namespace {

constexpr int kProgressTotal = 100;

void warnOfPoplarOptions(const SessionOptions& options) {
  const auto warnIf = [](bool isSet, std::string_view option) {
    if (isSet) logging::warn("SessionOptions::{} tunes Poplar, and has no effect", option);
  };
  warnIf(!options.engineOptions.empty(), "engineOptions");
  warnIf(!options.reportOptions.empty(), "reportOptions");
  warnIf(!options.convolutionOptions.empty(), "convolutionOptions");
  warnIf(!options.enableOutlining, "enableOutlining");
}

int64_t replicasOf(const SessionOptions& options) {
  const int64_t count = options.replicatedGraphCount;
  if (!options.enableReplicatedGraphs) return 1;
  if (count < 1) fail("replicatedGraphCount must be positive, but is {}", count);
  return count;
}

// What is known of a model's tensors. A tensor whose type or rank is not known has no info.
struct Catalogue {
  std::map<TensorId, std::optional<TensorInfo>> tensors;
  std::set<TensorId> weights;
};

// From ONNX's inference alone, with no compile.
Catalogue catalogueOf(const std::string& model) {
  const std::unique_ptr<Builder> builder = Builder::createFromOnnxModel(model);
  Catalogue catalogue;
  for (const auto& ids : {builder->getInputTensorIds(), builder->getValueTensorIds()}) {
    for (const TensorId& id : ids) {
      std::optional<TensorInfo>& info = catalogue.tensors[id];
      if (builder->hasTensorInfo(id)) info.emplace(builder->getTensorDataType(id), builder->getTensorShape(id));
      if (builder->isInitializer(id)) catalogue.weights.insert(id);
    }
  }
  return catalogue;
}

}  // namespace

class InferenceSession::State {
 public:
  State(std::string model, DataFlow dataFlow, const DeviceInfo& device, SessionOptions options, std::string name)
      : model_(std::move(model)),
        dataFlow_(std::move(dataFlow)),
        options_(std::move(options)),
        replicas_(replicasOf(options_)),
        name_(std::move(name)) {
    compileOptions_.device = device.toString();
    compileOptions_.threads = options_.threads;
    compileOptions_.outputs = dataFlow_.anchors();
    if (options_.enableEngineCaching) compileOptions_.cacheDir = options_.cachePath;
  }

  // Runs a call of the public interface, whose errors name the session.
  template <class Body>
  auto enter(const Body& body) {
    const std::scoped_lock lock(mutex_);
    if (name_.empty()) return body();
    return withPlace([&] { return fmt::format("session '{}'", name_); }, body);
  }

  void prepare() {
    if (runner_) return;
    const auto& progress = options_.compilationProgressLogger;
    if (progress) progress(0, kProgressTotal);
    if (!engine_) compile();
    runner_.emplace(*engine_, dataFlow_, replicas_);
    if (progress) progress(kProgressTotal, kProgressTotal);
  }

  void run(IStepIO& io) {
    expectPrepared("run");
    if (std::exchange(running_, true)) fail("a callback cannot run the session that called it");
    const std::unique_ptr<bool, void (*)(bool*)> finish(&running_, [](bool* running) { *running = false; });
    runner_->run(io);
  }

  std::string report() const {
    expectPrepared("getSummaryReport");
    return engine_->report();
  }

  std::set<TensorId> ids() {
    std::set<TensorId> ids;
    for (const auto& [id, info] : tensors()) {
      if (has(id)) ids.insert(id);
    }
    return ids;
  }

  // PopART forgets the intermediate tensors of a cached executable, and programs tell a cache hit by that.
  bool has(const TensorId& id) {
    if (!tensors().contains(id)) return false;
    return !runner_ || !isCacheHit_ || dataFlow_.isAnchored(id) || inputs_.contains(id) ||
           declared().weights.contains(id);
  }

  TensorInfo info(const TensorId& id) {
    if (!has(id)) fail("the session knows no tensor '{}'", id);
    if (const auto& known = tensors().at(id); !engine_ && !(known && known->isFixed())) compile();
    const auto found = tensors().find(id);
    if (found == tensors().end() || !found->second) fail("the type and rank of '{}' are not known before a run", id);
    return *found->second;
  }

  TensorInfo anchorInfo(const TensorId& id) {
    Shape shape = {dataFlow_.returnsPerStep(id), replicas_};
    std::erase(shape, 1);
    const TensorInfo batch = info(id);
    shape.insert(shape.end(), batch.shape().begin(), batch.shape().end());
    return {batch.dataType(), shape};
  }

 private:
  void expectPrepared(std::string_view call) const {
    if (!runner_) fail("prepareDevice must be called before {}", call);
  }

  void compile() {
    engine_ = authoring::isPath(model_) ? Engine::compile(model_, compileOptions_)
                                        : Engine::compileBytes(model_, compileOptions_);
    isCacheHit_ = nlohmann::json::parse(engine_->report()).at("cache") == "hit";
    for (const TensorSpec& input : engine_->inputs()) inputs_.insert(input.name);
    for (const auto& specs : {engine_->tensors(), engine_->outputs()}) {
      for (const TensorSpec& spec : specs) {
        std::optional<TensorInfo>& info = compiled_[spec.name];
        if (spec.shape && spec.type != DataType::UNDEFINED) info.emplace(spec.type, *spec.shape);
      }
    }
  }

  // Made on demand, so that a session that only runs from the cache never parses its model.
  const Catalogue& declared() {
    if (!declared_) declared_ = catalogueOf(model_);
    return *declared_;
  }

  const std::map<TensorId, std::optional<TensorInfo>>& tensors() { return engine_ ? compiled_ : declared().tensors; }

  const std::string model_;
  const DataFlow dataFlow_;
  const SessionOptions options_;
  const int64_t replicas_;
  const std::string name_;
  CompileOptions compileOptions_;

  // Recursive, since a step's callbacks may ask the session about its tensors.
  std::recursive_mutex mutex_;
  bool running_ = false;
  std::optional<Catalogue> declared_;

  std::optional<Engine> engine_;
  bool isCacheHit_ = false;
  std::set<TensorId> inputs_;
  std::map<TensorId, std::optional<TensorInfo>> compiled_;
  std::optional<popart::StepRunner> runner_;
};

InferenceSession::InferenceSession(std::unique_ptr<State> state) : state_(std::move(state)) {}
InferenceSession::~InferenceSession() = default;

std::unique_ptr<InferenceSession> InferenceSession::createFromOnnxModel(
    const std::string& model, const DataFlow& dataFlow, const std::shared_ptr<DeviceInfo>& device,
    const InputShapeInfo& inputShapeInfo, const SessionOptions& options, const Patterns& /*patterns*/,
    const std::string& name) {
  if (!device) fail("a session needs a device, and was given a null pointer");
  warnOfPoplarOptions(options);
  // Written into the model, since the shapes that an Engine is given only steer its tuning.
  const auto& shapes = inputShapeInfo.getInfos();
  std::string fixed = shapes.empty() ? model : authoring::withInputTypes(model, shapes);
  auto state = std::make_unique<State>(std::move(fixed), dataFlow, *device, options, name);
  return std::unique_ptr<InferenceSession>(new InferenceSession(std::move(state)));
}

void InferenceSession::prepareDevice(bool /*loadEngine*/) {
  state_->enter([&] { state_->prepare(); });
}

void InferenceSession::run(IStepIO& io, const std::string& debugName) {
  if (!debugName.empty()) logging::debug("running the step '{}'", debugName);
  state_->enter([&] { state_->run(io); });
}

std::set<TensorId> InferenceSession::getAllTensorIds() const {
  return state_->enter([&] { return state_->ids(); });
}

bool InferenceSession::hasInfo(const TensorId& id) const {
  return state_->enter([&] { return state_->has(id); });
}

TensorInfo InferenceSession::getInfo(const TensorId& id) const {
  return state_->enter([&] { return state_->info(id); });
}

TensorInfo InferenceSession::getAnchorInfo(const TensorId& id) const {
  return state_->enter([&] { return state_->anchorInfo(id); });
}

std::string InferenceSession::getSummaryReport() const {
  return state_->enter([&] { return state_->report(); });
}

}  // namespace willow
