// The op that decodes a picture's file.
#include "willow/ir/text_ops.hpp"
#include "willow/reference/dense.hpp"
#include "willow/reference/families.hpp"
#include "willow/support/pictures/codecs.hpp"
#include "willow/support/string_table.hpp"

namespace willow::reference {
namespace {

/// By the weights of ITU-R BT.601, in 16-bit fixed point.
uint8_t lumaOf(const uint8_t* rgb) { return (19595 * rgb[0] + 38470 * rgb[1] + 7471 * rgb[2] + (1 << 15)) >> 16; }

/// ONNX's ImageDecoder gives an empty picture for a damaged file.
Tensor decodedOrEmpty(const Tensor& file) {
  try {
    return pictures::decode(file.values<const uint8_t>()).pixels;
  } catch (const pictures::Damaged&) {
    return pictures::blank(0, 0);
  }
}

void decode(const Call& call) {
  const Tensor file(DataType::UINT8, {call.inputs[0].shape[0]});
  copy(call.inputs[0], View::of(file));
  const Tensor picture = decodedOrEmpty(file);

  const ir::PixelFormat format = call.attributes[ir::key::pixelFormat];
  std::span<uint8_t> pixels = picture.values<uint8_t>();
  const int64_t height = picture.shape()[0], width = picture.shape()[1], count = height * width;
  for (int64_t i = 0; i < count; ++i) {
    if (format == ir::PixelFormat::Bgr) std::swap(pixels[3 * i], pixels[3 * i + 2]);
    if (format == ir::PixelFormat::Grey) pixels[i] = lumaOf(&pixels[3 * i]);
  }
  if (format == ir::PixelFormat::Grey) pixels = pixels.first(count);
  const StringHandle pack = ActiveStrings::table().add({reinterpret_cast<const char*>(pixels.data()), pixels.size()});
  storeDense<int64_t>({height, width, pack}, call.outputs[0]);
}

constexpr OpEvaluator kEvaluators[] = {{&ir::op::DecodePicture, decode}};

}  // namespace

std::span<const OpEvaluator> pictureEvaluators() { return kEvaluators; }

}  // namespace willow::reference
