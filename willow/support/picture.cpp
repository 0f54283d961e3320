#include "willow/support/picture.hpp"

#include <png.h>
#include <turbojpeg.h>
#include <webp/decode.h>

#include <algorithm>
#include <charconv>
#include <memory>
#include <string_view>

#include "willow/support/extents.hpp"
#include "willow/support/fail.hpp"

namespace willow {
namespace {

using namespace std::string_view_literals;
using File = std::span<const uint8_t>;

/// Beyond any camera's. A small file can claim far more than memory holds.
constexpr int64_t kMostPixels = int64_t{1} << 28;

std::string_view textOf(File file) { return {reinterpret_cast<const char*>(file.data()), file.size()}; }

Picture blank(int64_t height, int64_t width) {
  if (height > 0 && width > kMostPixels / height)
    fail("a picture of {} by {} has more than {} pixels", width, height, kMostPixels);
  return {height, width, std::vector<uint8_t>(height * width * 3)};
}

std::optional<Picture> decodeJpeg(File file) {
  const std::unique_ptr<void, int (*)(tjhandle)> decoder(tjInitDecompress(), tjDestroy);
  if (!decoder) throw std::bad_alloc();
  int width = 0, height = 0, sampling = 0, colours = 0;
  if (tjDecompressHeader3(decoder.get(), file.data(), file.size(), &width, &height, &sampling, &colours) != 0)
    return std::nullopt;
  if (colours == TJCS_CMYK || colours == TJCS_YCCK) fail("JPEG pictures in CMYK are not supported");
  Picture picture = blank(height, width);
  const int status = tjDecompress2(decoder.get(), file.data(), file.size(), picture.pixels.data(), width, 0, height,
                                   TJPF_RGB, TJFLAG_ACCURATEDCT | TJFLAG_LIMITSCANS);
  return status == 0 ? std::optional(std::move(picture)) : std::nullopt;
}

std::optional<Picture> decodePng(File file) {
  png_image image{.version = PNG_IMAGE_VERSION};
  const std::unique_ptr<png_image, void (*)(png_imagep)> owner(&image, png_image_free);
  if (png_image_begin_read_from_memory(&image, file.data(), file.size()) == 0) return std::nullopt;
  Picture picture = blank(image.height, image.width);
  // Asked for RGB, the library would blend with a background.
  image.format = PNG_FORMAT_RGBA;
  image.flags |= PNG_IMAGE_FLAG_16BIT_sRGB;
  std::vector<uint8_t> withAlpha(picture.height * picture.width * 4);
  if (png_image_finish_read(&image, nullptr, withAlpha.data(), 0, nullptr) == 0) return std::nullopt;
  for (size_t i = 0; i < withAlpha.size() / 4; ++i) std::copy_n(&withAlpha[4 * i], 3, &picture.pixels[3 * i]);
  return picture;
}

std::optional<Picture> decodeWebp(File file) {
  WebPBitstreamFeatures features;
  if (WebPGetFeatures(file.data(), file.size(), &features) != VP8_STATUS_OK) return std::nullopt;
  if (features.has_animation != 0) fail("animated WebP pictures are not supported");
  Picture picture = blank(features.height, features.width);
  if (!WebPDecodeRGBInto(file.data(), file.size(), picture.pixels.data(), picture.pixels.size(), 3 * features.width))
    return std::nullopt;
  return picture;
}

/// The `bits` bits of sample `index` in a row whose bytes are filled from their high end.
int packedSample(File row, int64_t index, int bits) {
  return row[index * bits / 8] >> (8 - bits - index * bits % 8) & ((1 << bits) - 1);
}

std::optional<Picture> decodeBmp(File file) {
  // Offsets in the file, whose second header is BITMAPINFOHEADER or a later one.
  enum : uint8_t { kStart = 10, kInfo = 14, kWidth = 18, kHeight = 22, kBits = 28, kCompression = 30, kHeaders = 54 };
  if (file.size() < kHeaders) return std::nullopt;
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
  if (width < 1 || start < palette || (std::ssize(file) - start) / stride < std::max<int64_t>(height, 1))
    return std::nullopt;

  Picture picture = blank(height, width);
  for (int64_t y = 0; y < height; ++y) {
    const int64_t row = start + (field(kHeight) < 0 ? y : height - 1 - y) * stride;
    for (int64_t x = 0; x < width; ++x) {
      const int64_t blue =
          bits > 8 ? row + x * bits / 8 : palette + int64_t{4} * packedSample(file.subspan(row), x, bits);
      if (bits <= 8 && blue + 4 > start) return std::nullopt;
      std::reverse_copy(&file[blue], &file[blue] + 3, &picture.pixels[3 * (y * width + x)]);
    }
  }
  return picture;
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

/// P1 to P3 are bits, greys and colours in decimal, and P4 to P6 the same in binary.
std::optional<Picture> decodePnm(File file) {
  const bool isBinary = file[1] >= '4', isBits = (file[1] - '1') % 3 == 0;
  const int64_t channels = (file[1] - '1') % 3 == 2 ? 3 : 1;
  std::string_view text = textOf(file).substr(2);
  const int64_t width = takeNumber(text), height = takeNumber(text), brightest = isBits ? 1 : takeNumber(text);
  if (width < 1 || height < 1 || brightest < 1 || brightest > UINT16_MAX || text.empty()) return std::nullopt;
  const int bits = isBits ? 1 : brightest > UINT8_MAX ? 16 : 8;
  const int64_t stride = ceilDiv(width * channels * bits, int64_t{8});
  const File rows = file.last(text.size() - 1);
  if (std::ssize(rows) / stride < height) return std::nullopt;

  Picture picture = blank(height, width);
  auto next = picture.pixels.begin();
  for (int64_t y = 0; y < height; ++y) {
    const File row = rows.subspan(y * stride);
    for (int64_t i = 0; i < width * channels; ++i) {
      const int64_t sample = !isBinary    ? takeNumber(text, isBits ? 1 : std::string_view::npos)
                             : bits == 16 ? row[2 * i] << 8 | row[2 * i + 1]
                                          : packedSample(row, i, bits);
      if (sample < 0 || sample > brightest) return std::nullopt;
      // A set bit is black.
      next = std::fill_n(next, 3 / channels, ((isBits ? 1 - sample : sample) * 255 + brightest / 2) / brightest);
    }
  }
  return picture;
}

}  // namespace

std::optional<Picture> decodePicture(std::span<const uint8_t> file) {
  const std::string_view start = textOf(file);
  if (start.starts_with("\xff\xd8")) return decodeJpeg(file);
  if (start.starts_with("\x89PNG")) return decodePng(file);
  if (start.starts_with("RIFF")) return decodeWebp(file);
  if (start.starts_with("BM")) return decodeBmp(file);
  if (start >= "P1" && start < "P7") return decodePnm(file);
  if (start.starts_with("II*\0"sv) || start.starts_with("MM\0*"sv)) fail("TIFF pictures are not supported");
  if (start.starts_with("\0\0\0\x0cjP"sv) || start.starts_with("\xff\x4f"))
    fail("JPEG 2000 pictures are not supported");
  return std::nullopt;
}

}  // namespace willow
