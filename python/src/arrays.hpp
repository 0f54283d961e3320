// Tensors to and from NumPy arrays, sharing the elements wherever the layout allows. Every call needs the GIL.
#pragma once

#include <nanobind/nanobind.h>

#include <string_view>

#include "willow/tensor.hpp"

namespace willow::python {

/// Loads NumPy's C interface. Must come before any other call here.
void importNumpy();

/// Takes whatever `numpy.asarray` does or has DLPack, and keeps its element type. The elements are copied only if they
/// are not already dense, aligned and in this machine's byte order. The tensor keeps the array alive, and may be
/// destroyed on any thread. Errors start with `role` and `name`, as in "input 'x'".
Tensor toTensor(nanobind::handle value, std::string_view role, std::string_view name);

/// The same, with the elements converted to that type.
Tensor toTensorOf(DataType type, nanobind::handle value, std::string_view role, std::string_view name);

/// For an array that is to be written to. Throws where `toTensor` would copy, and on a read-only array.
Tensor toWritableTensor(nanobind::handle value, std::string_view role, std::string_view name);

/// A key of a dict of tensors.
std::string_view nameOf(nanobind::handle key, std::string_view role);
NamedTensors toTensors(const nanobind::dict& arrays, std::string_view role, decltype(toTensor) convert = toTensor);

/// A writable array on the tensor's elements, which it keeps alive. Strings are copied to an array of objects.
nanobind::object toArray(const Tensor& tensor);

/// Takes whatever `numpy.dtype` does. Throws on a type that ONNX lacks.
DataType toDataType(nanobind::handle dtype);

/// The `numpy.dtype`. Types that NumPy lacks, such as bfloat16, are those of the package ml_dtypes.
nanobind::object toNumpyType(DataType type);

}  // namespace willow::python
