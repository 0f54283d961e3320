#include "willow/support/pictures/codecs.hpp"

#include <libexif/exif-data.h>
#include <webp/decode.h>

#include <boost/endian/conversion.hpp>
#include <memory>

#include "willow/support/fail.hpp"

namespace willow::pictures {
namespace {

using namespace std::string_view_literals;

/// Beyond any camera's. A small file can claim far more than memory holds.
constexpr int64_t kMostPixels = int64_t{1} << 28;

}  // namespace

void damaged(std::string_view format, std::string_view cause) {
  throw Damaged(fmt::format("the {} picture is damaged: {}", format, cause));
}

Tensor blank(int64_t height, int64_t width, int64_t channels) {
  if (height > 0 && width > kMostPixels / height)
    fail("a picture of {} by {} has more than {} pixels", width, height, kMostPixels);
  return {DataType::UINT8, {height, width, channels}};
}

int orientationIn(std::string_view content) {
  // The library wants the mark that JPEG has in front, which the other formats may or may not have.
  const std::string bytes = std::string(content.starts_with(kExifMark) ? "" : kExifMark).append(content);
  const std::unique_ptr<ExifData, void (*)(ExifData*)> exif(
      exif_data_new_from_data(reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size()), exif_data_unref);
  const ExifEntry* entry = exif ? exif_content_get_entry(exif->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION) : nullptr;
  if (!entry || entry->size < sizeof(ExifShort)) return 1;
  const ExifByteOrder order = exif_data_get_byte_order(exif.get());
  const ExifLong number = entry->size == sizeof(ExifLong) && entry->format == EXIF_FORMAT_LONG
                              ? exif_get_long(entry->data, order)
                              : exif_get_short(entry->data, order);
  return number >= 1 && number <= 8 ? static_cast<int>(number) : 1;
}

Decoded decodeWebp(File file) {
  WebPBitstreamFeatures features;
  if (WebPGetFeatures(file.data(), file.size(), &features) != VP8_STATUS_OK) damaged("WebP", "its header is malformed");
  if (features.has_animation != 0) fail("animated WebP pictures are not supported");
  Tensor picture = blank(features.height, features.width);
  if (!WebPDecodeRGBInto(file.data(), file.size(), pixelsOf(picture), picture.size(), 3 * features.width))
    damaged("WebP", "its pixels cannot be decoded");
  // After the file's own header come chunks: a name, a length, and the content, padded to an even length.
  for (size_t at = 12, length = 0; at + 8 <= file.size(); at += 8 + length + length % 2) {
    length = boost::endian::load_little_u32(&file[at + 4]);
    if (textOf(file).substr(at).starts_with("EXIF"))
      return {picture, orientationIn(textOf(file).substr(at + 8, length))};
  }
  return {picture};
}

Decoded decode(File file, int threads) {
  const std::string_view start = textOf(file);
  if (start.starts_with("\xff\xd8")) return decodeJpeg(file, threads);
  if (start.starts_with("\x89PNG")) return decodePng(file);
  if (start.starts_with("RIFF")) return decodeWebp(file);
  if (start.starts_with("BM")) return {decodeBmp(file)};
  if (start >= "P1" && start < "P7") return {decodePnm(file)};
  if (start.starts_with("II*\0"sv) || start.starts_with("MM\0*"sv)) fail("TIFF pictures are not supported");
  if (start.starts_with("\0\0\0\x0cjP"sv) || start.starts_with("\xff\x4f"))
    fail("JPEG 2000 pictures are not supported");
  throw Damaged("this is not a picture in JPEG, PNG, WebP, BMP or PNM");
}

}  // namespace willow::pictures
