// The formats of pictures' files. Each decoder gives uint8[height,width,3], in RGB and as the rows are stored.
#pragma once

#include <span>
#include <string>

#include "willow/error.hpp"
#include "willow/tensor.hpp"

namespace willow::pictures {

using File = std::span<const uint8_t>;

/// The bytes are no sound picture. One that is too large, or of a kind that is not supported, gets a plain Error.
class Damaged : public Error {
 public:
  using Error::Error;
};

struct Decoded {
  Tensor pixels;
  /// EXIF's number for how they lie: 1, which is upright, to 8.
  int orientation = 1;
};

/// Tells the format by the first bytes.
Decoded decode(File file, int threads = 1);

Decoded decodeJpeg(File file, int threads);
Decoded decodePng(File file);
Decoded decodeWebp(File file);
Tensor decodeBmp(File file);
Tensor decodePnm(File file);

/// These take uint8[height,width,1 or 3].
std::string encodeJpeg(const Tensor& picture, int quality);
std::string encodePng(const Tensor& picture);

// For the decoders.
/// Fills the picture with a progressive JPEG of its size. False if that is not worth it, or the file has any flaw.
bool decodeScansTogether(File file, const Tensor& picture, int threads);
inline constexpr std::string_view kExifMark("Exif\0\0", 6);
/// Takes EXIF data.
int orientationIn(std::string_view content);
[[noreturn]] void damaged(std::string_view format, std::string_view cause);
/// Leaves the pixels unset. Throws if there are too many.
Tensor blank(int64_t height, int64_t width, int64_t channels = 3);
inline uint8_t* pixelsOf(const Tensor& picture) { return static_cast<uint8_t*>(picture.data()); }
inline std::string_view textOf(File file) { return {reinterpret_cast<const char*>(file.data()), file.size()}; }

}  // namespace willow::pictures
