#include "willow/session.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <mutex>
#include <nlohmann/json.hpp>
#include <utility>

#include "willow/onnx/builder/source.hpp"
#include "willow/reference/seeding.hpp"
#include "willow/session/popart/catalogue.hpp"
#include "willow/session/popart/host_weights.hpp"
#include "willow/session/popart/step_runner.hpp"
#include "willow/support/fail.hpp"
#include "willow/targets/tile/machine_description.hpp"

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
  if (!std::in_range<int>(count)) fail("a replicatedGraphCount of {} is too large", count);
  return count;
}

TileOptions tileOptionsOf(const DeviceInfo& device, const SessionOptions& given) {
  if (device.getType() == DeviceType::Cpu) return {};
  const VirtualGraphMode mode = given.virtualGraphMode;
  return {.sharding = mode == VirtualGraphMode::Off      ? Sharding::Off
                      : mode == VirtualGraphMode::Manual ? Sharding::Manual
                                                         : Sharding::Auto,
          .pipelining = given.enablePipelining,
          .replicas = static_cast<int>(replicasOf(given)),
          .streamWeights = given.streamWeights,
          .offline = device.canCompileOffline()};
}

// Reading the simulator's cycles takes time, which only a session that asks for them spends.
popart::CycleCounter::Source cycleSourceOf(const DeviceInfo& device, const SessionOptions& options) {
  using enum popart::CycleCounter::Source;
  return device.getType() != DeviceType::Cpu && options.instrumentWithHardwareCycleCounter ? Simulator : Processor;
}

CompileOptions compileOptionsOf(const DataFlow& dataFlow, const DeviceInfo& device, const InputShapeInfo& inputs,
                                const SessionOptions& given, const Patterns& patterns) {
  CompileOptions options;
  options.device = device.toString();
  options.threads = given.threads;
  for (const auto& [id, info] : inputs.getInfos()) options.shapes[id] = info.shape();
  options.fixShapes = true;
  options.outputs = dataFlow.anchors();
  if (given.enableEngineCaching) options.cacheDir = given.cachePath;
  options.constantWeights = given.constantWeights;
  options.disabledPasses = patterns.disabledPasses();
  options.tile = tileOptionsOf(device, given);
  return options;
}

void checkInputs(const Engine& engine, const InputShapeInfo& given) {
  const std::vector<TensorSpec> inputs = engine.inputs();
  for (const auto& [id, info] : given.getInfos()) {
    const auto input = std::ranges::find(inputs, id, &TensorSpec::name);
    if (input == inputs.end()) fail("a shape is given for '{}', which is not an input of the model", id);
    if (const TensorInfo actual = popart::infoOf(*input); actual != info) {
      fail("the input '{}' is {}, and cannot be fixed as {}", id, actual.describe(), info.describe());
    }
  }
}

// One machine has several names.
std::string spellOut(const std::string& device) {
  return tile::namesMachine(device) ? tile::describeMachine(tile::readMachine(device)) : device;
}

// Whether an exported executable can stand in for the one that `wanted` would give.
void checkSuits(const Engine& engine, const CompileOptions& wanted) {
  if (spellOut(engine.options().device) != spellOut(wanted.device)) {
    fail("it was compiled for the device '{}', but the session's is '{}'", engine.options().device, wanted.device);
  }
  if (const int replicas = engine.options().tile.replicas;
      tile::namesMachine(wanted.device) && replicas != wanted.tile.replicas) {
    fail("its number of replicas is {}, but the session's is {}", replicas, wanted.tile.replicas);
  }
  for (const TensorSpec& input : engine.inputs()) {
    if (const TensorInfo info = popart::infoOf(input); !info.isFixed()) {
      fail("its input '{}' is {}, but a session needs fixed shapes", input.name, info.describe());
    }
  }
  std::vector<TensorId> returned;
  for (const TensorSpec& output : engine.outputs()) returned.push_back(output.name);
  for (const TensorId& anchor : wanted.outputs) {
    if (std::ranges::count(returned, anchor) == 0) {
      fail("it does not return the anchor '{}', but only '{}'", anchor, fmt::join(returned, "', '"));
    }
  }
}

// An engine, and all that a session derives from it. Loading an executable replaces the whole.
struct Program {
  Program(const Engine& made, const DataFlow& dataFlow, int64_t replicas, popart::Catalogue known)
      : engine(made), runner(made, dataFlow, replicas), hostWeights(made), tensors(std::move(known)) {}

  Engine engine;
  popart::StepRunner runner;
  popart::HostWeights hostWeights;
  popart::Catalogue tensors;
};

}  // namespace

class InferenceSession::State {
 public:
  State(std::string model, DataFlow dataFlow, const DeviceInfo& device, InputShapeInfo inputs, SessionOptions options,
        const Patterns& patterns, std::string name)
      : model_(std::move(model)),
        dataFlow_(std::move(dataFlow)),
        inputs_(std::move(inputs)),
        options_(std::move(options)),
        replicas_(replicasOf(options_)),
        name_(std::move(name)),
        compileOptions_(compileOptionsOf(dataFlow_, device, inputs_, options_, patterns)),
        counter_(cycleSourceOf(device, options_), replicas_) {
    compileOptions_.progress = [this](double done, std::string_view) { logProgress(done); };
  }

  // Runs a call of the public interface, whose errors name the session.
  template <class Body>
  auto enter(const Body& body) {
    const std::scoped_lock lock(mutex_);
    if (name_.empty()) return body();
    return withPlace([&] { return fmt::format("session '{}'", name_); }, body);
  }

  // Compiles on first use.
  Program& program() {
    if (!program_) compile();
    return *program_;
  }

  Program& prepare() {
    if (!isPrepared_) program().hostWeights.toDevice();
    isPrepared_ = true;
    return *program_;
  }

  Program& prepared(std::string_view call) {
    if (!isPrepared_) fail("prepareDevice must be called before {}", call);
    return *program_;
  }

  // Null until something has needed a compile, and so until a weight can have been written.
  popart::HostWeights* hostWeights() { return program_ ? &program_->hostWeights : nullptr; }

  void load(const std::string& path) {
    const auto busy = occupy("load an executable into");
    logProgress(0);
    const Engine engine = Engine::load(path, compileOptions_);
    withPlace([&] { return path; },
              [&] {
                checkSuits(engine, compileOptions_);
                checkInputs(engine, inputs_);
              });
    install(engine, popart::storedTensors(engine, dataFlow_.anchors()));
  }

  void run(IStepIO& io) {
    if (compileOptions_.tile.offline) fail("an offline device compiles and estimates, but cannot run");
    Program& program = prepared("run");
    const auto busy = occupy("run");
    const reference::ScopedSeeding seeding(seeds_ ? &*seeds_ : nullptr);
    program.runner.run(io, counter_);
  }

  void setSeed(uint64_t seed) { seeds_.emplace(seed); }

  uint64_t cycleCount() {
    if (!options_.instrumentWithHardwareCycleCounter) {
      fail("getCycleCount needs the option instrumentWithHardwareCycleCounter");
    }
    if (compileOptions_.tile.offline) {
      return popart::estimateCycles(prepared("getCycleCount").engine, dataFlow_.batchesPerStep());
    }
    const std::optional<uint64_t> cycles = counter_.cycles();
    if (!cycles) fail("run must be called before getCycleCount");
    return *cycles;
  }

  // The model is parsed only for a question that comes before any executable.
  const popart::Catalogue& tensors() {
    if (program_) return program_->tensors;
    if (!declared_) declared_ = popart::declaredTensors(model_);
    return *declared_;
  }

  TensorInfo info(const TensorId& id) {
    const auto find = [&]() -> const std::optional<TensorInfo>& {
      if (!tensors().contains(id)) fail("the session knows no tensor '{}'", id);
      return tensors().at(id);
    };
    // ONNX's inference knows nothing of the InputShapeInfo.
    if (!inputs_.getInfos().empty() || !find() || !find()->isFixed()) program();
    if (!find()) fail("the type and rank of '{}' are not known before a run", id);
    return *find();
  }

  TensorInfo anchorInfo(const TensorId& id) {
    Shape shape = {dataFlow_.returnsPerStep(id), replicas_};
    std::erase(shape, 1);
    const TensorInfo batch = info(id);
    shape.insert(shape.end(), batch.shape().begin(), batch.shape().end());
    return {batch.dataType(), shape};
  }

 private:
  // Held by the calls that call the user back, since none of them can start inside another.
  std::unique_ptr<bool, void (*)(bool*)> occupy(std::string_view action) {
    if (std::exchange(isBusy_, true)) fail("a callback cannot {} the session that called it", action);
    return {&isBusy_, [](bool* busy) { *busy = false; }};
  }

  void logProgress(double share) {
    const int done = static_cast<int>(share * kProgressTotal);
    const auto& logger = options_.compilationProgressLogger;
    if (logger && std::exchange(loggedProgress_, done) != done) logger(done, kProgressTotal);
  }

  void compile() {
    const auto busy = occupy("compile");
    logProgress(0);
    const Engine engine = authoring::isPath(model_) ? Engine::compile(model_, compileOptions_)
                                                    : Engine::compileBytes(model_, compileOptions_);
    checkInputs(engine, inputs_);
    const auto report = nlohmann::json::parse(engine.report());
    popart::Catalogue known = report.at("cache") == "hit" ? popart::storedTensors(engine, dataFlow_.anchors())
                                                          : popart::compiledTensors(engine);
    // Where shapes depend on an input's values, the engine learns of the intermediate tensors only in a run.
    if (report.at("variants") == 0) known.insert(tensors().begin(), tensors().end());
    install(engine, std::move(known));
  }

  void install(const Engine& engine, popart::Catalogue known) {
    auto program = std::make_unique<Program>(engine, dataFlow_, replicas_, std::move(known));
    logProgress(1);
    program_ = std::move(program);
    declared_.reset();
  }

  const std::string model_;
  const DataFlow dataFlow_;
  const InputShapeInfo inputs_;
  const SessionOptions options_;
  const int64_t replicas_;
  const std::string name_;
  CompileOptions compileOptions_;
  popart::CycleCounter counter_;

  // Recursive, since a step's callbacks may ask the session about its tensors.
  std::recursive_mutex mutex_;
  bool isBusy_ = false;
  bool isPrepared_ = false;
  int loggedProgress_ = -1;
  std::optional<std::mt19937_64> seeds_;
  std::optional<popart::Catalogue> declared_;
  std::unique_ptr<Program> program_;
};

InferenceSession::InferenceSession(std::unique_ptr<State> state) : state_(std::move(state)) {}
InferenceSession::~InferenceSession() = default;

std::unique_ptr<InferenceSession> InferenceSession::createFromOnnxModel(
    const std::string& model, const DataFlow& dataFlow, const std::shared_ptr<DeviceInfo>& device,
    const InputShapeInfo& inputShapeInfo, const SessionOptions& options, const Patterns& patterns,
    const std::string& name) {
  if (!device) fail("a session needs a device, and was given a null pointer");
  warnOfPoplarOptions(options);
  auto state = std::make_unique<State>(model, dataFlow, *device, inputShapeInfo, options, patterns, name);
  return std::unique_ptr<InferenceSession>(new InferenceSession(std::move(state)));
}

void InferenceSession::prepareDevice(bool /*loadEngine*/) {
  state_->enter([&] { state_->prepare(); });
}

void InferenceSession::run(IStepIO& io, const std::string& debugName) {
  if (!debugName.empty()) logging::debug("running the step '{}'", debugName);
  state_->enter([&] { state_->run(io); });
}

void InferenceSession::compileAndExport(const std::string& path) {
  state_->enter([&] { state_->prepare().engine.save(path); });
}

void InferenceSession::loadExecutableFromFile(const std::string& path) {
  state_->enter([&] { state_->load(path); });
}

void InferenceSession::readWeights(const WeightsIO& io) {
  state_->enter([&] { state_->program().hostWeights.read(io); });
}

void InferenceSession::writeWeights(const WeightsIO& io) {
  state_->enter([&] { state_->program().hostWeights.write(io); });
}

void InferenceSession::resetHostWeights(const std::string& model, bool ignoreUnknownWeights) {
  state_->enter([&] { state_->program().hostWeights.reset(model, ignoreUnknownWeights); });
}

void InferenceSession::weightsFromHost() {
  state_->enter([&] {
    if (popart::HostWeights* weights = state_->hostWeights()) weights->toDevice();
  });
}

void InferenceSession::weightsToHost() {
  state_->enter([&] {
    if (popart::HostWeights* weights = state_->hostWeights()) weights->fromDevice();
  });
}

void InferenceSession::modelToHost(const std::string& path) {
  state_->enter([&] { state_->prepare().engine.saveModel(path); });
}

std::set<TensorId> InferenceSession::getAllTensorIds() const {
  return state_->enter([&] {
    std::set<TensorId> ids;
    for (const auto& [id, info] : state_->tensors()) ids.insert(id);
    return ids;
  });
}

bool InferenceSession::hasInfo(const TensorId& id) const {
  return state_->enter([&] { return state_->tensors().contains(id); });
}

TensorInfo InferenceSession::getInfo(const TensorId& id) const {
  return state_->enter([&] { return state_->info(id); });
}

TensorInfo InferenceSession::getAnchorInfo(const TensorId& id) const {
  return state_->enter([&] { return state_->anchorInfo(id); });
}

std::string InferenceSession::getSummaryReport() const {
  return state_->enter([&] { return state_->prepared("getSummaryReport").engine.report(); });
}

uint64_t InferenceSession::getCycleCount() const {
  return state_->enter([&] { return state_->cycleCount(); });
}

void InferenceSession::setRandomSeed(uint64_t seed) {
  state_->enter([&] { state_->setSeed(seed); });
}

}  // namespace willow
