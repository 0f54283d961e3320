// willow::Engine for Python. willowrt/engine.py is the documented face of these bindings.
#include "willow/engine.hpp"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "arrays.hpp"
#include "module.hpp"

namespace nb = nanobind;
using namespace nb::literals;

namespace willow::python {
namespace {

/// For every call into an engine, since any of them may wait for another thread's compile.
using WithoutGil = nb::call_guard<nb::gil_scoped_release>;

Engine compileBytes(const nb::bytes& model, const CompileOptions& options) {
  const std::string_view bytes(model.c_str(), model.size());
  const nb::gil_scoped_release release;
  return Engine::compileBytes(std::string(bytes), options);
}

NamedTensors toFeed(const nb::dict& arrays) {
  NamedTensors feed;
  feed.reserve(arrays.size());
  for (const auto [key, value] : arrays) {
    std::string_view name;
    if (!nb::try_cast(key, name)) {
      throw Error(std::string("the keys of a feed are the names of inputs, but one is ") + nb::repr(key).c_str());
    }
    feed.set(name, toTensor(value, "input", name));
  }
  return feed;
}

nb::dict run(const Engine& engine, const nb::dict& arrays) {
  const NamedTensors feed = toFeed(arrays);
  const NamedTensors outputs = [&] {
    const nb::gil_scoped_release release;
    return engine.run(feed);
  }();
  nb::dict result;
  for (const auto& [name, tensor] : outputs) result[toText(name)] = toArray(tensor);
  return result;
}

nb::object numpyTypeOf(const TensorSpec& spec) {
  return spec.type == DataType::UNDEFINED ? nb::none() : toNumpyType(spec.type);
}

}  // namespace

void bindEngine(nb::module_& module) {
  nb::class_<CompileOptions>(module, "CompileOptions")
      .def(nb::init<>())
      .def_rw("device", &CompileOptions::device)
      .def_rw("threads", &CompileOptions::threads)
      .def_rw("precision", &CompileOptions::precision)
      .def_rw("shapes", &CompileOptions::shapes)
      .def_rw("outputs", &CompileOptions::outputs)
      .def_rw("cache_dir", &CompileOptions::cacheDir)
      .def_rw("instruction_set", &CompileOptions::instructionSet);

  nb::class_<TensorSpec>(module, "TensorSpec")
      .def_prop_ro("name", [](const TensorSpec& spec) { return toText(spec.name); })
      .def_prop_ro("dtype", numpyTypeOf, nb::sig("def dtype(self, /) -> numpy.dtype[typing.Any] | None"))
      .def_ro("shape", &TensorSpec::shape);

  nb::class_<Engine>(module, "Engine")
      .def_static("compile", &Engine::compile, "model"_a, "options"_a, WithoutGil())
      .def_static("compile_bytes", compileBytes, "model"_a, "options"_a)
      .def("run", run,
           nb::sig("def run(self, feed: dict[str, typing.Any], /) -> dict[str, numpy.typing.NDArray[typing.Any]]"))
      .def("inputs", &Engine::inputs, WithoutGil())
      .def("outputs", &Engine::outputs, WithoutGil())
      .def("tensors", &Engine::tensors, WithoutGil())
      .def("report", &Engine::report, WithoutGil());

  module.def("instruction_sets", instructionSets,
             "The instruction sets that this processor can run, narrowest first: 'baseline', 'avx2', 'avx512'.");
}

}  // namespace willow::python
