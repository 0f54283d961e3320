// Custom ops and rewrites that are Python's functions. willowrt/extension.py is their documented face.
//
// The functions are borrowed, as `progress` is: the caller keeps them alive for as long as the engine.
#include <nanobind/operators.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <cstring>

#include "arrays.hpp"
#include "attributes.hpp"
#include "gil.hpp"
#include "module.hpp"
#include "willow/model.hpp"

namespace nb = nanobind;

namespace willow::python {
namespace {

/// A willowrt.Error that the function raises becomes an Error, which gains the node's name on its way out.
nb::object call(nb::handle function, const nb::list& inputs, const AttributeMap& attributes) {
  try {
    return callPython(function, inputs, toDict(attributes));
  } catch (const nb::python_error& error) {
    if (error.matches(nb::module_::import_("willowrt").attr("Error"))) throw Error(nb::str(error.value()).c_str());
    throw;
  }
}

/// The function takes and gives lists of (dtype, shape), with None for an input that is left out.
std::vector<TensorType> callShapeRule(nb::handle function, std::span<const TensorType> inputs,
                                      const AttributeMap& attributes) {
  const HeldGil gil;
  nb::list given;
  for (const auto& [type, shape] : inputs)
    given.append(type == DataType::UNDEFINED ? nb::none() : nb::object(nb::make_tuple(toNumpyType(type), shape)));
  std::vector<TensorType> outputs;
  for (const nb::handle output : call(function, given, attributes))
    outputs.push_back({toDataType(output[0]), nb::cast<std::vector<Size>>(output[1])});
  return outputs;
}

/// The function gets copies, since it might keep them, and gives a list of arrays.
void callKernel(nb::handle function, std::span<const Tensor> inputs, const AttributeMap& attributes,
                std::span<const Tensor> outputs) {
  const HeldGil gil;
  nb::list given;
  for (const Tensor& input : inputs)
    given.append(input.type() == DataType::UNDEFINED ? nb::none() : toArray(input.clone()));
  const nb::object results = call(function, given, attributes);
  if (nb::len(results) != outputs.size()) {
    throw Error("the kernel gives " + std::to_string(nb::len(results)) + " arrays, but the shape rule says " +
                std::to_string(outputs.size()));
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Tensor result = toTensor(results[i], "result", std::to_string(i));
    if (result.type() != outputs[i].type() || result.shape() != outputs[i].shape())
      throw Error("the kernel gives " + result.describe() + ", but the shape rule says " + outputs[i].describe());
    if (result.bytes() > 0) std::memcpy(outputs[i].data(), result.data(), result.bytes());
  }
}

void borrowOp(Extensions& extensions, std::string domain, std::string name, std::string version, nb::handle shapeRule,
              nb::handle kernel) {
  extensions.ops.push_back({std::move(domain), std::move(name), std::bind_front(callShapeRule, shapeRule),
                            std::bind_front(callKernel, kernel), std::move(version)});
}

void borrowRewrite(Extensions& extensions, nb::handle function) {
  extensions.rewrites.emplace_back([function](Model& model) {
    const HeldGil gil;
    callPython(function, nb::cast(model, nb::rv_policy::copy));
  });
}

void bindSize(nb::module_& module) {
  using nb::self;
  nb::class_<Size>(
      module, "Size",
      "A size that may differ from run to run. +, -, * and // keep it open. `int` and comparisons work too, "
      "and a run with another answer compiles another variant.")
      .def(nb::init_implicit<int64_t>())
      .def("__index__", &Size::value)
      .def("__bool__", [](const Size& size) { return size != 0; })
      .def("__repr__", [](const Size& size) { return std::to_string(size.value()); })
      .def(self + self)
      .def(int64_t() + self)
      .def(self - self)  // NOLINT(misc-redundant-expression): this is how nanobind names an operator
      .def(int64_t() - self)
      .def(self * self)
      .def(int64_t() * self)
      .def(
          "__floordiv__", [](const Size& a, const Size& b) { return a / b; }, nb::is_operator())
      .def(
          "__rfloordiv__", [](const Size& a, const Size& b) { return b / a; }, nb::is_operator())
      .def(
          "__mod__", [](const Size& a, const Size& b) { return a - a / b * b; }, nb::is_operator())
      .def(
          "__eq__", [](const Size& a, const Size& b) { return a == b; }, nb::is_operator())
      .def(
          "__le__", [](const Size& a, const Size& b) { return a <= b; }, nb::is_operator())
      .def(
          "__lt__", [](const Size& a, const Size& b) { return a < b; }, nb::is_operator())
      .def(
          "__ge__", [](const Size& a, const Size& b) { return b <= a; }, nb::is_operator())
      .def("__gt__", [](const Size& a, const Size& b) { return b < a; }, nb::is_operator());
}

}  // namespace

void bindExtensions(nb::module_& module) {
  bindSize(module);
  nb::class_<Extensions>(module, "Extensions")
      .def(nb::init<>())
      .def("load", &Extensions::load)
      .def("borrow_op", borrowOp)
      .def("borrow_rewrite", borrowRewrite);
}

}  // namespace willow::python
