#include "willow/datatype.hpp"

#include <array>
#include <ostream>

#include "willow/support/fail.hpp"

namespace willow {
namespace {

enum class Family { Other, Float, Signed, Unsigned };

struct Facts {
  std::string_view name;
  std::string_view onnxName;
  int bits;
  Family family;
};

// In the order of DataType.
constexpr auto kFacts = std::to_array<Facts>({
    {"undefined", "UNDEFINED", 0, Family::Other},
    {"float32", "FLOAT", 32, Family::Float},
    {"uint8", "UINT8", 8, Family::Unsigned},
    {"int8", "INT8", 8, Family::Signed},
    {"uint16", "UINT16", 16, Family::Unsigned},
    {"int16", "INT16", 16, Family::Signed},
    {"int32", "INT32", 32, Family::Signed},
    {"int64", "INT64", 64, Family::Signed},
    {"string", "STRING", 64, Family::Other},
    {"bool", "BOOL", 8, Family::Other},
    {"float16", "FLOAT16", 16, Family::Float},
    {"float64", "DOUBLE", 64, Family::Float},
    {"uint32", "UINT32", 32, Family::Unsigned},
    {"uint64", "UINT64", 64, Family::Unsigned},
    {"complex64", "COMPLEX64", 64, Family::Other},
    {"complex128", "COMPLEX128", 128, Family::Other},
    {"bfloat16", "BFLOAT16", 16, Family::Float},
    {"float8_e4m3fn", "FLOAT8E4M3FN", 8, Family::Float},
    {"float8_e4m3fnuz", "FLOAT8E4M3FNUZ", 8, Family::Float},
    {"float8_e5m2", "FLOAT8E5M2", 8, Family::Float},
    {"float8_e5m2fnuz", "FLOAT8E5M2FNUZ", 8, Family::Float},
    {"uint4", "UINT4", 4, Family::Unsigned},
    {"int4", "INT4", 4, Family::Signed},
    {"float4_e2m1fn", "FLOAT4E2M1", 4, Family::Float},
    {"float8_e8m0fnu", "FLOAT8E8M0", 8, Family::Float},
    {"uint2", "UINT2", 2, Family::Unsigned},
    {"int2", "INT2", 2, Family::Signed},
});
static_assert(kFacts.size() == static_cast<size_t>(DataType::INT2) + 1);

const Facts& factsOf(DataType type) { return kFacts.at(static_cast<size_t>(type)); }

}  // namespace

std::string_view toString(DataType type) { return factsOf(type).name; }
std::string_view onnxName(DataType type) { return factsOf(type).onnxName; }
std::ostream& operator<<(std::ostream& stream, DataType type) { return stream << toString(type); }

DataType parseDataType(std::string_view name) {
  for (size_t i = 1; i < kFacts.size(); ++i) {
    if (kFacts[i].name == name || kFacts[i].onnxName == name) return static_cast<DataType>(i);
  }
  fail("'{}' is not an element type", name);
}

DataType dataTypeFromOnnx(int64_t number) {
  if (number <= 0 || number >= std::ssize(kFacts)) fail("{} is not one of ONNX's element types", number);
  return static_cast<DataType>(number);
}

int bitsOf(DataType type) { return factsOf(type).bits; }
bool isFloat(DataType type) { return factsOf(type).family == Family::Float; }
bool isSignedInteger(DataType type) { return factsOf(type).family == Family::Signed; }
bool isInteger(DataType type) { return isSignedInteger(type) || factsOf(type).family == Family::Unsigned; }

}  // namespace willow
