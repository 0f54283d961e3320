#include "containers.hpp"

#include "arrays.hpp"
#include "module.hpp"

namespace nb = nanobind;

namespace willow::python {
namespace {

[[noreturn]] void failForm(const TensorSpec& input, const std::string& wanted, nb::handle object) {
  throw Error("the input '" + input.name + "' must be a " + wanted + ", but is a " + Py_TYPE(object.ptr())->tp_name);
}

Sequence toSequence(const TensorSpec& input, nb::handle object) {
  if (!nb::isinstance<nb::list>(object) && !nb::isinstance<nb::tuple>(object)) failForm(input, "list", object);
  Sequence items;
  for (const nb::handle item : object) items.push_back(toTensor(item, "input", input.name));
  return items;
}

/// Python's numbers have no width, so the values are converted. Keys are not, which could make two of them one.
Map toMap(const TensorSpec& input, nb::handle object) {
  if (!nb::isinstance<nb::dict>(object)) failForm(input, "dict", object);
  const auto entries = nb::borrow<nb::dict>(object);
  const bool convertsKeys = entries.empty() || input.keyType == DataType::STRING;
  return {convertsKeys ? toTensorOf(input.keyType, entries.keys(), "input", input.name)
                       : toTensor(entries.keys(), "input", input.name),
          toTensorOf(input.type, entries.values(), "input", input.name)};
}

nb::object toList(const Tensor& tensor) { return toArray(tensor).attr("tolist")(); }

nb::dict zipped(const nb::object& keys, nb::handle values) {
  nb::dict entries;
  size_t position = 0;
  for (const nb::handle value : values) entries[keys[position++]] = value;
  return entries;
}

nb::object toObject(const AnyValue& value) {
  if (const auto* tensor = std::get_if<Tensor>(&value)) return toArray(*tensor);
  nb::list list;
  if (const auto* items = std::get_if<Sequence>(&value)) {
    for (const Tensor& item : *items) list.append(toArray(item));
    return list;
  }
  const auto* map = std::get_if<Map>(&value);
  if (!map) return nb::none();
  const nb::object keys = toList(map->keys), values = toList(map->values);
  if (map->values.shape().size() == 1) return zipped(keys, values);
  for (const nb::handle row : values) list.append(zipped(keys, row));
  return list;
}

}  // namespace

bool Containers::areNeeded() const {
  const auto mayBeOne = [](const TensorSpec& spec) {
    return spec.form != Form::Tensor || spec.isOptional || !spec.keys.empty() || spec.type == DataType::UNDEFINED;
  };
  return std::ranges::any_of(inputs_, mayBeOne) || std::ranges::any_of(outputs_, mayBeOne);
}

AnyValue Containers::toValue(nb::handle object, std::string_view name) const {
  const auto input = std::ranges::find(inputs_, name, &TensorSpec::name);
  if (input == inputs_.end()) return toTensor(object, "input", name);
  if (input->isOptional && object.is_none()) return {};
  if (input->form == Form::Sequence) return toSequence(*input, object);
  if (input->form == Form::Map) return toMap(*input, object);
  return toTensor(object, "input", name);
}

nb::dict Containers::toObjects(const NamedTensors& results) const {
  const NamedValues values = fromParts(outputs_, results);
  nb::dict objects;
  for (const TensorSpec& output : outputs_) objects[toText(output.name)] = toObject(values.at(output.name));
  return objects;
}

}  // namespace willow::python
