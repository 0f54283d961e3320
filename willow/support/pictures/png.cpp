// PNG, by libpng.
#include <png.h>

#include "willow/support/fail.hpp"
#include "willow/support/log.hpp"
#include "willow/support/pictures/codecs.hpp"

namespace willow::pictures {
namespace {

/// The library's simplified reader would correct gamma, which no training pipeline does.
class PngReader {
 public:
  explicit PngReader(File file) : rest_(file) {
    if (!info_) throw std::bad_alloc();
    png_set_read_fn(png_, &rest_, readBytes);
  }
  ~PngReader() { png_destroy_read_struct(&png_, &info_, nullptr); }
  PngReader(const PngReader&) = delete;

  Decoded read() {
    png_read_info(png_, info_);
    png_set_expand(png_);
    png_set_scale_16(png_);
    png_set_strip_alpha(png_);
    png_set_gray_to_rgb(png_);
    const int64_t height = png_get_image_height(png_, info_), width = png_get_image_width(png_, info_);
    Decoded picture{blank(height, width)};
    for (int pass = png_set_interlace_handling(png_); pass > 0; --pass) {
      for (int64_t y = 0; y < height; ++y) png_read_row(png_, pixelsOf(picture.pixels) + 3 * y * width, nullptr);
    }
    // EXIF may follow the pixels. A flaw after them costs none.
    try {
      png_read_end(png_, info_);
    } catch (const Damaged& flaw) {
      writeLog(LogLevel::Info, flaw.what());
    }
    png_uint_32 bytes = 0;
    if (png_bytep exif = nullptr; png_get_eXIf_1(png_, info_, &bytes, &exif) != 0)
      picture.orientation = orientationIn(textOf({exif, bytes}));
    return picture;
  }

 private:
  static void readBytes(png_structp png, png_bytep into, size_t count) {
    File& rest = *static_cast<File*>(png_get_io_ptr(png));
    if (count > rest.size()) png_error(png, "it is cut short");
    std::copy_n(rest.begin(), count, into);
    rest = rest.subspan(count);
  }

  File rest_;
  // Its frames have unwind tables and nothing to clean up, so an exception serves as well as its `longjmp`.
  png_structp png_ = png_create_read_struct(
      PNG_LIBPNG_VER_STRING, nullptr, [](png_structp, const char* cause) { damaged("PNG", cause); },
      [](png_structp, const char*) {});
  png_infop info_ = png_create_info_struct(png_);
};

}  // namespace

Decoded decodePng(File file) { return PngReader(file).read(); }

std::string encodePng(const Tensor& picture) {
  png_image image{.version = PNG_IMAGE_VERSION,
                  .width = static_cast<png_uint_32>(picture.shape()[1]),
                  .height = static_cast<png_uint_32>(picture.shape()[0]),
                  .format = picture.shape()[2] == 1 ? PNG_FORMAT_GRAY : PNG_FORMAT_RGB};
  png_alloc_size_t bytes = PNG_IMAGE_PNG_SIZE_MAX(image);
  std::string file(bytes, '\0');
  if (png_image_write_to_memory(&image, file.data(), &bytes, 0, picture.data(), 0, nullptr) == 0)
    fail("{} cannot be written as PNG: {}", picture.describe(), image.message);
  file.resize(bytes);
  return file;
}

}  // namespace willow::pictures
