// Decoding the files of pictures.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace willow {

struct Picture {
  int64_t height = 0;
  int64_t width = 0;
  /// Red, green and blue for each pixel, row by row from the top.
  std::vector<uint8_t> pixels;
};

/// Takes JPEG, PNG, WebP, BMP and PNM. Transparency and orientation tags are ignored. Absent if the bytes are damaged,
/// or no picture at all. Throws for a picture that is too large, or of a kind that is known and not supported.
std::optional<Picture> decodePicture(std::span<const uint8_t> file);

}  // namespace willow
