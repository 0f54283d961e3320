// Comparing, timing and showing profiles, for Python. willowrt/tools.py is their documented face.
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "arrays.hpp"
#include "containers.hpp"
#include "gil.hpp"
#include "module.hpp"
#include "willow/benchmark.hpp"
#include "willow/compare.hpp"
#include "willow/profile.hpp"

namespace nb = nanobind;
using namespace nb::literals;

namespace willow::python {
namespace {

Comparison compareWith(const Engine& tested, nb::handle other, const nb::dict& objects,
                       std::optional<double> tolerance) {
  const NamedTensors feed = Containers(tested).toFeed(objects);
  if (nb::isinstance<Engine>(other)) {
    const Engine& baseline = nb::cast<const Engine&>(other);
    return withoutGil([&] { return compare(tested, baseline, feed, tolerance); });
  }
  const NamedTensors expected = toTensors(nb::cast<nb::dict>(other), "tensor");
  return withoutGil([&] { return compare(tested, expected, feed, tolerance); });
}

std::string time(const std::filesystem::path& model, const CompileOptions& options, const nb::dict& arrays,
                 double seconds, int callers) {
  const NamedTensors feed = toTensors(arrays, "input");
  return withoutGil([&] { return benchmark(model, options, feed, {seconds, callers}); });
}

}  // namespace

void bindTools(nb::module_& module) {
  nb::class_<Difference>(module, "Difference")
      .def_prop_ro("tensor", [](const Difference& one) { return toText(one.tensor); })
      .def_prop_ro("node", [](const Difference& one) { return toText(one.node); })
      .def_ro("op", &Difference::op)
      .def_ro("error", &Difference::error);
  nb::class_<Comparison>(module, "Comparison")
      .def_ro("tolerance", &Comparison::tolerance)
      .def_ro("compared", &Comparison::compared)
      .def_ro("first_divergence", &Comparison::firstDivergence);
  module.def("compare", compareWith, "tested"_a, "other"_a, "feed"_a, "tolerance"_a.none());
  module.def("benchmark", time);
  module.def("profile_table", profileTable);
  module.def("profile_trace", profileTrace);
  module.def("profile_page", profilePage);
}

}  // namespace willow::python
