// Element types of tensors.
#pragma once

#include <cstdint>
#include <iosfwd>
#include <string_view>

#include "willow/half.hpp"

namespace willow {

/// An element type. Names and numbers are those of ONNX's `TensorProto.DataType`.
enum class DataType : uint8_t {
  UNDEFINED,
  FLOAT,
  UINT8,
  INT8,
  UINT16,
  INT16,
  INT32,
  INT64,
  STRING,
  BOOL,
  FLOAT16,
  DOUBLE,
  UINT32,
  UINT64,
  COMPLEX64,
  COMPLEX128,
  BFLOAT16,
  FLOAT8E4M3FN,
  FLOAT8E4M3FNUZ,
  FLOAT8E5M2,
  FLOAT8E5M2FNUZ,
  UINT4,
  INT4,
  FLOAT4E2M1,
  FLOAT8E8M0,
  UINT2,
  INT2,
};

/// The name in messages and reports, which is NumPy's where NumPy has the type: "float32".
std::string_view toString(DataType type);
/// ONNX's name: "FLOAT".
std::string_view onnxName(DataType type);
/// Accepts either of the two names. Throws on any other.
DataType parseDataType(std::string_view name);
/// The type with that number in ONNX. Throws on a number that names none.
DataType dataTypeFromOnnx(int64_t number);
std::ostream& operator<<(std::ostream& stream, DataType type);

/// The width of one element. That of a string is its handle's.
int bitsOf(DataType type);
bool isFloat(DataType type);
/// True for signed and unsigned integers, and false for bool.
bool isInteger(DataType type);
bool isSignedInteger(DataType type);

/// The element type that the C++ type T stands for.
template <class T>
inline constexpr DataType dataTypeOf = DataType::UNDEFINED;
// clang-format off
template <> inline constexpr DataType dataTypeOf<float> = DataType::FLOAT;
template <> inline constexpr DataType dataTypeOf<double> = DataType::DOUBLE;
template <> inline constexpr DataType dataTypeOf<float16_t> = DataType::FLOAT16;
template <> inline constexpr DataType dataTypeOf<bfloat16_t> = DataType::BFLOAT16;
template <> inline constexpr DataType dataTypeOf<bool> = DataType::BOOL;
template <> inline constexpr DataType dataTypeOf<int8_t> = DataType::INT8;
template <> inline constexpr DataType dataTypeOf<int16_t> = DataType::INT16;
template <> inline constexpr DataType dataTypeOf<int32_t> = DataType::INT32;
template <> inline constexpr DataType dataTypeOf<int64_t> = DataType::INT64;
template <> inline constexpr DataType dataTypeOf<uint8_t> = DataType::UINT8;
template <> inline constexpr DataType dataTypeOf<uint16_t> = DataType::UINT16;
template <> inline constexpr DataType dataTypeOf<uint32_t> = DataType::UINT32;
template <> inline constexpr DataType dataTypeOf<uint64_t> = DataType::UINT64;
// clang-format on

}  // namespace willow
