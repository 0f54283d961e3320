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

nb::list flatList(const Tensor& tensor) { return nb::list(toArray(tensor.reshaped({tensor.size()})).attr("tolist")()); }

/// A dict, or for a matrix of values a list with one for each row.
nb::object toDicts(const Map& map) {
  const nb::list keys = flatList(map.keys), values = flatList(map.values);
  const Shape& shape = map.values.shape();
  if (shape.empty() || shape.size() > 2 || shape.back() != map.keys.size())
    throw Error("a map of " + std::to_string(keys.size()) + " keys cannot hold the values " + map.values.describe());
  // A copy has its keys in place already, so filling it neither inserts nor grows.
  nb::dict blank;
  for (const nb::handle key : keys) blank[key] = nb::none();
  const auto dictOf = [&, columns = shape.back()](int64_t row) {
    nb::object entries = nb::steal(PyDict_Copy(blank.ptr()));
    if (!entries.is_valid()) throw nb::python_error();
    for (int64_t i = 0; i < columns; ++i) {
      if (PyDict_SetItem(entries.ptr(), PyList_GET_ITEM(keys.ptr(), i),
                         PyList_GET_ITEM(values.ptr(), row * columns + i)) < 0)
        throw nb::python_error();
    }
    return entries;
  };
  if (shape.size() == 1) return dictOf(0);
  nb::list rows;
  for (int64_t row = 0; row < shape[0]; ++row) rows.append(dictOf(row));
  return rows;
}

nb::object toObject(const AnyValue& value) {
  if (const auto* tensor = std::get_if<Tensor>(&value)) return toArray(*tensor);
  if (const auto* map = std::get_if<Map>(&value)) return toDicts(*map);
  const auto* items = std::get_if<Sequence>(&value);
  if (!items) return nb::none();
  nb::list list;
  for (const Tensor& item : *items) list.append(toArray(item));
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

NamedTensors Containers::toFeed(const nb::dict& objects) const {
  NamedValues values;
  for (const auto [key, object] : objects) {
    const std::string name(nameOf(key, "input"));
    values[name] = toValue(object, name);
  }
  return toParts(values);
}

nb::dict Containers::toObjects(const NamedTensors& results) const {
  const NamedValues values = fromParts(outputs_, results);
  nb::dict objects;
  for (const TensorSpec& output : outputs_) objects[toText(output.name)] = toObject(values.at(output.name));
  return objects;
}

}  // namespace willow::python
