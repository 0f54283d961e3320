// Pictures as a model's inputs and outputs, in files and in memory.
//
// A picture is a tensor of uint8: [height, width, channels], with 1, 3 or 4 channels, or [height, width] for grey. In
// NV12 and I420 it is [height·3/2, width]. One more axis in front makes a batch.
#pragma once

#include <array>
#include <filesystem>
#include <optional>
#include <string_view>
#include <vector>

#include "willow/tensor.hpp"

namespace willow {

/// Rgb and Bgr also stand for grey, and for the same with a fourth channel, which is ignored. Nv12 and I420 are
/// BT.601's YUV in its limited range, with even sizes.
enum class PixelFormat : uint8_t { Rgb, Bgr, Nv12, I420 };

/// How a picture is brought to a size with other proportions.
enum class Fit : uint8_t {
  Stretch,
  /// Keeps the middle.
  Crop,
  /// Keeps it all, in the middle, between two bars.
  Letterbox,
};

/// The order of a model's axes. `Auto` is NHWC if the last size is 1 or 3 and that after the batch is not.
enum class PictureLayout : uint8_t { Auto, Nchw, Nhwc };

/// How a model's tensor holds a picture. It has three axes, or four with the batch, and 1 or 3 channels.
struct PictureCoding {
  PictureLayout layout = PictureLayout::Auto;
  bool bgr = false;
  /// What the levels 0 and 255 are. Absent means 0 and 1 for floats, and 0 and 255 for integers.
  std::optional<std::array<double, 2>> range;
  /// The tensor is (level in that range − mean) / deviation. Each has no number, one, or one for each channel.
  std::vector<double> mean, deviation;
};

/// An input that is fed pictures of any size. They are scaled bilinearly, with half-pixel centres and no antialiasing,
/// and rounded to 8 bits.
struct PictureInput {
  PictureCoding coding;
  /// Of what is fed.
  PixelFormat pixels = PixelFormat::Rgb;
  Fit fit = Fit::Stretch;
  /// 0 means what the model declares. Where it leaves one open, that follows the picture's proportions, and where it
  /// leaves both, the picture keeps its size.
  int64_t width = 0, height = 0;
  /// The level of a letterbox's bars.
  uint8_t fill = 0;
};

/// Reads JPEG, PNG, WebP, BMP or PNM, whatever the file's name, as [height, width, 3] in RGB. It is turned
/// upright as its EXIF says. Transparency, gamma and colour profiles are ignored. Throws if it is damaged or has over
/// 2²⁸ pixels.
/// A progressive JPEG is decoded by `threads` threads, or with 0 by as many as the process has cores.
Tensor readPicture(const std::filesystem::path& path, int threads = 0);
/// The same for a file's content.
Tensor decodePicture(std::string_view content, int threads = 0);

/// Writes one picture, in RGB or grey, as the PNG or JPEG that the extension names. `quality` is JPEG's, from 1 to 100.
/// The file appears whole or not at all.
void writePicture(const std::filesystem::path& path, const Tensor& picture, int quality = 95);

/// Pixels in memory as a picture, with rows `stride` bytes apart. The planes of NV12 and I420 follow one another, and
/// I420's last two have half the stride. It borrows the memory, unless the rows have gaps, which it closes in a copy.
Tensor pictureOf(std::span<const uint8_t> memory, PixelFormat format, int64_t width, int64_t height,
                 std::optional<int64_t> stride = {});

}  // namespace willow
