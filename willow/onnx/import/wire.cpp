#include "willow/onnx/import/wire.hpp"

#include <google/protobuf/io/coded_stream.h>

#include <charconv>
#include <cstring>
#include <limits>

#include "willow/support/fail.hpp"

namespace willow::importer {
namespace {

using google::protobuf::io::CodedInputStream;

void require(bool wellFormed) {
  if (!wellFormed) fail("this is not in ONNX's format, or is cut short or damaged");
}

CodedInputStream streamOver(std::string_view bytes) {
  if (bytes.size() > std::numeric_limits<int>::max()) fail("ONNX's format holds at most 2 GB, without external data");
  return CodedInputStream(reinterpret_cast<const uint8_t*>(bytes.data()), static_cast<int>(bytes.size()));
}

uint64_t readVarint(CodedInputStream& stream) {
  uint64_t value = 0;
  require(stream.ReadVarint64(&value));
  return value;
}

}  // namespace

int64_t Field::integer() const {
  require(wire_ == Wire::Varint);
  CodedInputStream stream = streamOver(payload_);
  return static_cast<int64_t>(readVarint(stream));
}

std::string_view Field::bytes() const {
  require(wire_ == Wire::Delimited);
  return payload_;
}

void Field::appendIntegers(std::vector<int64_t>& values) const {
  require(wire_ == Wire::Varint || wire_ == Wire::Delimited);
  CodedInputStream stream = streamOver(payload_);
  while (stream.CurrentPosition() < payload_.size()) values.push_back(static_cast<int64_t>(readVarint(stream)));
}

void Field::appendFloats(std::vector<double>& values) const {
  require(fixedWidthBytes().size() % sizeof(float) == 0);
  for (size_t at = 0; at < payload_.size(); at += sizeof(float)) {
    float value = 0;
    std::memcpy(&value, payload_.data() + at, sizeof(float));
    values.push_back(value);
  }
}

std::string_view Field::fixedWidthBytes() const {
  require(wire_ != Wire::Varint);
  return payload_;
}

std::vector<Field> fieldsOf(std::string_view message) {
  std::vector<Field> fields;
  CodedInputStream stream = streamOver(message);
  while (stream.CurrentPosition() < message.size()) {
    const uint32_t tag = stream.ReadTag();
    const auto number = static_cast<int>(tag >> 3);
    const auto wire = static_cast<Field::Wire>(tag & 7);
    require(number > 0);
    const uint64_t length = wire == Field::Wire::Delimited ? readVarint(stream) : 0;
    const int start = stream.CurrentPosition();
    switch (wire) {
      case Field::Wire::Varint: readVarint(stream); break;
      case Field::Wire::Fixed32: require(stream.Skip(sizeof(uint32_t))); break;
      case Field::Wire::Fixed64: require(stream.Skip(sizeof(uint64_t))); break;
      case Field::Wire::Delimited: require(length <= message.size() && stream.Skip(static_cast<int>(length))); break;
      default: require(false);
    }
    fields.emplace_back(number, wire, message.substr(start, stream.CurrentPosition() - start));
  }
  return fields;
}

std::pair<std::string_view, std::string_view> keyAndValue(std::string_view message) {
  enum : uint8_t { kKey = 1, kValue = 2 };
  std::pair<std::string_view, std::string_view> entry;
  for (const Field& field : fieldsOf(message)) {
    if (field.number() == kKey) entry.first = field.bytes();
    if (field.number() == kValue) entry.second = field.bytes();
  }
  return entry;
}

int64_t parseInteger(std::string_view text, std::string_view what) {
  int64_t value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc() || end != text.end()) fail("{} must be an integer, but is '{}'", what, text);
  return value;
}

}  // namespace willow::importer
