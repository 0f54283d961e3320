#include "oracle.hpp"

#include <cmath>
#include <limits>

namespace willow::test {

std::vector<double> convolve(const Tensor& x, const Tensor& weights, const Tensor& bias, int64_t padding) {
  const int64_t images = x.shape()[0], channels = x.shape()[1], height = x.shape()[2], width = x.shape()[3];
  const int64_t filters = weights.shape()[0], tapsY = weights.shape()[2], tapsX = weights.shape()[3];
  const int64_t outHeight = height + 2 * padding - tapsY + 1, outWidth = width + 2 * padding - tapsX + 1;
  const int64_t depth = channels * tapsY * tapsX, pixels = outHeight * outWidth;
  const std::span<float> input = x.values<float>(), taps = weights.values<float>();

  std::vector<double> result(images * filters * pixels), seen(depth * pixels);
  for (int64_t image = 0; image < images; ++image) {
    // What each tap sees from each output pixel.
    for (int64_t i = 0; i < depth * pixels; ++i) {
      const int64_t tap = i / pixels, channel = tap / (tapsY * tapsX);
      const int64_t row = i % pixels / outWidth + tap / tapsX % tapsY - padding,
                    column = i % outWidth + tap % tapsX - padding;
      const bool inside = row >= 0 && row < height && column >= 0 && column < width;
      seen[i] = inside ? input[((image * channels + channel) * height + row) * width + column] : 0;
    }
    for (int64_t filter = 0; filter < filters; ++filter) {
      double* sums = &result[(image * filters + filter) * pixels];
      std::fill_n(sums, pixels, bias.values<float>()[filter]);
      for (int64_t tap = 0; tap < depth; ++tap) {
        const double weight = taps[filter * depth + tap];
        for (int64_t pixel = 0; pixel < pixels; ++pixel) sums[pixel] += weight * seen[tap * pixels + pixel];
      }
    }
  }
  return result;
}

double relativeError(const Tensor& got, const std::vector<double>& expected) {
  constexpr double kWrong = std::numeric_limits<double>::infinity();
  const std::span<float> values = got.values<float>();
  if (values.size() != expected.size()) return kWrong;
  double error = 0, largest = 0;
  for (size_t i = 0; i < values.size(); ++i) {
    if (std::isfinite(expected[i]) && std::isfinite(values[i])) {
      error = std::max(error, std::abs(values[i] - expected[i]));
      largest = std::max(largest, std::abs(expected[i]));
    } else if (values[i] != expected[i] && !(std::isnan(values[i]) && std::isnan(expected[i]))) {
      return kWrong;
    }
  }
  return error == 0 ? 0 : error / largest;
}

float broadcastElement(const Tensor& tensor, const Shape& shape, int64_t index) {
  int64_t offset = 0, stride = 1;
  auto size = shape.rbegin();
  for (auto own = tensor.shape().rbegin(); own != tensor.shape().rend(); ++own, ++size) {
    offset += index % *size % *own * stride;
    stride *= *own;
    index /= *size;
  }
  return tensor.values<float>()[offset];
}

}  // namespace willow::test
