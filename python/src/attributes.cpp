#include "attributes.hpp"

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <optional>

#include "arrays.hpp"
#include "module.hpp"
#include "willow/error.hpp"

namespace nb = nanobind;

namespace willow::python {
namespace {

struct ToObject {
  nb::object operator()(const Tensor& tensor) const { return toArray(tensor.clone()); }
  nb::object operator()(const OpaqueAttribute& opaque) const {
    return nb::bytes(opaque.message.data(), opaque.message.size());
  }
  nb::object operator()(const auto& value) const { return nb::cast(value); }
};

template <class First, class... Others>
std::optional<AttributeData> firstThatFits(nb::handle value) {
  if (First held; nb::try_cast(value, held, false)) return held;
  if constexpr (sizeof...(Others) > 0) return firstThatFits<Others...>(value);
  return std::nullopt;
}

AttributeData toData(nb::handle value, const std::string& name) {
  const nb::module_ numpy = nb::module_::import_("numpy");
  if (nb::isinstance(value, numpy.attr("ndarray"))) return toTensor(value, "attribute", name).clone();
  if (nb::bytes bytes; nb::try_cast(value, bytes)) return OpaqueAttribute{{bytes.c_str(), bytes.size()}};
  // NumPy gives a list's items one type, and turns its own numbers into Python's.
  const nb::object array = numpy.attr("asarray")(value);
  const bool isBool = nb::cast<std::string>(array.attr("dtype").attr("kind")) == "b";
  const nb::object plain = (isBool ? array.attr("astype")("int64") : array).attr("tolist")();
  const auto data =
      firstThatFits<int64_t, double, std::string, std::vector<int64_t>, std::vector<double>, std::vector<std::string>>(
          plain);
  if (!data) throw Error("the attribute '" + name + "' must be a number, a string, a list of either, or an array");
  return *data;
}

}  // namespace

nb::dict toDict(const AttributeMap& attributes) {
  nb::dict values;
  for (const auto& [name, data] : attributes) values[toText(name)] = std::visit(ToObject(), data);
  return values;
}

AttributeMap toAttributes(const nb::dict& values) {
  AttributeMap attributes;
  for (const auto [key, value] : values) {
    const std::string name = nb::str(key).c_str();
    attributes[name] = toData(value, name);
  }
  return attributes;
}

}  // namespace willow::python
