// willow::Engine and its cache for Python. willowrt/engine.py and cache.py are the documented face of these bindings.
#include "willow/engine.hpp"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "arrays.hpp"
#include "containers.hpp"
#include "gil.hpp"
#include "module.hpp"
#include "willow/cache.hpp"
#include "willow/model.hpp"
#include "willow/stream.hpp"

namespace nb = nanobind;
using namespace nb::literals;

namespace willow::python {
namespace {

using Seconds = std::chrono::duration<double>;
/// Longer than any run, and far from overflowing the clock.
constexpr Seconds kLongestTimeout = std::chrono::years(10);

class CancelToken {
 public:
  explicit CancelToken(const CancelToken* parent)
      : link_(parent ? parent->token() : std::stop_token(), [this] { cancel(); }) {}

  void cancel() { source_.request_stop(); }
  bool cancelled() const { return source_.stop_requested(); }
  std::stop_token token() const { return source_.get_token(); }

 private:
  std::stop_source source_;
  std::stop_callback<std::function<void()>> link_;
};

/// The caller keeps the callback alive for as long as the engine. A reference held here would hide a cycle from the
/// garbage collector, and need the GIL to be dropped.
void borrowProgress(CompileOptions& options, nb::handle callback) {
  options.progress = [callback](double done, std::string_view stage) {
    const HeldGil gil;
    callPython(callback, done, stage);
  };
}

Engine compileBytes(nb::handle model, const CompileOptions& options) {
  Py_buffer view;
  if (PyObject_GetBuffer(model.ptr(), &view, PyBUF_SIMPLE) < 0) throw nb::python_error();
  const std::unique_ptr<Py_buffer, decltype(&PyBuffer_Release)> held(&view, PyBuffer_Release);
  const std::string_view bytes(static_cast<const char*>(view.buf), view.len);
  return withoutGil([&] { return Engine::compileBytes(bytes, options); });
}

nb::dict toArrays(const NamedTensors& tensors) {
  nb::dict arrays;
  for (const auto& [name, tensor] : tensors) arrays[toText(name)] = toArray(tensor);
  return arrays;
}

template <class Runner>
nb::dict run(Runner& engine, const nb::dict& arrays) {
  const NamedTensors feed = toTensors(arrays, "input");
  return toArrays(withoutGil([&] { return engine.run(feed); }));
}

nb::dict runWith(const Engine& engine, const Containers& containers, const nb::dict& objects, const nb::dict& buffers,
                 std::optional<double> timeout, const CancelToken* cancel, std::optional<uint64_t> seed) {
  RunOptions options{.seed = seed};
  if (cancel) options.stop = cancel->token();
  if (timeout) {
    const Seconds left = std::clamp(Seconds(*timeout), -kLongestTimeout, kLongestTimeout);
    options.deadline = std::chrono::steady_clock::now() + std::chrono::duration_cast<std::chrono::nanoseconds>(left);
  }
  const NamedTensors feed = containers.toFeed(objects);
  NamedTensors outputs = toTensors(buffers, "output", toWritableTensor);
  withoutGil([&] { engine.run(feed, outputs, options); });
  return containers.toObjects(outputs);
}

std::string profile(const Engine& engine, const Containers& containers, const nb::dict& objects, int runs) {
  const NamedTensors feed = containers.toFeed(objects);
  return withoutGil([&] { return engine.profile(feed, runs); });
}

nb::object readWeight(const Engine& engine, const std::string& name) {
  return toArray(withoutGil([&] { return engine.readWeight(name); }));
}

void setWeights(const Engine& engine, const nb::dict& arrays) {
  const NamedTensors values = toTensors(arrays, "weight");
  withoutGil([&] { engine.setWeights(values); });
}

nb::object numpyTypeOf(const TensorSpec& spec) {
  return spec.type == DataType::UNDEFINED ? nb::none() : toNumpyType(spec.type);
}

/// As ONNX spells it, as in "seq(tensor(float))".
std::string onnxTypeOf(const TensorSpec& spec) {
  const auto nameOf = [](DataType type) {
    std::string name(onnxName(type));
    std::ranges::transform(name, name.begin(), [](unsigned char letter) { return std::tolower(letter); });
    return name;
  };
  if (!spec.keys.empty())
    return std::string("seq(map(") + (std::holds_alternative<int64_t>(spec.keys[0]) ? "int64" : "string") +
           ",tensor(float)))";
  std::string type = "tensor(" + nameOf(spec.type) + ")";
  if (spec.form == Form::Sequence) type = "seq(" + type + ")";
  if (spec.form == Form::Map) type = "map(" + nameOf(spec.keyType) + "," + type + ")";
  return spec.isOptional ? "optional(" + type + ")" : type;
}

nb::list toTexts(const std::vector<std::string>& texts) {
  nb::list list;
  for (const std::string& text : texts) list.append(toText(text));
  return list;
}

nb::dict toTexts(const std::map<std::string, std::string>& entries) {
  nb::dict dict;
  for (const auto& [key, value] : entries) dict[toText(key)] = toText(value);
  return dict;
}

void bindTileOptions(nb::module_& module) {
  nb::enum_<Sharding>(module, "Sharding")
      .value("auto", Sharding::Auto)
      .value("manual", Sharding::Manual)
      .value("off", Sharding::Off);

  nb::class_<TileOptions>(module, "TileOptions")
      .def_rw("sharding", &TileOptions::sharding)
      .def_rw("pipelining", &TileOptions::pipelining)
      .def_rw("replicas", &TileOptions::replicas)
      .def_rw("stream_weights", &TileOptions::streamWeights)
      .def_rw("offline", &TileOptions::offline);
}

void bindOptions(nb::module_& module) {
  nb::class_<CompileOptions>(module, "CompileOptions")
      .def(nb::init<>())
      .def_rw("device", &CompileOptions::device)
      .def_rw("threads", &CompileOptions::threads)
      .def_rw("precision", &CompileOptions::precision)
      .def_rw("shapes", &CompileOptions::shapes)
      .def_rw("outputs", &CompileOptions::outputs)
      .def_rw("cache_dir", &CompileOptions::cacheDir)
      .def_rw("instruction_set", &CompileOptions::instructionSet)
      .def_rw("fix_shapes", &CompileOptions::fixShapes)
      .def_rw("constant_weights", &CompileOptions::constantWeights)
      .def_rw("disabled_passes", &CompileOptions::disabledPasses)
      .def_rw("tile", &CompileOptions::tile)
      .def_rw("picture_inputs", &CompileOptions::pictureInputs)
      .def_rw("picture_outputs", &CompileOptions::pictureOutputs)
      .def_rw("extensions", &CompileOptions::extensions)
      .def_rw("cache_limit", &CompileOptions::cacheLimit)
      .def_rw("memory_limit", &CompileOptions::memoryLimit)
      .def_rw("compile_on_run", &CompileOptions::compileOnRun)
      .def("borrow_progress", borrowProgress);

  nb::class_<CancelToken>(module, "CancelToken", "Stops the runs that are given it as `cancel`, from any thread.")
      .def(nb::init<const CancelToken*>(), "parent"_a.none() = nb::none(), "Cancelling `parent` cancels this one too.")
      .def("cancel", &CancelToken::cancel, "Makes its runs, also later ones, raise `Cancelled`. It does not wait.")
      .def_prop_ro("cancelled", &CancelToken::cancelled);

  module.def("instruction_sets", instructionSets,
             "The instruction sets that this processor can run, narrowest first: 'baseline', 'avx2', 'avx512'.");
  module.def("optional_passes", optionalPasses, "The rewrites that `disabled_passes` can name.");
}

void bindCache(nb::module_& module) {
  const auto timestamp = [](const CacheEntry& entry) {
    return Seconds(std::chrono::file_clock::to_sys(entry.lastUsed).time_since_epoch()).count();
  };
  nb::class_<CacheEntry>(module, "CacheEntry")
      .def_ro("path", &CacheEntry::path)
      .def_ro("bytes", &CacheEntry::bytes)
      .def_prop_ro("last_used", timestamp)
      .def_ro("kind", &CacheEntry::kind)
      .def_prop_ro("label", [](const CacheEntry& entry) { return toText(entry.label); });
  module.def("list_cache", listCache, WithoutGil());
  module.def("clear_cache", clearCache, WithoutGil());
}

}  // namespace

void bindEngine(nb::module_& module) {
  bindTileOptions(module);
  bindOptions(module);
  bindCache(module);

  nb::class_<TensorSpec>(module, "TensorSpec")
      .def_prop_ro("name", [](const TensorSpec& spec) { return toText(spec.name); })
      .def_prop_ro("dtype", numpyTypeOf, nb::sig("def dtype(self, /) -> numpy.dtype[typing.Any] | None"))
      .def_ro("shape", &TensorSpec::shape)
      .def_prop_ro("size_names", [](const TensorSpec& spec) { return toTexts(spec.sizeNames); })
      .def_prop_ro("onnx_type", onnxTypeOf);
  nb::class_<ModelSummary>(module, "ModelSummary")
      .def_ro("inputs", &ModelSummary::inputs)
      .def_ro("optional_inputs", &ModelSummary::optionalInputs)
      .def_ro("outputs", &ModelSummary::outputs)
      .def_prop_ro("about", [](const ModelSummary& summary) { return toTexts(summary.about); })
      .def_prop_ro("metadata", [](const ModelSummary& summary) { return toTexts(summary.metadata); });
  module.attr("version") = WILLOW_VERSION;

  nb::class_<Containers>(module, "Containers").def(nb::init<const Engine&>()).def("are_needed", &Containers::areNeeded);

  nb::class_<Engine>(module, "Engine")
      .def_static("compile", &Engine::compile, "model"_a, "options"_a, WithoutGil())
      .def_static("compile_bytes", compileBytes, "model"_a, "options"_a)
      .def_static("compile_model", &Engine::compileModel, "model"_a, "options"_a, WithoutGil())
      .def_static("load", &Engine::load, "executable"_a, "options"_a, WithoutGil())
      .def("save", &Engine::save, WithoutGil())
      .def("run", run<const Engine>,
           nb::sig("def run(self, feed: dict[str, typing.Any], /) -> dict[str, numpy.typing.NDArray[typing.Any]]"))
      .def("run_with", runWith, "containers"_a, "feed"_a, "buffers"_a, "timeout"_a.none(), "cancel"_a.none(),
           "seed"_a.none())
      .def("warm_up", &Engine::warmUp, WithoutGil())
      .def("weights", &Engine::weights, WithoutGil())
      .def("read_weight", readWeight,
           nb::sig("def read_weight(self, name: str, /) -> numpy.typing.NDArray[typing.Any]"))
      .def("set_weights", setWeights)
      .def("inputs", &Engine::inputs, WithoutGil())
      .def("outputs", &Engine::outputs, WithoutGil())
      .def("tensors", &Engine::tensors, WithoutGil())
      .def("example_shapes", [](const Engine& engine) { return engine.exampleShapes(); })
      .def("options", [](const Engine& engine) { return engine.options(); })
      .def("summary", &Engine::summary)
      .def("model", &Engine::model, WithoutGil())
      .def("graph_after",
           [](const Engine& engine, const std::string& pass) {
             return toText(withoutGil([&] { return engine.graphAfter(pass); }));
           })
      .def("report", &Engine::report, WithoutGil())
      .def("profile", profile);

  nb::class_<Stream>(module, "Stream")
      .def(nb::init<Engine, std::map<std::string, std::string>>())
      .def("run", run<Stream>)
      .def("state", [](const Stream& stream) { return toArrays(stream.state()); })
      .def("reset", &Stream::reset)
      .def("copy", [](const Stream& stream) { return stream; });
}

}  // namespace willow::python
