// The arithmetic of each codelet, by the CPU's kernels.
#include <algorithm>
#include <cstring>

#include "willow/device_sim/vertex.hpp"
#include "willow/kernels/channelwise.hpp"
#include "willow/kernels/direct_conv.hpp"
#include "willow/kernels/reduce.hpp"
#include "willow/support/visit_type.hpp"

namespace willow::sim {
namespace {

using kernels::Function;
using kernels::Plane;

kernels::Isa isa() { return kernels::widestHostIsa(); }

Plane rowsOf(const float* data, int64_t rowStride) { return {const_cast<float*>(data), rowStride}; }

void runCopy(const Vertex& vertex) {
  std::memcpy(vertex.output(), vertex.bytes(0, vertex.outputSizes()),
              byteCount(vertex.shape(0).type, spanOf(vertex.outputSizes())));
}

/// One function, of all the vertex's inputs.
kernels::MapProgram programOf(const Vertex& vertex) {
  kernels::Instruction instruction{static_cast<Function>(vertex.parameter(0))};
  for (size_t i = 0; i < vertex.inputs(); ++i) instruction.operands.at(i) = static_cast<int>(i);
  return {instruction};
}

Plane outputOf(const Vertex& vertex) {
  const DataType type = vertex.shape(vertex.inputs()).type;
  return {vertex.output(), 0, 1, 0, type, bitsOf(type) / 8};
}

void runMap(const Vertex& vertex) {
  kernels::Planes inputs;
  for (size_t i = 0; i < vertex.inputs(); ++i) inputs.push_back(rowsOf(vertex.floats(i, vertex.outputSizes()), 0));
  kernels::map(isa(), programOf(vertex), {inputs.data(), inputs.size()}, outputOf(vertex), 1, vertex.outputCount());
}

void runIntegerMap(const Vertex& vertex) {
  kernels::Planes inputs;
  for (size_t i = 0; i < vertex.inputs(); ++i)
    inputs.push_back(
        {const_cast<int64_t*>(vertex.integers(i, vertex.outputSizes())), 0, 1, 0, DataType::INT64, sizeof(int64_t)});
  kernels::mapWide(isa(), DataType::INT64, programOf(vertex), {inputs.data(), inputs.size()}, outputOf(vertex), 1,
                   vertex.outputCount());
}

/// A product's output, which it adds to if its first parameter says so.
struct ProductOutput {
  explicit ProductOutput(const Vertex& vertex) : epilogue{vertex.parameter(0) != 0} {
    if (epilogue.addsResidual) vertex.floats(vertex.inputs());
    data = vertex.floatOutput();
  }
  kernels::Sink at(int64_t offset, int64_t rowStride) const {
    return {&epilogue, nullptr, {rowsOf(data + offset, rowStride), rowsOf(data + offset, rowStride)}};
  }

  kernels::Epilogue epilogue;
  float* data;
};

void packAll(const kernels::Packing& packing, const float* matrix, float* packed) {
  for (int64_t panel = 0; panel < packing.panels(); ++panel)
    pack(packing, rowsOf(matrix, packing.columns()), 1, panel, packed);
}

void runMatMul(const Vertex& vertex) {
  Extents left = vertex.outputSizes(), right = left;
  const int64_t rows = left[left.size() - 2], columns = left.back(), depth = vertex.shape(0).sizes.back();
  left.back() = right[right.size() - 2] = depth;
  const float *a = vertex.floats(0, left), *b = vertex.floats(1, right);
  const kernels::Packing packing(isa(), depth, columns);
  auto *packed = vertex.bench().take<float>(packing.floats()),
       *scratch = vertex.bench().take<float>(multiplyScratch(packing, rows));
  const ProductOutput output(vertex);
  for (int64_t i = 0; i < vertex.outputCount() / (rows * columns); ++i) {
    packAll(packing, b + i * depth * columns, packed);
    multiply(packing, {a + i * rows * depth, rows, depth, depth}, packed, {0, packing.panels()},
             output.at(i * rows * columns, columns), scratch);
  }
}

kernels::Window windowOf(const Vertex& vertex, int64_t channels) {
  const auto axis = [&](int index) {
    const auto of = [&](WindowParameter field) { return vertex.parameter(1 + index * kWindowParameters + field); };
    return kernels::WindowAxis{vertex.shape(0).sizes.at(1 + index),
                               vertex.outputSizes().at(1 + index),
                               of(kTaps),
                               of(kStride),
                               of(kDilation),
                               of(kBefore),
                               of(kAfter)};
  };
  return {axis(0), axis(1), channels};
}

kernels::Pictures picturesOf(const Vertex& vertex) {
  const Extents strides = rowMajorStrides(spanOf(vertex.shape(0).sizes));
  return {vertex.floats(0), strides[0], 1, strides[1], strides[2]};
}

void runConv(const Vertex& vertex) {
  const Extents& filter = vertex.shape(1).sizes;
  const int64_t groups = filter.at(0), channels = filter.at(3), filters = filter.at(4),
                depth = filter[1] * filter[2] * channels;
  const kernels::Window window = windowOf(vertex, channels);
  const int64_t pixels = window.y.outputs * window.x.outputs;
  const kernels::Pictures input = picturesOf(vertex);
  const float* weights = vertex.floats(1);
  const kernels::Packing packing(isa(), depth, filters);
  const kernels::DirectConv conv(window, input, packing, pixels);
  auto *packed = vertex.bench().take<float>(packing.floats()),
       *scratch = vertex.bench().take<float>(conv.scratchFloats());
  const ProductOutput output(vertex);
  for (int64_t group = 0; group < groups; ++group) {
    packAll(packing, weights + group * depth * filters, packed);
    for (int64_t image = 0; image < vertex.outputSizes()[0]; ++image) {
      kernels::Pictures picture = input;
      picture.data = input.at(image, 0, 0) + group * channels;
      conv.run(picture, packed, {0, pixels}, {0, packing.panels()},
               output.at((image * pixels * groups + group) * filters, groups * filters), scratch);
    }
  }
}

void runPool(const Vertex& vertex) {
  const kernels::Window window = windowOf(vertex, vertex.outputSizes().at(3));
  kernels::Pictures input = picturesOf(vertex);
  const Plane output{vertex.floatOutput(), window.channels, 1, window.y.outputs * window.x.outputs * window.channels};
  for (int64_t image = 0; image < vertex.outputSizes()[0]; ++image, input.data += input.imageStride) {
    pool(isa(), static_cast<kernels::Pooling>(vertex.parameter(0)), window, input, {0, window.y.outputs},
         output.at(0, 0, image));
  }
}

/// Joins the parts of a gather, of which all but one are zero. They lie along the first axis.
void runBitwiseOr(const Vertex& vertex) {
  const int64_t bytes = byteCount(vertex.shape(0).type, spanOf(vertex.outputSizes()));
  const std::byte* parts = vertex.bytes(0, vertex.shape(0).sizes);
  std::byte* out = vertex.output();
  std::fill_n(out, bytes, std::byte{0});
  for (int64_t part = 0; part < vertex.shape(0).sizes.at(0); ++part) {
    std::transform(out, out + bytes, parts + part * bytes, out, std::bit_or());
  }
}

/// Folds one axis at a time, the outermost first.
void runReduce(const Vertex& vertex) {
  if (vertex.parameter(0) == kBitwiseOr) return runBitwiseOr(vertex);
  const auto fold = static_cast<Reduction>(vertex.parameter(0));
  const float* values = vertex.floats(0);
  Extents sizes = vertex.shape(0).sizes;
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    if (sizes[axis] == vertex.outputSizes().at(axis)) continue;
    const int64_t length = std::exchange(sizes[axis], 1), outer = elementCount(spanOf(sizes).first(axis));
    const int64_t inner = elementCount(spanOf(sizes).subspan(axis));
    auto* folded = vertex.bench().take<float>(outer * inner);
    for (int64_t i = 0; i < outer; ++i)
      foldColumns(isa(), fold, rowsOf(values + i * length * inner, inner), length, inner, 1, folded + i * inner);
    values = folded;
  }
  const auto divisor = static_cast<float>(vertex.parameter(1));
  std::transform(values, values + vertex.outputCount(), vertex.floatOutput(),
                 [&](float value) { return value / divisor; });
}

void runSoftmax(const Vertex& vertex) {
  const int64_t columns = vertex.outputSizes().back();
  softmaxRows(isa(), static_cast<SoftmaxForm>(vertex.parameter(0)) == SoftmaxForm::Logarithmic,
              rowsOf(vertex.floats(0, vertex.outputSizes()), columns), rowsOf(vertex.floatOutput(), columns),
              vertex.outputCount() / columns, columns);
}

void runLayerNorm(const Vertex& vertex) {
  const int64_t columns = vertex.outputSizes().back();
  auto *ones = vertex.bench().take<float>(columns), *zeros = vertex.bench().take<float>(columns);
  std::fill_n(ones, columns, 1.0F);
  std::fill_n(zeros, columns, 0.0F);
  normalizeRows(isa(), rowsOf(vertex.floats(0, vertex.outputSizes()), columns), ones, zeros, vertex.call().epsilon,
                rowsOf(vertex.floatOutput(), columns), vertex.outputCount() / columns, columns);
}

void runGather(const Vertex& vertex) {
  const auto& [type, sizes] = vertex.shape(0);
  const int64_t axis = vertex.parameter(0), first = vertex.parameter(1), all = vertex.parameter(2),
                held = sizes.at(axis);
  const int64_t count = vertex.shape(1).sizes.at(0), sliceBytes = byteCount(type, spanOf(sizes).subspan(axis + 1));
  const std::byte* table = vertex.bytes(0, sizes);
  const int64_t* indices = vertex.integers(1, {count});
  std::byte* out = vertex.output();
  for (int64_t outer = 0; outer < elementCount(spanOf(sizes).first(axis)); ++outer) {
    for (const int64_t index : std::span(indices, count)) {
      if (index < -all || index >= all) fail("the index {} is out of range for an axis of size {}", index, all);
      const int64_t row = (index < 0 ? index + all : index) - first;
      out = row >= 0 && row < held ? std::copy_n(table + (outer * held + row) * sliceBytes, sliceBytes, out)
                                   : std::fill_n(out, sliceBytes, std::byte{0});
    }
  }
}

}  // namespace

bool hasIntegerFunction(int64_t function) {
  return kernels::hasWideForm(DataType::INT64, static_cast<Function>(function));
}

void Vertex::run() {
  static constexpr std::array kCodelets{runCopy, runMap,    runIntegerMap, runMatMul,    runConv,
                                        runPool, runReduce, runSoftmax,    runLayerNorm, runGather};
  static_assert(kCodelets.size() == static_cast<size_t>(Codelet::MAX) + 1);
  bench_.clear();
  kCodelets.at(static_cast<size_t>(call_.codelet))(*this);
}

}  // namespace willow::sim
