// The only user of NumPy's C interface, which is several times quicker than the buffer protocol or DLPack.
#include "arrays.hpp"

#include <nanobind/ndarray.h>
#include <nanobind/stl/string_view.h>
#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#include <numpy/arrayobject.h>

#include <array>
#include <map>
#include <string>

#include "gil.hpp"
#include "willow/error.hpp"

namespace nb = nanobind;

namespace willow::python {
namespace {

static_assert(std::is_same_v<npy_intp, Shape::value_type>);

struct BuiltInType {
  int number;
  DataType type;
};

// `long long` is as wide as `long`, but has its own number. The first entry for a type is the one that arrays get.
constexpr auto kBuiltInTypes = std::to_array<BuiltInType>({
    {NPY_FLOAT32, DataType::FLOAT},
    {NPY_INT64, DataType::INT64},
    {NPY_INT32, DataType::INT32},
    {NPY_FLOAT16, DataType::FLOAT16},
    {NPY_BOOL, DataType::BOOL},
    {NPY_UINT8, DataType::UINT8},
    {NPY_INT8, DataType::INT8},
    {NPY_FLOAT64, DataType::DOUBLE},
    {NPY_INT16, DataType::INT16},
    {NPY_UINT16, DataType::UINT16},
    {NPY_UINT32, DataType::UINT32},
    {NPY_UINT64, DataType::UINT64},
    {NPY_COMPLEX64, DataType::COMPLEX64},
    {NPY_COMPLEX128, DataType::COMPLEX128},
    {NPY_LONGLONG, DataType::INT64},
    {NPY_ULONGLONG, DataType::UINT64},
});

/// Takes over a reference that the C interface returned, where null means that it has raised an exception.
nb::object checked(void* result) {
  if (!result) throw nb::python_error();
  return nb::steal(static_cast<PyObject*>(result));
}

PyArrayObject* arrayOf(nb::handle array) { return reinterpret_cast<PyArrayObject*>(array.ptr()); }

DataType dataTypeOfDescriptor(PyArray_Descr* descriptor) {
  const auto* found = std::ranges::find(kBuiltInTypes, descriptor->type_num, &BuiltInType::number);
  if (found != kBuiltInTypes.end()) return found->type;
  if (std::string_view("OSUT").find(descriptor->kind) != std::string_view::npos) return DataType::STRING;

  // The types of ml_dtypes go by the same names as Willow's. It gives a whole byte to elements that ONNX packs.
  const std::string name = nb::str(nb::handle(reinterpret_cast<PyObject*>(descriptor))).c_str();
  if (PyDataType_ISUSERDEF(descriptor)) {
    const DataType type = parseDataType(name);
    if ((bitsOf(type) + 7) / 8 == PyDataType_ELSIZE(descriptor)) return type;
  }
  throw Error("arrays of " + name + " are not supported");
}

void releaseWithGil(PyObject* object) {
  const HeldGil gil;
  Py_DECREF(object);
}

bool isPacked(DataType type) { return bitsOf(type) > 0 && bitsOf(type) < 8; }

Tensor packed(DataType type, Shape shape, const uint8_t* elements) {
  Tensor tensor(type, std::move(shape));
  auto* bytes = static_cast<uint8_t*>(tensor.data());
  std::fill_n(bytes, tensor.bytes(), 0);
  const int bits = bitsOf(type);
  for (int64_t i = 0, count = tensor.size(); i < count; ++i)
    bytes[i * bits / 8] |= (elements[i] & ((1 << bits) - 1)) << i * bits % 8;
  return tensor;
}

void unpack(const Tensor& tensor, uint8_t* elements) {
  const auto* bytes = static_cast<const uint8_t*>(tensor.data());
  const int bits = bitsOf(tensor.type());
  for (int64_t i = 0, count = tensor.size(); i < count; ++i)
    elements[i] = bytes[i * bits / 8] >> i * bits % 8 & ((1 << bits) - 1);
}

/// Bytes that are not UTF-8 come and go as lone surrogates, as Python's file names do.
constexpr const char* kStrayBytes = "surrogateescape";

Tensor copyStrings(PyArrayObject* array, Shape shape) {
  const nb::object objects = checked(PyArray_Cast(array, NPY_OBJECT));
  std::vector<std::string> strings;
  for (PyObject* item : std::span(static_cast<PyObject**>(PyArray_DATA(arrayOf(objects))), PyArray_SIZE(array))) {
    const nb::object bytes =
        PyUnicode_Check(item) ? checked(PyUnicode_AsEncodedString(item, "utf-8", kStrayBytes)) : nb::borrow(item);
    if (!PyBytes_Check(bytes.ptr()))
      throw Error(std::string("arrays of objects are supported only where all are str or bytes, and one is a ") +
                  Py_TYPE(item)->tp_name);
    strings.emplace_back(PyBytes_AS_STRING(bytes.ptr()), PyBytes_GET_SIZE(bytes.ptr()));
  }
  return Tensor::ofStrings(std::move(shape), std::move(strings));
}

nb::object arrayOfStrings(const Tensor& tensor) {
  nb::object array =
      checked(PyArray_SimpleNew(static_cast<int>(tensor.shape().size()), tensor.shape().data(), NPY_OBJECT));
  auto** item = static_cast<PyObject**>(PyArray_DATA(arrayOf(array)));
  for (const std::string& text : tensor.strings())
    *item++ = checked(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), kStrayBytes)).release().ptr();
  return array;
}

Tensor share(nb::object value) {
  PyArrayObject* array = arrayOf(value);
  const DataType type = dataTypeOfDescriptor(PyArray_DESCR(array));
  Shape shape(PyArray_DIMS(array), PyArray_DIMS(array) + PyArray_NDIM(array));
  if (type == DataType::STRING) return copyStrings(array, std::move(shape));
  if (isPacked(type)) return packed(type, std::move(shape), static_cast<const uint8_t*>(PyArray_DATA(array)));
  return Tensor::borrow(type, std::move(shape), PyArray_DATA(array), {value.release().ptr(), releaseWithGil});
}

DataType dataTypeOfDlpack(nb::dlpack::dtype type) {
  using Code = nb::dlpack::dtype_code;
  const std::map<Code, std::string> kinds{{Code::Int, "int"},
                                          {Code::UInt, "uint"},
                                          {Code::Float, "float"},
                                          {Code::Bfloat, "bfloat"},
                                          {Code::Complex, "complex"}};
  const auto code = static_cast<Code>(type.code);
  if (code == Code::Bool) return DataType::BOOL;
  if (!kinds.contains(code) || type.bits < 8 || type.lanes != 1) throw Error("its element type is not supported");
  return parseDataType(kinds.at(code) + std::to_string(type.bits));
}

/// A NumPy array on the memory of whatever has DLPack. `numpy.from_dlpack` would refuse bfloat16.
template <class... Access>
nb::object viewOf(nb::handle value) {
  if (PyArray_Check(value.ptr()) || !nb::hasattr(value, "__dlpack__")) return nb::borrow(value);
  // PyTorch can negate a view by a flag, which its DLPack leaves out.
  if (nb::hasattr(value, "is_neg") && nb::cast<bool>(value.attr("is_neg")())) {
    if (sizeof...(Access) == 0) throw Error("a negated view cannot be written in place");
    return viewOf<Access...>(value.attr("resolve_neg")());
  }
  using Shared = nb::ndarray<Access...>;
  Shared shared;
  if (!nb::try_cast(value, shared, false)) throw Error("its elements cannot be reached through DLPack");
  if (shared.device_type() != nb::device::cpu::value) throw Error("its elements are not in the host's memory");
  Shape strides(shared.stride_ptr(), shared.stride_ptr() + shared.ndim());
  for (int64_t& stride : strides) stride *= shared.itemsize();
  auto* descriptor = reinterpret_cast<PyArray_Descr*>(toNumpyType(dataTypeOfDlpack(shared.dtype())).release().ptr());
  nb::object array =
      checked(PyArray_NewFromDescr(&PyArray_Type, descriptor, shared.ndim(), shared.shape_ptr(), strides.data(),
                                   const_cast<void*>(static_cast<const void*>(shared.data())),
                                   sizeof...(Access) == 0 ? NPY_ARRAY_WRITEABLE : 0, nullptr));
  if (!shared.data()) return array;
  nb::capsule owner(new Shared(shared), [](void* held) noexcept { delete static_cast<Shared*>(held); });
  if (PyArray_SetBaseObject(arrayOf(array), owner.release().ptr()) < 0) throw nb::python_error();
  return array;
}

/// Reports why `convert` could make no tensor as an Error that says which value was at fault.
template <class Convert>
Tensor naming(std::string_view role, std::string_view name, const Convert& convert) {
  const auto place = [&] { return std::string(role) + " '" + std::string(name) + "': "; };
  try {
    return convert();
  } catch (const Error& error) {
    throw Error(place() + error.what());
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_ValueError) && !error.matches(PyExc_TypeError)) throw;
    throw Error(place() + nb::str(error.value()).c_str());
  }
}

}  // namespace

void importNumpy() {
  if (PyArray_ImportNumPyAPI() < 0) throw nb::python_error();
}

Tensor toTensor(nb::handle value, std::string_view role, std::string_view name) {
  return naming(role, name, [&] {
    if (PyArray_Check(value.ptr()) && PyArray_ISCARRAY_RO(arrayOf(value))) return share(nb::borrow(value));
    return share(checked(PyArray_FROM_OF(viewOf<nb::ro>(value).ptr(), NPY_ARRAY_CARRAY_RO | NPY_ARRAY_NOTSWAPPED)));
  });
}

Tensor toTensorOf(DataType type, nb::handle value, std::string_view role, std::string_view name) {
  return naming(role, name,
                [&] { return share(nb::module_::import_("numpy").attr("array")(value, toNumpyType(type))); });
}

Tensor toWritableTensor(nb::handle given, std::string_view role, std::string_view name) {
  return naming(role, name, [&] {
    const nb::object value = viewOf(given);
    if (!PyArray_Check(value.ptr()) || !PyArray_ISCARRAY(arrayOf(value))) {
      throw Error("it must be a writable NumPy array: C-contiguous, aligned and in native byte order");
    }
    if (dataTypeOfDescriptor(PyArray_DESCR(arrayOf(value))) == DataType::STRING)
      throw Error("strings cannot be written in place");
    Tensor tensor = share(value);
    if (isPacked(tensor.type())) throw Error("elements of less than a byte cannot be written in place");
    return tensor;
  });
}

std::string_view nameOf(nb::handle key, std::string_view role) {
  std::string_view name;
  if (nb::try_cast(key, name)) return name;
  throw Error("the keys must be the names of " + std::string(role) + "s, but one is " + nb::repr(key).c_str());
}

NamedTensors toTensors(const nb::dict& arrays, std::string_view role, decltype(toTensor) convert) {
  NamedTensors tensors;
  tensors.reserve(arrays.size());
  for (const auto [key, value] : arrays) {
    const std::string_view name = nameOf(key, role);
    tensors.set(name, convert(value, role, name));
  }
  return tensors;
}

nb::object toArray(const Tensor& tensor) {
  if (tensor.type() == DataType::STRING) return arrayOfStrings(tensor);
  // NumPy takes over the references to the type and to the owner, also where it fails.
  auto* descriptor = reinterpret_cast<PyArray_Descr*>(toNumpyType(tensor.type()).release().ptr());
  if (isPacked(tensor.type())) {
    nb::object array =
        checked(PyArray_SimpleNewFromDescr(static_cast<int>(tensor.shape().size()), tensor.shape().data(), descriptor));
    unpack(tensor, static_cast<uint8_t*>(PyArray_DATA(arrayOf(array))));
    return array;
  }
  nb::object array = checked(PyArray_NewFromDescr(&PyArray_Type, descriptor, static_cast<int>(tensor.shape().size()),
                                                  tensor.shape().data(), nullptr, tensor.data(),
                                                  tensor.data() ? NPY_ARRAY_CARRAY : 0, nullptr));
  if (!tensor.data()) return array;
  nb::capsule owner(new Tensor(tensor), [](void* held) noexcept { delete static_cast<Tensor*>(held); });
  if (PyArray_SetBaseObject(arrayOf(array), owner.release().ptr()) < 0) throw nb::python_error();
  return array;
}

DataType toDataType(nb::handle dtype) {
  PyArray_Descr* descriptor = nullptr;
  PyArray_DescrConverter(dtype.ptr(), &descriptor);
  const nb::object owner = checked(descriptor);
  return dataTypeOfDescriptor(descriptor);
}

nb::object toNumpyType(DataType type) {
  const auto* found = std::ranges::find(kBuiltInTypes, type, &BuiltInType::type);
  if (found != kBuiltInTypes.end()) return checked(PyArray_DescrFromType(found->number));
  if (type == DataType::STRING) return checked(PyArray_DescrFromType(NPY_OBJECT));
  if (type == DataType::UNDEFINED) throw Error("an undefined element type has no NumPy type");
  const std::string name(toString(type));
  return nb::module_::import_("numpy").attr("dtype")(nb::module_::import_("ml_dtypes").attr(name.c_str()));
}

}  // namespace willow::python
