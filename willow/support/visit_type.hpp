// From an element type at run time to its C++ type.
#pragma once

#include <type_traits>

#include "willow/support/fail.hpp"

namespace willow {

/// Whether Willow does arithmetic with the type.
inline bool isComputable(DataType type) {
  return type == DataType::BFLOAT16 ||
         (type > DataType::UNDEFINED && type <= DataType::UINT64 && type != DataType::STRING);
}

/// Returns `visitor(T{})` for the C++ type T of `type`, which is computable or a string's handle.
template <class Visitor>
decltype(auto) visitType(DataType type, const Visitor& visitor) {
  switch (type) {
    case DataType::FLOAT: return visitor(float{});
    case DataType::DOUBLE: return visitor(double{});
    case DataType::FLOAT16: return visitor(float16_t{});
    case DataType::BFLOAT16: return visitor(bfloat16_t{});
    case DataType::BOOL: return visitor(bool{});
    case DataType::INT8: return visitor(int8_t{});
    case DataType::INT16: return visitor(int16_t{});
    case DataType::INT32: return visitor(int32_t{});
    case DataType::STRING:
    case DataType::INT64: return visitor(int64_t{});
    case DataType::UINT8: return visitor(uint8_t{});
    case DataType::UINT16: return visitor(uint16_t{});
    case DataType::UINT32: return visitor(uint32_t{});
    case DataType::UINT64: return visitor(uint64_t{});
    default: fail("the element type {} is not supported", type);
  }
}

/// The element at a row-major position, converted as a C++ cast would.
template <class Result>
Result elementAs(DataType type, const void* data, int64_t index) {
  return visitType(type, [&]<class T>(T) { return static_cast<Result>(static_cast<const T*>(data)[index]); });
}

}  // namespace willow
