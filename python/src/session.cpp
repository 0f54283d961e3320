// willow::InferenceSession for Python. No object here owns a Python object, so none can be part of a cycle that the
// garbage collector does not see: willowrt/session.py holds the arrays and the callbacks.
#include "willow/session.hpp"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/set.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/unique_ptr.h>
#include <nanobind/stl/vector.h>

#include "arrays.hpp"
#include "gil.hpp"
#include "module.hpp"

namespace nb = nanobind;
using namespace nb::literals;

namespace willow::python {
namespace {

StepBuffer bufferOf(const Tensor& tensor) { return {tensor.data(), tensor.type(), tensor.size()}; }

// Arrays for a whole step. They are looked at once, so the step itself never takes the GIL.
class ArrayStepIO : public IStepIO {
 public:
  ArrayStepIO(const nb::dict& inputs, const nb::dict& outputs) {
    for (const auto [key, array] : inputs) {
      const nb::str id(key);
      inputs_.set(id.c_str(), toTensor(array, "input", id.c_str()));
    }
    for (const auto [key, array] : outputs) {
      const nb::str id(key);
      outputs_.set(id.c_str(), toWritableTensor(array, "anchor", id.c_str()));
    }
  }

  bool holdsWholeStep() const override { return true; }
  StepBuffer in(const TensorId& id) override { return find(inputs_, "input", id); }
  StepBuffer out(const TensorId& id) override { return find(outputs_, "anchor", id); }

 private:
  static StepBuffer find(const NamedTensors& tensors, const char* role, const TensorId& id) {
    const Tensor* tensor = tensors.find(id);
    if (!tensor) throw Error(role + (" '" + id + "': the PyStepIO has no array for it"));
    return bufferOf(*tensor);
  }

  NamedTensors inputs_;
  NamedTensors outputs_;
};

// Calls the four functions of a PyStepIOCallback, and keeps each array that they return until the next replaces it.
class CallbackStepIO : public IStepIO {
 public:
  explicit CallbackStepIO(nb::handle callbacks) : callbacks_(callbacks) {}

  bool holdsWholeStep() const override { return false; }

  StepBuffer in(const TensorId& id) override {
    const HeldGil gil;
    return bufferOf(inputs_[id] =
                        toTensor(callPython(callbacks_.attr("input_callback"), id, /*prefetch=*/false), "input", id));
  }
  void inComplete(const TensorId& id) override {
    const HeldGil gil;
    callPython(callbacks_.attr("input_complete_callback"), id);
  }
  StepBuffer out(const TensorId& id) override {
    const HeldGil gil;
    return bufferOf(outputs_[id] = toWritableTensor(callPython(callbacks_.attr("output_callback"), id), "anchor", id));
  }
  void outComplete(const TensorId& id) override {
    const HeldGil gil;
    callPython(callbacks_.attr("output_complete_callback"), id);
  }

 private:
  nb::handle callbacks_;
  std::map<TensorId, Tensor> inputs_;
  std::map<TensorId, Tensor> outputs_;
};

void runStep(InferenceSession& session, IStepIO&& io, const std::string& debugName) {
  const ReleasedGil release;
  session.run(io, debugName);
}

// Passes the arrays of a PyWeightsIO to `readWeights` or `writeWeights`.
template <auto method, auto convert>
void passWeights(InferenceSession& session, const nb::dict& arrays) {
  std::vector<Tensor> tensors;
  WeightsIO io;
  for (const auto [key, array] : arrays) {
    const nb::str id(key);
    const Tensor& tensor = tensors.emplace_back(convert(array, "weight", id.c_str()));
    io.insert(id.c_str(), {tensor.data(), {tensor.type(), tensor.shape()}});
  }
  const ReleasedGil release;
  (session.*method)(io);
}

template <auto method>
void passPath(InferenceSession& session, const std::filesystem::path& path) {
  (session.*method)(path);
}

void resetHostWeights(InferenceSession& session, const nb::bytes& model, bool ignoreUnknownWeights) {
  const std::string source(model.c_str(), model.size());
  const ReleasedGil release;
  session.resetHostWeights(source, ignoreUnknownWeights);
}

// The caller keeps the progress logger alive for as long as the session.
SessionOptions optionsFrom(nb::handle given) {
  SessionOptions options;
  const auto read = [&](const char* name, auto& field) {
    if (!nb::try_cast(given.attr(name), field)) {
      throw Error(std::string("SessionOptions.") + name + " cannot be " + nb::repr(given.attr(name)).c_str());
    }
  };
  std::filesystem::path cachePath;
  read("cachePath", cachePath);
  options.cachePath = cachePath;
  read("threads", options.threads);
  read("enableEngineCaching", options.enableEngineCaching);
  read("constantWeights", options.constantWeights);
  read("instrumentWithHardwareCycleCounter", options.instrumentWithHardwareCycleCounter);
  read("enableReplicatedGraphs", options.enableReplicatedGraphs);
  read("replicatedGraphCount", options.replicatedGraphCount);
  read("virtualGraphMode", options.virtualGraphMode);
  read("enablePipelining", options.enablePipelining);
  read("streamWeights", options.streamWeights);
  read("engineOptions", options.engineOptions);
  read("reportOptions", options.reportOptions);
  read("convolutionOptions", options.convolutionOptions);
  read("enableOutlining", options.enableOutlining);
  if (const nb::object logger = given.attr("compilationProgressLogger"); !logger.is_none()) {
    options.compilationProgressLogger = [borrowed = nb::handle(logger)](int progress, int total) {
      const HeldGil gil;
      callPython(borrowed, progress, total);
    };
  }
  return options;
}

std::unique_ptr<InferenceSession> createSession(const nb::bytes& model, const DataFlow& dataFlow,
                                                const DeviceInfo& device, const InputShapeInfo& shapes,
                                                nb::handle options, const Patterns& patterns, const std::string& name) {
  return InferenceSession::createFromOnnxModel({model.c_str(), model.size()}, dataFlow,
                                               std::make_shared<DeviceInfo>(device), shapes, optionsFrom(options),
                                               patterns, name);
}

void bindDataFlow(nb::module_& module) {
  nb::enum_<AnchorReturnTypeId>(module, "AnchorReturnTypeId")
      .value("Final", AnchorReturnTypeId::Final)
      .value("EveryN", AnchorReturnTypeId::EveryN)
      .value("All", AnchorReturnTypeId::All)
      .value("Sum", AnchorReturnTypeId::Sum);

  nb::class_<AnchorReturnType>(module, "AnchorReturnType",
                               "Which batches an anchor returns: All, EveryN, Final or Sum.")
      .def(nb::init<const std::string&>(), "type"_a = "All")
      .def(nb::init<const std::string&, int>(), "type"_a, "returnPeriod"_a)
      .def("id", &AnchorReturnType::id)
      .def("rp", &AnchorReturnType::rp);

  nb::class_<DataFlow>(module, "DataFlow", "How many batches a step runs, and which tensors it returns.")
      .def(nb::init<int, AnchorReturnTypeMap>(), "batchesPerStep"_a, "anchorTensors"_a)
      .def(nb::init<int, const std::vector<TensorId>&, const AnchorReturnType&>(), "batchesPerStep"_a, "anchorIds"_a,
           "anchorReturnType"_a.sig("...") = AnchorReturnType())
      .def("batchesPerStep", &DataFlow::batchesPerStep)
      .def("anchors", &DataFlow::anchors)
      .def("nAnchors", &DataFlow::nAnchors)
      .def("isAnchored", &DataFlow::isAnchored, "id"_a)
      .def("art", &DataFlow::art, "id"_a);
}

void bindSettings(nb::module_& module) {
  nb::enum_<VirtualGraphMode>(module, "VirtualGraphMode")
      .value("Off", VirtualGraphMode::Off)
      .value("Manual", VirtualGraphMode::Manual)
      .value("Auto", VirtualGraphMode::Auto);

  nb::enum_<PatternsLevel>(module, "PatternsLevel")
      .value("NoPatterns", PatternsLevel::NoPatterns)
      .value("Minimal", PatternsLevel::Minimal)
      .value("Default", PatternsLevel::Default)
      .value("All", PatternsLevel::All);

  const auto chains = nb::rv_policy::reference;
  nb::class_<Patterns>(module, "Patterns", "A choice of rewrites, by Willow's names or by PopART's.")
      .def(nb::init<>())
      .def(nb::init<PatternsLevel>(), "level"_a)
      .def(
          "__init__",
          [](Patterns* self, const std::vector<std::string>& names) { new (self) Patterns(Patterns::create(names)); },
          "patterns"_a)
      .def_static("create", &Patterns::create, "patterns"_a)
      .def("enablePattern", &Patterns::enablePattern, "name"_a, "on"_a, chains)
      .def("enableInPlace", &Patterns::enableInPlace, "on"_a, chains)
      .def("enableRuntimeAsserts", &Patterns::enableRuntimeAsserts, "on"_a, chains)
      .def("isPatternEnabled", &Patterns::isPatternEnabled, "name"_a)
      .def("disabledPasses", &Patterns::disabledPasses);

  nb::class_<InputShapeInfo>(module, "InputShapeInfo", "Shapes for the inputs whose sizes a model leaves open.")
      .def(nb::init<>())
      .def(
          "add",
          [](InputShapeInfo& self, const TensorId& id, nb::handle info) {
            self.add(id, nb::cast<TensorInfo>(nb::type<TensorInfo>()(info)));
          },
          "id"_a, "info"_a)
      .def("has", &InputShapeInfo::has, "id"_a);
}

// Numbers, booleans and paths stand for their text.
template <auto method>
std::shared_ptr<DeviceInfo> createDevice(const DeviceManager& manager, const std::map<std::string, nb::object>& given) {
  DeviceOptions options;
  for (const auto& [key, value] : given) options[key] = nb::str(nb::handle(value)).c_str();
  return (manager.*method)(options);
}

void bindDevices(nb::module_& module) {
  nb::enum_<DeviceType>(module, "DeviceType")
      .value("Cpu", DeviceType::Cpu)
      .value("IpuModel", DeviceType::IpuModel)
      .value("OfflineIpu", DeviceType::OfflineIpu);

  nb::class_<DeviceInfo>(module, "DeviceInfo", "A device. `with` takes it, though there is nothing to release.")
      .def_prop_ro("type", &DeviceInfo::getType)
      .def_prop_ro("numIpus", &DeviceInfo::getNumIpus)
      .def_prop_ro("tilesPerIPU", &DeviceInfo::getTilesPerIPU)
      .def_prop_ro("tilesPerIpu", &DeviceInfo::getTilesPerIPU)
      .def_prop_ro("numWorkerContexts", &DeviceInfo::getNumWorkerContexts)
      .def_prop_ro("bytesPerTile", &DeviceInfo::getBytesPerTile)
      .def_prop_ro("tileClockFrequency", &DeviceInfo::getTileClockFrequency)
      .def_prop_ro("ipuVersion", &DeviceInfo::getIpuVersion)
      .def_prop_ro("isAttached", &DeviceInfo::isAttached)
      .def("canCompileOffline", &DeviceInfo::canCompileOffline)
      .def("attach", &DeviceInfo::attach)
      .def("detach", &DeviceInfo::detach)
      .def("__repr__", &DeviceInfo::toString)
      .def("__enter__", [](nb::object self) { return self; })
      .def("__exit__", [](const DeviceInfo&, const nb::args&) {});

  nb::class_<DeviceManager>(module, "DeviceManager")
      .def(nb::init<>())
      .def("createCpuDevice", &DeviceManager::createCpuDevice)
      .def("createIpuModelDevice", createDevice<&DeviceManager::createIpuModelDevice>, "opts"_a = nb::dict())
      .def("createOfflineIPUDevice", createDevice<&DeviceManager::createOfflineIPUDevice>, "opts"_a = nb::dict())
      .def("enumerateDevices", &DeviceManager::enumerateDevices)
      .def("acquireAvailableDevice", &DeviceManager::acquireAvailableDevice, "numIpus"_a = 1)
      .def("acquireDeviceById", &DeviceManager::acquireDeviceById, "id"_a)
      .def("tryAcquireAvailableDevice", &DeviceManager::tryAcquireAvailableDevice, "numIpus"_a = 1,
           nb::sig("def tryAcquireAvailableDevice(self, numIpus: int = 1) -> DeviceInfo | None"))
      .def("tryAcquireDeviceById", &DeviceManager::tryAcquireDeviceById, "id"_a,
           nb::sig("def tryAcquireDeviceById(self, id: int) -> DeviceInfo | None"));
}

}  // namespace

void bindSession(nb::module_& module) {
  bindDataFlow(module);
  bindSettings(module);
  bindDevices(module);

  nb::class_<InferenceSession>(module, "InferenceSession")
      .def_static("create", createSession)
      .def("prepareDevice", &InferenceSession::prepareDevice, WithoutGil())
      .def("runArrays", [](InferenceSession& self, const nb::dict& inputs, const nb::dict& outputs,
                           const std::string& name) { runStep(self, ArrayStepIO(inputs, outputs), name); })
      .def("runCallbacks", [](InferenceSession& self, nb::handle callbacks,
                              const std::string& name) { runStep(self, CallbackStepIO(callbacks), name); })
      .def("compileAndExport", passPath<&InferenceSession::compileAndExport>, WithoutGil())
      .def("loadExecutableFromFile", passPath<&InferenceSession::loadExecutableFromFile>, WithoutGil())
      .def("readWeights", passWeights<&InferenceSession::readWeights, toWritableTensor>)
      .def("writeWeights", passWeights<&InferenceSession::writeWeights, toTensor>)
      .def("resetHostWeights", resetHostWeights)
      .def("weightsFromHost", &InferenceSession::weightsFromHost, WithoutGil())
      .def("weightsToHost", &InferenceSession::weightsToHost, WithoutGil())
      .def("modelToHost", passPath<&InferenceSession::modelToHost>, WithoutGil())
      .def("getCycleCount", &InferenceSession::getCycleCount, WithoutGil())
      .def("setRandomSeed", &InferenceSession::setRandomSeed, WithoutGil())
      .def("getAllTensorIds", &InferenceSession::getAllTensorIds, WithoutGil())
      .def("hasInfo", &InferenceSession::hasInfo, WithoutGil())
      .def("getInfo", &InferenceSession::getInfo, WithoutGil())
      .def("getAnchorInfo", &InferenceSession::getAnchorInfo, WithoutGil())
      .def("getSummaryReport", &InferenceSession::getSummaryReport, WithoutGil());
}

}  // namespace willow::python
