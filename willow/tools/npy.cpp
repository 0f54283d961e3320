// Reads and writes .npy files.
#include "willow/tools/npy.hpp"

#include <fmt/format.h>

#include <array>
#include <bit>
#include <charconv>
#include <optional>

#include "willow/reference/unicode.hpp"
#include "willow/support/extents.hpp"
#include "willow/support/fail.hpp"
#include "willow/support/string_table.hpp"

namespace willow {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view kMagic = "\x93NUMPY";
/// The elements start at a multiple of this.
constexpr int64_t kHeaderAlignment = 64;

struct TypeCode {
  /// A letter for the kind, and the size in bytes.
  std::string_view code;
  DataType type;
};

constexpr auto kTypeCodes = std::to_array<TypeCode>({
    {"b1", DataType::BOOL},
    {"i1", DataType::INT8},
    {"i2", DataType::INT16},
    {"i4", DataType::INT32},
    {"i8", DataType::INT64},
    {"u1", DataType::UINT8},
    {"u2", DataType::UINT16},
    {"u4", DataType::UINT32},
    {"u8", DataType::UINT64},
    {"f2", DataType::FLOAT16},
    {"f4", DataType::FLOAT},
    {"f8", DataType::DOUBLE},
    {"c8", DataType::COMPLEX64},
    {"c16", DataType::COMPLEX128},
});

struct Header {
  DataType type;
  bool bigEndian;
  bool columnMajor;
  Shape shape;
  /// For strings, which are padded with zeros: how many characters each takes, and the bytes of one.
  int64_t characters = 0;
  int characterBytes = 0;
};

/// Reads a literal such as `{'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }`.
class HeaderParser {
 public:
  explicit HeaderParser(std::string_view text) : rest_(text) {}

  Header parse() {
    std::optional<std::string_view> description;
    std::optional<bool> columnMajor;
    std::optional<Shape> shape;
    expect("{");
    itemsUntil("}", [&] {
      const std::string_view key = quoted();
      expect(":");
      if (key == "descr") {
        if (accept("[")) fail("arrays of records are not supported");
        description = quoted();
      } else if (key == "fortran_order") {
        columnMajor = boolean();
      } else if (key == "shape") {
        shape = sizes();
      } else {
        fail("the header has the unknown key '{}'", key);
      }
    });
    if (!description || !columnMajor || !shape) fail("the header lacks 'descr', 'fortran_order' or 'shape'");
    Header header{DataType::UNDEFINED, description->starts_with('>'), *columnMajor, std::move(*shape)};
    readType(*description, header);
    return header;
  }

 private:
  static void readType(std::string_view description, Header& header) {
    const std::string_view code = description.substr(description.find_first_of("<>|=") == 0 ? 1 : 0);
    if (code.starts_with('U') || code.starts_with('S')) {
      header.type = DataType::STRING;
      header.characterBytes = code.starts_with('U') ? 4 : 1;
      std::from_chars(code.data() + 1, code.data() + code.size(), header.characters);
      if (header.characters > 0) return;
    }
    const auto* found = std::ranges::find(kTypeCodes, code, &TypeCode::code);
    if (found == kTypeCodes.end()) fail("NumPy's element type '{}' is not supported", description);
    header.type = found->type;
  }

  void skipSpace() { rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size())); }

  bool accept(std::string_view token) {
    skipSpace();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) fail("the header is damaged: expected '{}'", token);
  }

  /// Reads items with commas between them, and perhaps one after the last.
  template <class ReadItem>
  void itemsUntil(std::string_view closer, const ReadItem& readItem) {
    while (!accept(closer)) {
      readItem();
      if (!accept(",")) return expect(closer);
    }
  }

  std::string_view quoted() {
    const std::string_view quote = accept("\"") ? "\"" : "'";
    if (quote == "'") expect(quote);
    const std::string_view text = rest_.substr(0, rest_.find(quote));
    rest_.remove_prefix(text.size());
    expect(quote);
    return text;
  }

  bool boolean() {
    if (accept("True")) return true;
    expect("False");
    return false;
  }

  Shape sizes() {
    Shape shape;
    expect("(");
    itemsUntil(")", [&] {
      skipSpace();
      const auto [end, status] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), shape.emplace_back());
      if (status != std::errc()) fail("the header is damaged: expected a size");
      rest_.remove_prefix(end - rest_.data());
      accept("L");  // Python 2 wrote that after a long integer.
    });
    return shape;
  }

  std::string_view rest_;
};

/// Removes `count` bytes from the front of `bytes`, and returns them.
std::string_view take(std::string_view& bytes, size_t count) {
  if (bytes.size() < count) fail("the file is cut short: {} more bytes should follow", count - bytes.size());
  const std::string_view taken = bytes.substr(0, count);
  bytes.remove_prefix(count);
  return taken;
}

Header takeHeader(std::string_view& bytes) {
  if (!bytes.starts_with(kMagic)) fail("this is not a .npy file");
  take(bytes, kMagic.size());
  const int version = static_cast<uint8_t>(take(bytes, 2)[0]);
  if (version < 1 || version > 3) fail("version {} of the .npy format is not supported", version);
  uint32_t length = 0;
  std::ranges::copy(take(bytes, version == 1 ? 2 : 4), reinterpret_cast<char*>(&length));
  return HeaderParser(take(bytes, length)).parse();
}

/// Copies elements whose first axis varies fastest.
void copyFromColumnMajor(const char* source, const Tensor& tensor) {
  const Shape& shape = tensor.shape();
  const Extents strides = rowMajorStrides(shape);
  const int width = bitsOf(tensor.type()) / 8;
  for (int64_t i = 0, count = tensor.size(); i < count; ++i) {
    int64_t target = 0;
    int64_t rest = i;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      target += rest % shape[axis] * strides[axis];
      rest /= shape[axis];
    }
    std::copy_n(source + i * width, width, static_cast<char*>(tensor.data()) + target * width);
  }
}

void swapBytes(const Tensor& tensor) {
  const bool isComplex = tensor.type() == DataType::COMPLEX64 || tensor.type() == DataType::COMPLEX128;
  const int width = bitsOf(tensor.type()) / (isComplex ? 16 : 8);
  char* bytes = static_cast<char*>(tensor.data());
  for (int64_t i = 0, end = tensor.bytes(); i < end; i += width) std::reverse(bytes + i, bytes + i + width);
}

std::string takeString(std::string_view& bytes, const Header& header) {
  std::string text;
  for (int64_t i = 0; i < header.characters; ++i) {
    std::string unit(take(bytes, header.characterBytes));
    if (header.bigEndian) std::ranges::reverse(unit);
    int32_t code = 0;
    std::ranges::copy(unit, reinterpret_cast<char*>(&code));
    text += header.characterBytes == 1 ? unit : reference::encodeCharacter(code);
  }
  return text.erase(text.find_last_not_of('\0') + 1);
}

Tensor takeStrings(std::string_view bytes, const Header& header) {
  StringTable strings;
  std::vector<StringHandle> handles;
  for (int64_t left = elementCount(header.shape); left > 0; --left)
    handles.push_back(strings.add(takeString(bytes, header)));
  const Tensor tensor = Tensor::of(header.shape, handles);
  if (header.columnMajor) copyFromColumnMajor(reinterpret_cast<const char*>(handles.data()), tensor);
  return strings.spelledOut(tensor);
}

}  // namespace

Tensor parseNpy(std::string_view bytes) {
  const Header header = takeHeader(bytes);
  if (header.type == DataType::STRING) return takeStrings(bytes, header);
  // This comes before the allocation, whose size a damaged header could make huge.
  const std::string_view elements = take(bytes, byteCount(header.type, header.shape));
  Tensor tensor(header.type, header.shape);
  if (header.columnMajor) {
    copyFromColumnMajor(elements.data(), tensor);
  } else {
    std::ranges::copy(elements, static_cast<char*>(tensor.data()));
  }
  if (header.bigEndian) swapBytes(tensor);
  if (header.type == DataType::BOOL) {
    // NumPy takes any byte but 0 for true. Kernels take only 1.
    for (uint8_t& byte : std::span(static_cast<uint8_t*>(tensor.data()), tensor.size())) byte = byte != 0;
  }
  return tensor;
}

std::string npyHeader(const Tensor& tensor) {
  const auto* found = std::ranges::find(kTypeCodes, tensor.type(), &TypeCode::type);
  if (found == kTypeCodes.end()) fail("a .npy file cannot hold elements of {}, but a .pb file can", tensor.type());
  std::string text = fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
                                 bitsOf(tensor.type()) == 8 ? '|' : '<', found->code, fmt::join(tensor.shape(), ", "),
                                 tensor.shape().size() == 1 ? "," : "");

  // Version 1.0: the magic string, two bytes of version and two of length, and the text, which ends its line.
  const int64_t start = std::ssize(kMagic) + 4;
  const int64_t length = roundUp(start + std::ssize(text) + 1, kHeaderAlignment) - start;
  if (length > UINT16_MAX) fail("a .npy file cannot hold a tensor with {} axes", tensor.shape().size());
  text.resize(length - 1, ' ');
  const std::string fields = {1, 0, static_cast<char>(length & 0xff), static_cast<char>(length >> 8)};
  return std::string(kMagic) + fields + text + '\n';
}

}  // namespace willow
