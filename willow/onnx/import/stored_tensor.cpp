#include "willow/onnx/import/stored_tensor.hpp"

#include <bit>

#include "willow/onnx/import/wire.hpp"
#include "willow/support/extents.hpp"
#include "willow/support/fail.hpp"
#include "willow/support/string_table.hpp"

namespace willow::importer {
namespace {

static_assert(std::endian::native == std::endian::little, "ONNX stores elements with their low byte first");

/// Shapes, scalars and short vectors lie below this. They are known by their content, so that equal ones merge.
constexpr int64_t kLiteralBytes = 1024;

/// The fields of TensorProto.
enum : uint8_t {
  kDims = 1,
  kDataType = 2,
  kFloatData = 4,
  kInt32Data = 5,
  kStringData = 6,
  kInt64Data = 7,
  kName = 8,
  kRawData = 9,
  kDoubleData = 10,
  kUint64Data = 11,
  kExternalData = 13,
  kDataLocation = 14,
};

int64_t widthOf(DataType type) { return ceilDiv(bitsOf(type), 8); }

Tensor copyOf(DataType type, const Shape& shape, const SharedBytes& elements) {
  return Tensor::borrow(type, shape, elements.bytes.data()).clone();
}

}  // namespace

StoredTensor StoredTensor::dense(SharedBytes message, const Hash& scope) {
  StoredTensor tensor;
  External external;
  bool isExternal = false;
  for (const Field& field : fieldsOf(message.bytes)) {
    switch (field.number()) {
      case kDims: field.appendIntegers(tensor.shape_); break;
      case kDataType: tensor.type_ = field.integer(); break;
      case kName: tensor.name_ = field.bytes(); break;
      case kRawData: tensor.raw_ = field.bytes(); break;
      case kDataLocation: isExternal = field.integer() != 0; break;
      case kExternalData: {
        const auto [key, value] = keyAndValue(field.bytes());
        if (key == "location") external.location = value;
        if (key == "offset") external.offset = parseInteger(value, "the offset of external data");
        if (key == "length") external.length = parseInteger(value, "the length of external data");
        break;
      }
      default: break;
    }
  }
  if (isExternal) tensor.external_ = external;
  tensor.message_ = std::move(message);
  tensor.scope_ = scope;
  return tensor;
}

StoredTensor StoredTensor::sparse(const SharedBytes& message, const Hash& scope) {
  enum : uint8_t { kValues = 1, kIndices = 2, kDenseDims = 3 };
  StoredTensor tensor;
  tensor.parts_.resize(2);
  for (const Field& field : fieldsOf(message.bytes)) {
    if (field.number() == kValues) tensor.parts_[0] = dense({field.bytes(), message.owner}, scope);
    if (field.number() == kIndices) tensor.parts_[1] = dense({field.bytes(), message.owner}, scope);
    if (field.number() == kDenseDims) field.appendIntegers(tensor.shape_);
  }
  tensor.name_ = tensor.parts_[0].name_;
  tensor.type_ = tensor.parts_[0].type_;
  tensor.scope_ = scope;
  return tensor;
}

std::vector<std::string_view> StoredTensor::locations() const {
  std::vector<std::string_view> locations;
  if (external_) locations.push_back(external_->location);
  for (const StoredTensor& part : parts_) std::ranges::copy(part.locations(), std::back_inserter(locations));
  return locations;
}

TensorSpec StoredTensor::spec() const {
  const bool isDefined = type_ > 0 && type_ <= static_cast<int64_t>(DataType::INT2);
  return {std::string(name_), isDefined ? dataTypeFromOnnx(type_) : DataType::UNDEFINED, shape_};
}

ir::RecipePtr StoredTensor::recipe(const ExternalFiles& files) const {
  const Hash key = scope_.then(name_);
  if (!parts_.empty()) return ir::Recipe::weight(scatter(files), key);
  const DataType type = dataTypeFromOnnx(type_);
  if (type == DataType::STRING) return ir::Recipe::literal(listedStrings());
  const SharedBytes data = elements(files);
  if (data.bytes.size() <= kLiteralBytes) return ir::Recipe::literal(copyOf(type, shape_, data));
  if (reinterpret_cast<uintptr_t>(data.bytes.data()) % widthOf(type) == 0) {
    return ir::Recipe::weight(Tensor::borrow(type, shape_, data.bytes.data(), data.owner), key);
  }
  return ir::Recipe::lazy(type, shape_, key, [type, shape = shape_, data] { return copyOf(type, shape, data); });
}

Tensor StoredTensor::decode(const ExternalFiles& files) const {
  if (!parts_.empty()) return scatter(files);
  const DataType type = dataTypeFromOnnx(type_);
  return type == DataType::STRING ? listedStrings() : copyOf(type, shape_, elements(files));
}

SharedBytes StoredTensor::elements(const ExternalFiles& files) const {
  const DataType type = dataTypeFromOnnx(type_);
  const int64_t needed = byteCount(type, shape_);
  SharedBytes data = external_ ? externalElements(files) : raw_ ? SharedBytes{*raw_, message_.owner} : listedElements();
  // Without a length, the elements need not be the last in their file.
  if (external_ && !external_->length) data = data.slice(0, needed);
  if (data.bytes.size() != needed) {
    fail("{} takes {} bytes, but its data has {}", describe(type, shape_), needed, data.bytes.size());
  }
  if (type != DataType::BOOL || std::ranges::all_of(data.bytes, [](uint8_t byte) { return byte <= 1; })) return data;
  // Any byte but 0 is true, and kernels take only 1.
  std::string truths(data.bytes);
  for (char& byte : truths) byte = static_cast<char>(byte != 0);
  return SharedBytes::of(std::move(truths));
}

SharedBytes StoredTensor::externalElements(const ExternalFiles& files) const {
  const auto& [location, offset, length] = *external_;
  const auto file = files.find(std::string(location));
  if (file == files.end()) fail("its data is in the external file '{}', which is not at hand", location);
  const int64_t size = std::ssize(file->second.bytes);
  if (offset < 0 || offset > size || length.value_or(0) < 0 || length.value_or(0) > size - offset) {
    fail("its data, from byte {} on, does not lie within the {} bytes of '{}'", offset, size, location);
  }
  return file->second.slice(offset, length.value_or(size - offset));
}

/// The typed fields, as raw data. Narrow elements, 16-bit floats among them, are the low bytes of listed integers.
SharedBytes StoredTensor::listedElements() const {
  std::vector<std::string_view> pieces;
  std::vector<int64_t> integers;
  for (const Field& field : fieldsOf(message_.bytes)) {
    const int number = field.number();
    if (number == kFloatData || number == kDoubleData) pieces.push_back(field.fixedWidthBytes());
    if (number == kInt32Data || number == kInt64Data || number == kUint64Data) field.appendIntegers(integers);
  }
  const DataType type = dataTypeFromOnnx(type_);
  const bool listsFloats = bitsOf(type) >= 32 && !isInteger(type);
  if (listsFloats ? !integers.empty() : !pieces.empty()) fail("its data is listed in a field that is not for {}", type);
  if (pieces.size() == 1) return {pieces[0], message_.owner};
  std::string bytes;
  for (const std::string_view piece : pieces) bytes += piece;
  const int64_t width = widthOf(type);
  for (const int64_t& integer : integers) bytes.append(reinterpret_cast<const char*>(&integer), width);
  return SharedBytes::of(std::move(bytes));
}

Tensor StoredTensor::listedStrings() const {
  std::vector<std::string> strings;
  for (const Field& field : fieldsOf(message_.bytes)) {
    if (field.number() == kStringData) strings.emplace_back(field.bytes());
  }
  if (std::ssize(strings) != elementCount(shape_))
    fail("{} is given {} strings", describe(DataType::STRING, shape_), strings.size());
  return Tensor::ofStrings(shape_, std::move(strings));
}

Tensor StoredTensor::scatter(const ExternalFiles& files) const {
  const Tensor values = parts_[0].decode(files);
  const Tensor indices = parts_[1].decode(files);
  // Each value has one row-major position, or one coordinate for each axis.
  const Shape bounds = indices.shape().size() == 1 ? Shape{elementCount(shape_)} : shape_;
  if (bitsOf(values.type()) < 8 || indices.size() != values.size() * std::ssize(bounds)) {
    fail("sparse values of {} do not go with indices of {}", values.describe(), indices.describe());
  }
  Tensor tensor(values.type(), shape_);
  auto* target = static_cast<std::byte*>(tensor.data());
  std::fill_n(target, tensor.bytes(), std::byte{});
  const int64_t width = widthOf(values.type());
  const int64_t* index = indices.values<int64_t>().data();
  for (int64_t i = 0; i < values.size(); ++i) {
    int64_t position = 0;
    for (const int64_t bound : bounds) {
      if (*index < 0 || *index >= bound) fail("the sparse index {} lies outside {}", *index, tensor.describe());
      position = position * bound + *index++;
    }
    std::copy_n(static_cast<const std::byte*>(values.data()) + i * width, width, target + position * width);
  }
  StringTable strings;
  strings.addAll(values);
  return values.type() == DataType::STRING ? strings.spelledOut(tensor) : tensor;
}

}  // namespace willow::importer
