// willow::Model for Python. willowrt/model.py is its documented face.
#include "willow/model.hpp"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "arrays.hpp"
#include "attributes.hpp"
#include "module.hpp"

namespace nb = nanobind;

namespace willow::python {

// These keep the GIL, which is what lets Python's threads share a model.
void bindModel(nb::module_& module) {
  using Names = std::vector<std::string>;
  nb::class_<ModelNode>(module, "ModelNode")
      .def("__init__",
           [](ModelNode* node, std::string op, Names inputs, Names outputs, const nb::dict& attributes,
              std::string name, std::string domain) {
             new (node) ModelNode{std::move(op),   std::move(inputs), std::move(outputs), toAttributes(attributes),
                                  std::move(name), std::move(domain)};
           })
      .def_ro("op", &ModelNode::op)
      .def_ro("inputs", &ModelNode::inputs)
      .def_ro("outputs", &ModelNode::outputs)
      .def_prop_ro("attributes", [](const ModelNode& node) { return toDict(node.attributes); })
      .def_ro("name", &ModelNode::name)
      .def_ro("domain", &ModelNode::domain);

  const auto serialize = [](const Model& model) {
    const std::string bytes = model.serialize();
    return nb::bytes(bytes.data(), bytes.size());
  };
  const auto constant = [](const Model& model, const std::string& name) {
    const std::optional<Tensor> value = model.constant(name);
    return value ? toArray(*value) : nb::none();
  };
  nb::class_<Model>(module, "Model")
      .def_static("load", &Model::load)
      .def_static("parse", [](const nb::bytes& bytes) { return Model::parse({bytes.c_str(), bytes.size()}); })
      .def("save", [](const Model& model, const std::filesystem::path& path) { model.save(path); })
      .def("serialize", serialize)
      .def("to_string", &Model::toString)
      .def("opset", &Model::opset)
      .def("set_opset", &Model::setOpset)
      .def("nodes", &Model::nodes)
      .def("producer", &Model::producer)
      .def("readers", &Model::readers)
      .def("is_output", &Model::isOutput)
      .def("constant", constant)
      .def("new_name", &Model::newName)
      .def("add_constant", [](Model& model, const std::string& hint,
                              nb::handle value) { return model.addConstant(hint, toTensor(value, "constant", hint)); })
      .def("replace", &Model::replace)
      .def("optimized", [](const Model& model, Names rewrites, std::map<std::string, Shape> shapes) {
        return optimize(model, {std::move(rewrites), std::move(shapes)});
      });
  module.def("rewrite_names", rewriteNames, "The rewrites that `optimize` can apply.");
}

}  // namespace willow::python
