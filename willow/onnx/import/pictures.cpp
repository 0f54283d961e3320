#include "willow/onnx/import/pictures.hpp"

#include <cmath>

#include "willow/ir/image_ops.hpp"
#include "willow/support/extents.hpp"
#include "willow/support/visit_type.hpp"

namespace willow::importer {
namespace {

using ir::Editor;

constexpr double kWhite = 255;
constexpr int64_t kOpen = -1;
/// The example's side, where the model has none.
constexpr int64_t kUsualSide = 224;
/// No file holds a picture that is larger, and the products of two sides stay far from overflow.
constexpr int64_t kLongestSide = 1 << 16;

// ITU-R BT.601: the shares of red, green and blue in luma, and the levels of its limited range.
constexpr std::array kLumaShares{0.299, 0.587, 0.114};
constexpr double kLumaBlack = 16, kLumaLevels = 219, kChromaZero = 128, kChromaLevels = 224;

/// Pictures are worked on as float32[N,C,H,W], with levels from 0 to 255.
enum Axis : uint8_t { kBatch, kChannels, kRows, kColumns };
const Ints kToPlanes{0, 3, 1, 2}, kToPixels{0, 2, 3, 1};

bool isYuv(PixelFormat format) { return format == PixelFormat::Nv12 || format == PixelFormat::I420; }

bool hasChannelsLast(PictureLayout layout, const Shape& shape) {
  const auto isChannels = [](int64_t size) { return size == 1 || size == 3; };
  if (layout != PictureLayout::Auto) return layout == PictureLayout::Nhwc;
  return isChannels(shape.back()) && !isChannels(shape[shape.size() - 3]);
}

/// What a model's input asks of a picture. Sizes may be kOpen.
struct Wanted {
  Wanted(const PictureInput& picture, const TensorSpec& input) {
    Shape shape = input.shape.value_or(Shape(4, kOpen));
    if (input.form != Form::Tensor || !isComputable(input.type) || (shape.size() != 3 && shape.size() != 4))
      fail("a picture needs a tensor of numbers with three or four axes, but this is {}", describe(input.type, shape));
    hasBatch = shape.size() == 4;
    channelsLast = hasChannelsLast(picture.coding.layout, shape);
    if (!hasBatch) shape.insert(shape.begin(), 1);
    if (channelsLast) shape = ir::permuted(shape, kToPlanes);
    batch = shape[kBatch];
    channels = shape[kChannels] == kOpen ? 3 : shape[kChannels];
    if (channels != 1 && channels != 3) fail("a picture has 1 or 3 channels, but the model takes {}", channels);
    height = side("height", shape[kRows], picture.height);
    width = side("width", shape[kColumns], picture.width);
  }

  static int64_t side(std::string_view name, int64_t declared, int64_t given) {
    if (given < 0 || given > kLongestSide) fail("a picture's {} is from 1 to {}, not {}", name, kLongestSide, given);
    if (given != 0 && declared != kOpen && given != declared)
      fail("the model takes a {} of {}, not {}", name, declared, given);
    return given != 0 ? given : declared;
  }

  bool hasBatch, channelsLast;
  int64_t batch, channels, height, width;
};

/// side·numerator / denominator to the nearest whole number, and at least 1.
Dim scaled(const Dim& side, const Dim& numerator, const Dim& denominator) {
  return maxOf(floorDiv(2 * side * numerator + denominator, 2 * denominator), 1);
}

/// The planes of what is fed, each uint8[N,H,W,C]. The last is the smallest.
Values planesOf(Editor& editor, Value* pixels, PixelFormat format) {
  Dims shape = pixels->shape();
  if (!isYuv(format)) {
    if (shape.size() == 2) shape.emplace_back(1);
    if (shape.size() == 3) shape.insert(shape.begin(), 1);
    return {editor.reshape(pixels, shape)};
  }
  if (shape.size() == 2) shape.insert(shape.begin(), 1);
  const Dim batch = shape[0], rows = floorDiv(shape[1], 3), columns = floorDiv(shape[2], 2), quarter = rows * columns;
  Value* bytes = editor.reshape(pixels, {batch, 6 * quarter});
  const auto plane = [&](int64_t start, int64_t side, int64_t channels) {
    return editor.reshape(editor.slice(bytes, 1, start * quarter, side * side * channels * quarter),
                          {batch, side * rows, side * columns, channels});
  };
  if (format == PixelFormat::Nv12) return {plane(0, 2, 1), plane(4, 1, 2)};
  return {plane(0, 2, 1), plane(4, 1, 1), plane(5, 1, 1)};
}

/// Cuts the middle with those proportions out of each plane, at whole pixels of the smallest.
void crop(Editor& editor, Values& planes, const Dims& size) {
  const Dims whole{planes.back()->shape()[1], planes.back()->shape()[2]};
  for (const int side : {0, 1}) {
    const Dim kept = minOf(whole[side], scaled(whole[1 - side], size[side], size[1 - side]));
    for (Value*& plane : planes) {
      const int64_t factor = planes.size() > 1 && &plane == planes.data() ? 2 : 1;
      plane = editor.slice(plane, 1 + side, factor * floorDiv(whole[side] - kept, 2), factor * kept);
    }
  }
}

Value* number(Editor& editor, double value) { return editor.scalar(DataType::FLOAT, value); }

Value* perChannel(Editor& editor, const std::vector<double>& values) {
  return editor.constant(Tensor::of<float>({std::ssize(values), 1, 1}, {values.begin(), values.end()}));
}

Value* clipped(Editor& editor, Value* levels) {
  return editor.add(op::Round, {editor.add(op::Clip, {levels, number(editor, 0), number(editor, kWhite)})});
}

Value* rgbFromYuv(Editor& editor, Value* y, Value* u, Value* v) {
  const auto term = [&](Value* plane, double zero, double levels, std::vector<double> weights) {
    for (double& weight : weights) weight *= kWhite / levels;
    return editor.add(op::Mul, {editor.add(op::Sub, {plane, number(editor, zero)}), perChannel(editor, weights)});
  };
  const auto [red, green, blue] = kLumaShares;
  Value* fromU = term(u, kChromaZero, kChromaLevels, {0, -2 * (1 - blue) * blue / green, 2 * (1 - blue)});
  Value* fromV = term(v, kChromaZero, kChromaLevels, {2 * (1 - red), -2 * (1 - red) * red / green, 0});
  return clipped(editor,
                 editor.add(op::Add, {term(y, kLumaBlack, kLumaLevels, {1}), editor.add(op::Add, {fromU, fromV})}));
}

/// In grey, or in three channels. Those from YUV are RGB.
Value* scaledColours(Editor& editor, Values planes, const Dims& size) {
  for (Value*& plane : planes) plane = editor.add(op::ScalePixels, {plane}, {key::shape(size)});
  if (planes.size() == 1) return editor.slice(planes[0], kChannels, 0, minOf(planes[0]->shape()[kChannels], 3));
  Value* last = planes.back();
  return rgbFromYuv(editor, planes[0], editor.slice(planes[1], kChannels, 0, 1),
                    editor.slice(last, kChannels, last->shape()[kChannels] - 1, 1));
}

Value* withChannelsReversed(Editor& editor, Value* x) {
  if (x->shape()[kChannels] == 1) return x;
  return editor.add(op::Slice, {x}, {key::starts({0, 2, 0, 0}), key::strides({1, -1, 1, 1}), key::shape(x->shape())});
}

Value* lumaOf(Editor& editor, Value* rgb) {
  Value* sum = number(editor, 0);
  for (int channel = 0; channel < 3; ++channel) {
    Value* term = editor.add(op::Mul, {editor.slice(rgb, kChannels, channel, 1), number(editor, kLumaShares[channel])});
    sum = editor.add(op::Add, {term, sum});
  }
  return editor.add(op::Round, {sum});
}

Value* letterboxed(Editor& editor, Value* x, const Dims& size, double fill) {
  Dims before(4), after(4);
  for (const int axis : {kRows, kColumns}) {
    const Dim bars = size[axis - kRows] - x->shape()[axis];
    before[axis] = floorDiv(bars, 2);
    after[axis] = bars - before[axis];
  }
  return editor.add(op::Pad, {x, number(editor, fill)},
                    {key::before(before), key::after(after), key::padMode(ir::PadMode::Constant)});
}

/// A model's value is level·scale + shift, for each channel.
struct Scaling {
  Scaling(const PictureCoding& coding, DataType type, int64_t channels) {
    const auto [low, high] = coding.range.value_or(std::array{0.0, isFloat(type) ? 1 : kWhite});
    const auto of = [&](std::string_view name, const std::vector<double>& numbers, size_t channel, double neutral) {
      if (numbers.size() > 1 && std::ssize(numbers) != channels)
        fail("the {} has {} numbers, but the picture has {} channels", name, numbers.size(), channels);
      return numbers.empty() ? neutral : numbers[channel % numbers.size()];
    };
    for (int64_t channel = 0; channel < channels; ++channel) {
      const double deviation = of("deviation", coding.deviation, channel, 1);
      scale.push_back((high - low) / kWhite / deviation);
      shift.push_back((low - of("mean", coding.mean, channel, 0)) / deviation);
      if (!std::isnormal(scale.back()) || !std::isfinite(shift.back()))
        fail("the range must not be empty, the deviation not 0, and their numbers and the mean's finite");
    }
  }

  std::vector<double> scale, shift;
};

}  // namespace

Dims pixelShape(Dims shape, PixelFormat format) {
  const Shape example = ir::examples(shape);
  const size_t rank = shape.size();
  if (!isYuv(format)) {
    const int64_t channels = rank == 2 ? 1 : rank == 3 || rank == 4 ? example.back() : 0;
    if (channels != 1 && channels != 3 && channels != 4)
      fail("a picture is uint8[height,width,1, 3 or 4], but this is {}", describe(DataType::UINT8, example));
    if (rank > 2) shape.back() = channels;
    return shape;
  }
  if ((rank != 2 && rank != 3) || example[rank - 2] % 3 != 0 || example.back() % 2 != 0)
    fail("a picture in YUV is uint8[height·3/2,width] with even sizes, but this is {}",
         describe(DataType::UINT8, example));
  shape[rank - 2] = 3 * floorDiv(shape[rank - 2], 3);
  shape.back() = 2 * floorDiv(shape.back(), 2);
  return shape;
}

Shape examplePicture(const PictureInput& picture, const TensorSpec& input) {
  const Wanted wanted(picture, input);
  const auto side = [](int64_t size) { return size > 0 ? roundUp(size, 2) : kUsualSide; };
  Shape shape{side(wanted.height), side(wanted.width), 3};
  if (isYuv(picture.pixels)) shape = {shape[0] / 2 * 3, shape[1]};
  if (wanted.batch > 1) shape.insert(shape.begin(), wanted.batch);
  return shape;
}

Value* tensorFromPicture(Editor& editor, Value* pixels, const PictureInput& picture, const TensorSpec& input) {
  const Wanted wanted(picture, input);
  Values planes = planesOf(editor, pixels, picture.pixels);
  const Dim batch = planes[0]->shape()[0], height = planes[0]->shape()[1], width = planes[0]->shape()[2];
  if (wanted.batch != kOpen && !editor.symbols().equal(batch, wanted.batch))
    fail("the model takes a batch of {}, but {}", wanted.batch, describe(pixels));

  Dims size{wanted.height, wanted.width};
  if (wanted.height == kOpen) size[0] = wanted.width == kOpen ? height : scaled(height, wanted.width, width);
  if (wanted.width == kOpen) size[1] = wanted.height == kOpen ? width : scaled(width, wanted.height, height);
  const Fit fit = wanted.height == kOpen || wanted.width == kOpen ? Fit::Stretch : picture.fit;
  if (fit == Fit::Crop) crop(editor, planes, size);
  const Dims inner{minOf(size[0], scaled(height, size[1], width)), minOf(size[1], scaled(width, size[0], height))};
  Value* x = scaledColours(editor, planes, fit == Fit::Letterbox ? inner : size);

  const bool toGrey = wanted.channels == 1 && x->shape()[kChannels] != 1;
  if ((picture.pixels == PixelFormat::Bgr) != (picture.coding.bgr && !toGrey)) x = withChannelsReversed(editor, x);
  if (toGrey) x = lumaOf(editor, x);
  if (fit == Fit::Letterbox) x = letterboxed(editor, x, size, picture.fill);

  const Scaling scaling(picture.coding, input.type, wanted.channels);
  x = editor.add(op::Add,
                 {editor.add(op::Mul, {x, perChannel(editor, scaling.scale)}), perChannel(editor, scaling.shift)});
  x = editor.cast(isFloat(input.type) ? x : editor.add(op::Round, {x}), input.type);
  Dims shape{wanted.batch == kOpen ? batch : wanted.batch, wanted.channels, size[0], size[1]};
  x = editor.reshape(x, shape);
  if (wanted.channelsLast) x = editor.transpose(x, kToPixels);
  return editor.reshape(x, {x->shape().begin() + (wanted.hasBatch ? 0 : 1), x->shape().end()});
}

Value* pictureFromTensor(Editor& editor, Value* tensor, const PictureCoding& coding) {
  if (!isComputable(tensor->element()) || (tensor->rank() != 3 && tensor->rank() != 4))
    fail("a picture needs a tensor of numbers with three or four axes, but {}", describe(tensor));
  Shape known;
  for (const Dim& size : tensor->shape()) known.push_back(size.constant().value_or(kOpen));
  Dims shape = tensor->shape();
  if (shape.size() == 3) shape.insert(shape.begin(), 1);
  Value* x = editor.cast(editor.reshape(tensor, shape), DataType::FLOAT);
  if (hasChannelsLast(coding.layout, known)) x = editor.transpose(x, kToPlanes);
  shape = x->shape();
  const int64_t channels = editor.symbols().specialize(shape[kChannels]);
  if (channels != 1 && channels != 3) fail("a picture has 1 or 3 channels, but {}", describe(tensor));
  shape[kChannels] = channels;

  const Scaling scaling(coding, tensor->element(), channels);
  x = editor.add(op::Sub, {editor.reshape(x, shape), perChannel(editor, scaling.shift)});
  x = editor.cast(clipped(editor, editor.add(op::Div, {x, perChannel(editor, scaling.scale)})), DataType::UINT8);
  x = editor.transpose(coding.bgr ? withChannelsReversed(editor, x) : x, kToPixels);
  return editor.reshape(x, {x->shape().end() - tensor->rank(), x->shape().end()});
}

}  // namespace willow::importer
