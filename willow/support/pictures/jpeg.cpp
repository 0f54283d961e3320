// JPEG, by libjpeg-turbo.
#include <turbojpeg.h>

#include <array>
#include <boost/endian/conversion.hpp>
#include <memory>

#include "willow/support/fail.hpp"
#include "willow/support/pictures/codecs.hpp"

namespace willow::pictures {
namespace {

using Codec = std::unique_ptr<void, int (*)(tjhandle)>;

Codec owned(tjhandle codec) {
  if (!codec) throw std::bad_alloc();
  return {codec, tjDestroy};
}

/// Whether the library stopped at a quirk of some cameras and editors, which costs no pixel.
bool isQuirk(const Codec& decoder) {
  const std::string_view message = tjGetErrorStr2(decoder.get());
  return tjGetErrorCode(decoder.get()) == TJERR_WARNING &&
         std::ranges::any_of(std::array{"extraneous bytes", "JFIF revision", "Invalid SOS parameters"},
                             [&](const char* quirk) { return message.find(quirk) != std::string_view::npos; });
}

/// Editors put other segments before the EXIF one, where libexif would stop looking.
int orientationOf(File file) {
  constexpr uint8_t kMarker = 0xff, kExif = 0xe1, kStartOfScan = 0xda;
  for (size_t at = 2; at + 4 <= file.size() && file[at + 1] != kStartOfScan;) {
    if (file[at] != kMarker || file[at + 1] == kMarker) {
      ++at;
      continue;
    }
    const size_t length = boost::endian::load_big_u16(&file[at + 2]);
    const std::string_view content = textOf(file).substr(at + 4, length - 2);
    if (file[at + 1] == kExif && content.starts_with(kExifMark)) return orientationIn(content);
    at += 2 + length;
  }
  return 1;
}

/// Adobe, whose way all follow, stores 255 for no ink.
Tensor fromInks(const Tensor& inks) {
  Tensor picture = blank(inks.shape()[0], inks.shape()[1]);
  const uint8_t* from = pixelsOf(inks);
  for (uint8_t *to = pixelsOf(picture), *end = to + picture.size(); to != end; from += 4)
    to = std::transform(from, from + 3, to, [black = from[3]](uint8_t ink) { return (ink * black + 127) / 255; });
  return picture;
}

}  // namespace

Decoded decodeJpeg(File file, int threads) {
  const Codec decoder = owned(tjInitDecompress());
  int width = 0, height = 0, sampling = 0, colours = 0;
  // Decoding finds what is wrong with a header that gives the sizes.
  tjDecompressHeader3(decoder.get(), file.data(), file.size(), &width, &height, &sampling, &colours);
  if (width < 1 || height < 1) damaged("JPEG", "its header is cut short or malformed");
  const bool hasInks = colours == TJCS_CMYK || colours == TJCS_YCCK;
  const Tensor stored = blank(height, width, hasInks ? 4 : 3);
  const auto decompress = [&](const Codec& by, int flags) {
    return tjDecompress2(by.get(), file.data(), file.size(), pixelsOf(stored), width, 0, height,
                         hasInks ? TJPF_CMYK : TJPF_RGB, TJFLAG_ACCURATEDCT | TJFLAG_LIMITSCANS | flags) == 0;
  };
  const Codec strict = owned(tjInitDecompress());
  if ((hasInks || !decodeScansTogether(file, stored, threads)) && !decompress(strict, TJFLAG_STOPONWARNING)) {
    if (!isQuirk(strict)) damaged("JPEG", tjGetErrorStr2(strict.get()));
    // The library tells only its first warning, so the marker that ends the last scan is looked for here.
    const std::string_view bytes = textOf(file);
    if (bytes.find("\xff\xd9", bytes.rfind("\xff\xda")) == std::string_view::npos) damaged("JPEG", "it is cut short");
    if (!decompress(decoder, 0) && !isQuirk(decoder)) damaged("JPEG", tjGetErrorStr2(decoder.get()));
  }
  return {hasInks ? fromInks(stored) : stored, orientationOf(file)};
}

std::string encodeJpeg(const Tensor& picture, int quality) {
  if (quality < 1 || quality > 100) fail("a JPEG's quality is from 1 to 100, not {}", quality);
  const Codec encoder = owned(tjInitCompress());
  const bool isGrey = picture.shape()[2] == 1;
  unsigned char* content = nullptr;
  unsigned long bytes = 0;
  // The colours keep their resolution, since a model's detail may be in them.
  const int status = tjCompress2(encoder.get(), pixelsOf(picture), picture.shape()[1], 0, picture.shape()[0],
                                 isGrey ? TJPF_GRAY : TJPF_RGB, &content, &bytes, isGrey ? TJSAMP_GRAY : TJSAMP_444,
                                 quality, TJFLAG_ACCURATEDCT);
  const std::unique_ptr<unsigned char, void (*)(unsigned char*)> owner(content, tjFree);
  if (status != 0) fail("{} cannot be written as JPEG: {}", picture.describe(), tjGetErrorStr2(encoder.get()));
  return std::string(textOf({content, bytes}));
}

}  // namespace willow::pictures
