// willow::Builder for Python. Ops come through one generic call, which the generated opset classes make.
#include "willow/builder.hpp"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/set.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/unique_ptr.h>
#include <nanobind/stl/vector.h>

#include "arrays.hpp"
#include "module.hpp"

namespace nb = nanobind;
using namespace nb::literals;

namespace willow::python {
namespace {

TensorInfo infoOf(const Tensor& tensor) { return {tensor.type(), tensor.shape()}; }

DataType typeFrom(nb::handle type) {
  if (nb::isinstance<DataType>(type)) return nb::cast<DataType>(type);
  return nb::isinstance<nb::str>(type) ? parseDataType(nb::cast<std::string>(type)) : toDataType(type);
}

// Lists and numbers are Python's own by now, so whatever has a `dtype` is a tensor. It joins `tensors`, which must
// outlive the result.
NodeAttribute::Value attributeFrom(const std::string& name, nb::handle value, std::vector<Tensor>& tensors) {
  if (value.is_none()) return {};
  if (nb::isinstance<Builder>(value)) return nb::cast<const Builder*>(value);
  if (nb::isinstance<TensorInfo>(value)) return nb::cast<TensorInfo>(value);
  if (nb::hasattr(value, "dtype")) {
    const Tensor& tensor = tensors.emplace_back(toTensor(value, "attribute", name));
    return ConstVoidData(tensor.data(), infoOf(tensor));
  }
  if (int64_t whole = 0; nb::try_cast(value, whole, /*convert=*/false)) return whole;
  if (nb::isinstance<nb::float_>(value)) return nb::cast<float>(value);
  if (std::string text; nb::try_cast(value, text)) return text;
  if (std::vector<int64_t> wholes; nb::try_cast(value, wholes, /*convert=*/false)) return wholes;
  if (std::vector<std::string> texts; nb::try_cast(value, texts)) return texts;
  if (std::vector<float> numbers; nb::try_cast(value, numbers)) return numbers;
  throw Error("the attribute '" + name + "' cannot be " + nb::repr(value).c_str());
}

std::vector<TensorId> addNode(Builder& builder, int opset, const std::string& opType,
                              const std::vector<TensorId>& inputs, int64_t outputCount, const nb::dict& values,
                              const std::string& name) {
  std::vector<Tensor> tensors;
  std::vector<NodeAttribute> attributes;
  for (const auto [key, value] : values) {
    const auto attribute = nb::cast<std::string>(key);
    attributes.push_back({attribute, attributeFrom(attribute, value, tensors)});
  }
  return builder.addNode(opset, opType, inputs, outputCount, attributes, name);
}

void bindTensorInfo(nb::module_& module) {
  nb::enum_<DataType> types(module, "DataType");
  for (int number = 0; number <= static_cast<int>(DataType::INT2); ++number) {
    const auto type = static_cast<DataType>(number);
    types.value(std::string(onnxName(type)).c_str(), type);
  }

  nb::class_<TensorInfo>(module, "TensorInfo", "An element type and a shape, in which -1 is a size that is not fixed.")
      .def(
          "__init__",
          [](TensorInfo* self, nb::handle type, const Shape& shape) { new (self) TensorInfo(typeFrom(type), shape); },
          "dataType"_a, "shape"_a)
      .def(
          "__init__",
          [](TensorInfo* self, nb::handle like) {
            const bool isInfo = nb::isinstance<TensorInfo>(like);
            new (self) TensorInfo(isInfo ? nb::cast<TensorInfo>(like) : infoOf(toTensor(like, "argument", "array")));
          },
          "array"_a)
      .def("dataType", &TensorInfo::dataType)
      .def("data_type", &TensorInfo::data_type)
      .def(
          "numpy_type", [](const TensorInfo& info) { return toNumpyType(info.dataType()); },
          nb::sig("def numpy_type(self) -> numpy.dtype[typing.Any]"))
      .def("shape", &TensorInfo::shape)
      .def("rank", &TensorInfo::rank)
      .def("dim", &TensorInfo::dim, "axis"_a)
      .def("nelms", &TensorInfo::nelms)
      .def("nbytes", &TensorInfo::nbytes)
      .def("__eq__", &TensorInfo::operator==, nb::is_operator())
      .def("__repr__", &TensorInfo::describe);
}

void bindGraphcoreOps(nb::module_& module) {
  using Ops = AiGraphcoreOpset1;
  nb::class_<Ops>(module, "AiGraphcoreOpset1")
      .def("scale", &Ops::scale)
      .def("gelu", &Ops::gelu)
      .def("groupnormalization", &Ops::groupnormalization)
      .def("call", &Ops::call)
      .def("dynamicslice", &Ops::dynamicslice)
      .def("dynamicupdate", &Ops::dynamicupdate);
}

void bindQueries(nb::class_<Builder>& builder) {
  const auto name = "name"_a;
  const auto outputs = "nodeOutputNames"_a;
  builder.def("getInputTensorIds", &Builder::getInputTensorIds)
      .def("getOutputTensorIds", &Builder::getOutputTensorIds)
      .def("getValueTensorIds", &Builder::getValueTensorIds)
      .def("getTrainableTensorIds", &Builder::getTrainableTensorIds)
      .def("hasTensorInfo", &Builder::hasTensorInfo, "id"_a)
      .def("getTensorShape", &Builder::getTensorShape, "id"_a)
      .def("getTensorDataType", &Builder::getTensorDataType, "id"_a)
      .def("isInitializer", &Builder::isInitializer, "id"_a)
      .def("nodeHasAttribute", &Builder::nodeHasAttribute, name, outputs)
      .def("getAllNodeAttributeNames", &Builder::getAllNodeAttributeNames, outputs)
      .def("getInt64NodeAttribute", &Builder::getInt64NodeAttribute, name, outputs)
      .def("getBoolNodeAttribute", &Builder::getBoolNodeAttribute, name, outputs)
      .def("getFloatNodeAttribute", &Builder::getFloatNodeAttribute, name, outputs)
      .def("getStringNodeAttribute", &Builder::getStringNodeAttribute, name, outputs)
      .def("getInt64VectorNodeAttribute", &Builder::getInt64VectorNodeAttribute, name, outputs)
      .def("getFloatVectorNodeAttribute", &Builder::getFloatVectorNodeAttribute, name, outputs)
      .def("getStringVectorNodeAttribute", &Builder::getStringVectorNodeAttribute, name, outputs);
}

}  // namespace

void bindBuilder(nb::module_& module) {
  using Path = std::filesystem::path;
  bindTensorInfo(module);
  bindGraphcoreOps(module);

  nb::class_<Builder> builder(module, "Builder");
  bindQueries(builder);
  builder.def_static("create", &Builder::create)
      .def_static("load",
                  [](const nb::bytes& model) { return Builder::createFromOnnxModel({model.c_str(), model.size()}); })
      .def("addNode", addNode)
      .def("reshapeTo", &Builder::reshapeTo)
      .def("aiGraphcoreOpset1", &Builder::aiGraphcoreOpset1, nb::keep_alive<0, 1>())
      .def("setOpset", &Builder::setOpset, "opset"_a)
      .def("getOpset", &Builder::getOpset)
      .def("addInputTensor", nb::overload_cast<const TensorInfo&, const std::string&>(&Builder::addInputTensor))
      .def("addUntypedInputTensor", &Builder::addUntypedInputTensor, "debugContext"_a = "")
      .def(
          "addInitializedInputTensor",
          [](Builder& self, nb::handle array, const std::string& name) {
            const Tensor tensor = toTensor(array, "initializer", name);
            return self.addInitializedInputTensor({tensor.data(), infoOf(tensor)}, name);
          },
          "initVal"_a, "debugContext"_a = "")
      .def("addOutputTensor", &Builder::addOutputTensor, "id"_a)
      .def("createSubgraphBuilder", &Builder::createSubgraphBuilder, nb::rv_policy::reference_internal)
      .def("addInputTensorFromParentGraph", &Builder::addInputTensorFromParentGraph, "id"_a)
      .def("setGraphName", &Builder::setGraphName, "name"_a)
      .def("pushNameScope", &Builder::pushNameScope, "name"_a)
      .def("popNameScope", &Builder::popNameScope)
      .def("getNameScope", &Builder::getNameScope, "name"_a = "")
      .def("virtualGraph", nb::overload_cast<const std::set<TensorId>&, int64_t>(&Builder::virtualGraph))
      .def("pipelineStage", nb::overload_cast<const std::set<TensorId>&, int64_t>(&Builder::pipelineStage))
      .def("setAvailableMemoryProportion", &Builder::setAvailableMemoryProportion, "id"_a, "share"_a)
      .def("setPartialsType", &Builder::setPartialsType, "id"_a, "type"_a)
      .def("getModelProto",
           [](const Builder& self) {
             const std::string bytes = self.getModelProto();
             return nb::bytes(bytes.data(), bytes.size());
           })
      .def(
          "saveModelProto", [](const Builder& self, const Path& path) { self.saveModelProto(path); }, "filename"_a)
      .def(
          "saveInitializersExternally",
          [](Builder& self, const std::vector<TensorId>& ids, const Path& path) {
            self.saveInitializersExternally(ids, path);
          },
          "ids"_a, "filename"_a);
}

}  // namespace willow::python
