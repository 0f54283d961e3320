// Protobuf's wire format, read in place. The generated classes would copy every weight.
#pragma once

#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

namespace willow::importer {

/// One occurrence of a field in a message. Its readers throw if it has another wire type than they expect.
class Field {
 public:
  enum class Wire : uint8_t { Varint = 0, Fixed64 = 1, Delimited = 2, Fixed32 = 5 };

  Field(int number, Wire wire, std::string_view payload) : number_(number), wire_(wire), payload_(payload) {}

  int number() const { return number_; }
  int64_t integer() const;
  /// A string or a message.
  std::string_view bytes() const;
  /// The elements of a repeated field, packed or not.
  void appendIntegers(std::vector<int64_t>& values) const;
  void appendFloats(std::vector<double>& values) const;
  std::string_view fixedWidthBytes() const;

 private:
  int number_;
  Wire wire_;
  std::string_view payload_;
};

/// Throws unless the bytes are a sequence of whole fields.
std::vector<Field> fieldsOf(std::string_view message);

/// A StringStringEntryProto.
std::pair<std::string_view, std::string_view> keyAndValue(std::string_view message);
/// Throws unless the text is a decimal integer. `what` names it.
int64_t parseInteger(std::string_view text, std::string_view what);

}  // namespace willow::importer
