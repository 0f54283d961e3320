// BMP and PNM, which are not compressed.
#include <algorithm>
#include <charconv>

#include "willow/support/extents.hpp"
#include "willow/support/fail.hpp"
#include "willow/support/pictures/codecs.hpp"

namespace willow::pictures {
namespace {

/// The `bits` bits of sample `index` in a row whose bytes are filled from their high end.
int packedSample(File row, int64_t index, int bits) {
  return row[index * bits / 8] >> (8 - bits - index * bits % 8) & ((1 << bits) - 1);
}

/// Takes a decimal number of at most that many digits off the front, after any space and comments. −1 if none is there.
int64_t takeNumber(std::string_view& text, size_t mostDigits = std::string_view::npos) {
  while (true) {
    text.remove_prefix(std::min(text.find_first_not_of(" \t\n\v\f\r"), text.size()));
    if (!text.starts_with('#')) break;
    text.remove_prefix(std::min(text.find_first_of("\r\n"), text.size()));
  }
  int32_t number = -1;
  text.remove_prefix(std::from_chars(text.data(), text.data() + std::min(text.size(), mostDigits), number).ptr -
                     text.data());
  return number;
}

}  // namespace

Tensor decodeBmp(File file) {
  // Offsets in the file, whose second header is BITMAPINFOHEADER or a later one.
  enum : uint8_t { kStart = 10, kInfo = 14, kWidth = 18, kHeight = 22, kBits = 28, kCompression = 30, kHeaders = 54 };
  if (file.size() < kHeaders) damaged("BMP", "it is cut short");
  const auto field = [&](size_t at) -> int64_t {
    return file[at] | file[at + 1] << 8 | file[at + 2] << 16 | file[at + 3] << 24;
  };
  const int64_t start = field(kStart), palette = kInfo + field(kInfo), width = field(kWidth);
  const int64_t height = std::abs(field(kHeight));
  const int bits = file[kBits];
  if (palette < kHeaders || field(kCompression) != 0 ||
      (bits != 1 && bits != 4 && bits != 8 && bits != 24 && bits != 32))
    fail("BMP pictures are supported only uncompressed, with 1, 4, 8, 24 or 32 bits to a pixel");
  const int64_t stride = roundUp(width * bits, 32) / 8;
  if (width < 1 || height < 1 || start < palette || (std::ssize(file) - start) / stride < height)
    damaged("BMP", "it does not hold the rows that it declares");

  Tensor picture = blank(height, width);
  for (int64_t y = 0; y < height; ++y) {
    const int64_t row = start + (field(kHeight) < 0 ? y : height - 1 - y) * stride;
    for (int64_t x = 0; x < width; ++x) {
      const int64_t blue =
          bits > 8 ? row + x * bits / 8 : palette + int64_t{4} * packedSample(file.subspan(row), x, bits);
      if (bits <= 8 && blue + 4 > start) damaged("BMP", "a pixel is not in its palette");
      std::reverse_copy(&file[blue], &file[blue] + 3, pixelsOf(picture) + 3 * (y * width + x));
    }
  }
  return picture;
}

/// P1 to P3 are bits, greys and colours in decimal, and P4 to P6 the same in binary.
Tensor decodePnm(File file) {
  const bool isBinary = file[1] >= '4', isBits = (file[1] - '1') % 3 == 0;
  const int64_t channels = (file[1] - '1') % 3 == 2 ? 3 : 1;
  std::string_view text = textOf(file).substr(2);
  const int64_t width = takeNumber(text), height = takeNumber(text), brightest = isBits ? 1 : takeNumber(text);
  if (width < 1 || height < 1 || brightest < 1 || brightest > UINT16_MAX || text.empty())
    damaged("PNM", "its header is malformed");
  const int bits = isBits ? 1 : brightest > UINT8_MAX ? 16 : 8;
  const int64_t stride = ceilDiv(width * channels * bits, int64_t{8});
  const File rows = file.last(text.size() - 1);
  if (std::ssize(rows) / (isBinary ? stride : width * channels) < height) damaged("PNM", "it is cut short");

  Tensor picture = blank(height, width);
  uint8_t* next = pixelsOf(picture);
  for (int64_t y = 0; y < height; ++y) {
    const File row = isBinary ? rows.subspan(y * stride) : File();
    for (int64_t i = 0; i < width * channels; ++i) {
      const int64_t sample = !isBinary    ? takeNumber(text, isBits ? 1 : std::string_view::npos)
                             : bits == 16 ? row[2 * i] << 8 | row[2 * i + 1]
                                          : packedSample(row, i, bits);
      if (sample < 0 || sample > brightest) damaged("PNM", "a sample is missing or too large");
      // A set bit is black.
      next = std::fill_n(next, 3 / channels, ((isBits ? 1 - sample : sample) * 255 + brightest / 2) / brightest);
    }
  }
  return picture;
}

}  // namespace willow::pictures
