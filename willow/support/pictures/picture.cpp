#include "willow/picture.hpp"

#include <boost/algorithm/string/case_conv.hpp>

#include "willow/support/extents.hpp"
#include "willow/support/fail.hpp"
#include "willow/support/files.hpp"
#include "willow/support/pictures/codecs.hpp"
#include "willow/support/thread_pool.hpp"

namespace willow {
namespace {

using pictures::pixelsOf;

/// The side of the squares that a picture is turned by, whose rows stay in the level-1 cache.
constexpr int64_t kTurnedSide = 64;

Tensor upright(const Tensor& stored, int orientation) {
  if (orientation == 1) return stored;
  const int64_t rows = stored.shape()[0], columns = stored.shape()[1];
  const bool mirrorsColumns = orientation == 2 || orientation == 3 || orientation == 7 || orientation == 8;
  const bool mirrorsRows = orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  const uint8_t* corner =
      pixelsOf(stored) + 3 * ((mirrorsRows ? rows - 1 : 0) * columns + (mirrorsColumns ? columns - 1 : 0));
  int64_t down = (mirrorsRows ? -3 : 3) * columns, right = mirrorsColumns ? -3 : 3, height = rows, width = columns;
  if (orientation > 4) {
    std::swap(down, right);
    std::swap(height, width);
  }
  Tensor picture = pictures::blank(height, width);
  uint8_t* pixels = pixelsOf(picture);
  for (int64_t left = 0; left < width; left += kTurnedSide) {
    for (int64_t y = 0; y < height; ++y) {
      for (int64_t x = left; x < std::min(width, left + kTurnedSide); ++x)
        std::copy_n(corner + y * down + x * right, 3, pixels + 3 * (y * width + x));
    }
  }
  return picture;
}

/// As [height, width, channels].
Tensor onePicture(const Tensor& tensor) {
  Shape shape = tensor.shape();
  if (shape.size() == 4 && shape[0] == 1) shape.erase(shape.begin());
  if (shape.size() == 2) shape.push_back(1);
  if (tensor.type() != DataType::UINT8 || shape.size() != 3 || (shape[2] != 1 && shape[2] != 3) || tensor.size() == 0)
    fail("one picture is uint8[height,width,1 or 3], but this is {}", tensor.describe());
  return tensor.reshaped(shape);
}

}  // namespace

Tensor decodePicture(std::string_view content, int threads) {
  const pictures::File file(reinterpret_cast<const uint8_t*>(content.data()), content.size());
  const auto [stored, orientation] = pictures::decode(file, threads > 0 ? threads : availableCores());
  return upright(stored, orientation);
}

Tensor readPicture(const std::filesystem::path& path, int threads) {
  const SharedBytes file = readFile(path);
  return withPlace([&] { return path.string(); }, [&] { return decodePicture(file.bytes, threads); });
}

void writePicture(const std::filesystem::path& path, const Tensor& picture, int quality) {
  const auto encode = [&] {
    const std::string extension = boost::to_lower_copy(path.extension().string());
    if (extension == ".png") return pictures::encodePng(onePicture(picture));
    if (extension != ".jpg" && extension != ".jpeg") fail("the name of a picture's file must end in .png or .jpg");
    return pictures::encodeJpeg(onePicture(picture), quality);
  };
  writeFileAtomically(path, withPlace([&] { return path.string(); }, encode));
}

Tensor pictureOf(std::span<const uint8_t> memory, PixelFormat format, int64_t width, int64_t height,
                 std::optional<int64_t> stride) {
  const bool isYuv = format == PixelFormat::Nv12 || format == PixelFormat::I420;
  if (width < 1 || height < 1) fail("a picture of {} by {} has no pixels", width, height);
  const int64_t rowBytes = checkedMultiply(width, isYuv ? 1 : 3), step = stride.value_or(rowBytes);
  if (step < rowBytes) fail("rows of {} bytes cannot be {} bytes apart", rowBytes, step);
  if (isYuv && (width % 2 != 0 || height % 2 != 0 || (format == PixelFormat::I420 && step % 2 != 0)))
    fail("a picture in YUV has even sizes, but this one is {} by {}, with a stride of {}", width, height, step);

  // I420's two planes of colours are like one, of `height` rows that are half as long.
  const int64_t halves = format == PixelFormat::I420 ? 2 : 1, colourRows = isYuv ? height / 2 * halves : 0;
  const int64_t needed = checkedAdd(checkedMultiply(height, step), checkedMultiply(colourRows, step / halves)) -
                         (step - rowBytes) / halves;
  if (std::ssize(memory) < needed)
    fail("a picture of {} by {} with a stride of {} takes {} bytes, but there are {}", width, height, step, needed,
         memory.size());
  const Shape shape = isYuv ? Shape{height / 2 * 3, width} : Shape{height, width, 3};
  if (step == rowBytes) return Tensor::borrow(DataType::UINT8, shape, memory.data());

  Tensor picture(DataType::UINT8, shape);
  uint8_t* next = pixelsOf(picture);
  for (int64_t row = 0; row < height; ++row) next = std::copy_n(&memory[row * step], rowBytes, next);
  for (int64_t row = 0; row < colourRows; ++row)
    next = std::copy_n(&memory[height * step + row * step / halves], rowBytes / halves, next);
  return picture;
}

}  // namespace willow
