// Sums of products: MatMul, Conv and Attention.
#include <cmath>
#include <limits>

#include "willow/reference/arithmetic.hpp"
#include "willow/reference/elements.hpp"
#include "willow/reference/families.hpp"
#include "willow/reference/steps.hpp"

namespace willow::reference {
namespace {

namespace key = ir::key;
namespace op = ir::op;

/// Three tiles of this many rows and columns fit in a 32 KB L1.
constexpr int64_t kTileSize = 32;

template <class Wide>
using Tile = std::array<std::array<Wide, kTileSize>, kTileSize>;

/// Two axes of a view.
struct Matrix {
  DataType type;
  std::byte* data;
  int64_t width;
  int64_t rowStride;
  int64_t columnStride;

  Matrix(const View& view, int64_t offset, int rowAxis, int columnAxis)
      : type(view.type),
        data(view.as<std::byte>() + offset * widthOf(type)),
        width(widthOf(type)),
        rowStride(view.strides[rowAxis]),
        columnStride(view.strides[columnAxis]) {}
  /// The last two axes, at an index of the others.
  Matrix(const View& view, const Extents& batch)
      : Matrix(view, offsetOf(view, batch), view.rank() - 2, view.rank() - 1) {}

  Run run(int64_t row, int64_t column, int64_t count) const {
    return {type, data + (row * rowStride + column * columnStride) * width, columnStride, count};
  }
  Matrix from(int64_t row, int64_t column) const {
    Matrix part = *this;
    part.data = run(row, column, 0).data;
    return part;
  }
};

template <class Body>
void forEachSpan(int64_t size, int64_t maxCount, const Body& body) {
  for (int64_t first = 0; first < size; first += maxCount) body(first, std::min(maxCount, size - first));
}

/// Adds a[rows, depth] · b[depth, columns.count] to those columns of `sums`.
template <class Wide>
void accumulate(Tile<Wide>& sums, const Matrix& a, const Matrix& b, int64_t rows, int64_t depth, const Steps columns) {
  Tile<Wide> left;
  Tile<Wide> right;
  for (int64_t first = 0; first < depth; first += kTileSize) {
    const int64_t count = std::min(kTileSize, depth - first);
    for (int64_t i = 0; i < rows; ++i) widen(a.run(i, first, count), left[i].data());
    for (int64_t k = 0; k < count; ++k) widen(b.run(first + k, 0, columns.count), right[k].data());
    for (int64_t i = 0; i < rows; ++i) {
      Wide* row = &sums[i][columns.first];
      // Sums stay in registers for the whole depth, several abreast.
      const auto addTo = [&]<int kWidth>(int64_t j) {
        std::array<Wide, kWidth> own;
        std::copy_n(row + j, kWidth, own.begin());
        for (int64_t k = 0; k < count; ++k) {
#pragma GCC unroll 8
          for (int c = 0; c < kWidth; ++c) own[c] += left[i][k] * right[k][j + c];
        }
        std::ranges::copy(own, row + j);
      };
      int64_t j = 0;
      for (; j + 8 <= columns.count; j += 8) addTo.template operator()<8>(j);
      for (; j < columns.count; ++j) addTo.template operator()<1>(j);
    }
  }
}

Extents batchOf(const View& view) { return {view.shape.begin(), view.shape.end() - 2}; }
int64_t rowsOf(const View& view) { return view.shape[view.rank() - 2]; }

View broadcastBatch(const View& view, Extents batch) {
  batch.push_back(rowsOf(view));
  batch.push_back(view.shape.back());
  return broadcast(view, batch);
}

template <class Wide>
void matMulAs(const Call& call) {
  const View& output = call.outputs[0];
  const View a = broadcastBatch(call.inputs[0], batchOf(output));
  const View b = broadcastBatch(call.inputs[1], batchOf(output));
  forEachIndex(batchOf(output), [&](const Extents& batch) {
    const Matrix result(output, batch);
    forEachSpan(rowsOf(output), kTileSize, [&](int64_t row, int64_t rows) {
      forEachSpan(output.shape.back(), kTileSize, [&](int64_t column, int64_t columns) {
        Tile<Wide> sums;
        for (int64_t i = 0; i < rows; ++i) sums[i].fill(0);
        accumulate(sums, Matrix(a, batch).from(row, 0), Matrix(b, batch).from(0, column), rows, a.shape.back(),
                   {0, columns});
        for (int64_t i = 0; i < rows; ++i) narrow(sums[i].data(), result.run(row + i, column, columns));
      });
    });
  });
}

void matMul(const Call& call) { isFloat(call.outputs[0].type) ? matMulAs<double>(call) : matMulAs<uint64_t>(call); }

/// Computes `channels` × `columns` outputs of one group from the index `first` on, as one product for each tap.
void convTile(const Call& call, const Extents& first, int64_t channels, int64_t columns) {
  const View& x = call.inputs[0];
  const View& weights = call.inputs[1];
  const View& bias = call.inputs[2];
  const View& output = call.outputs[0];
  const ir::Ints& strides = call.attributes[key::strides];
  const ir::Ints& dilations = call.attributes[key::dilations];
  const ir::Dims& before = call.attributes[key::before];
  const int64_t group = first[1] / (output.shape[1] / call.attributes[key::groups]);
  const int last = x.rank() - 1;

  Tile<double> sums;
  for (int64_t i = 0; i < channels; ++i) sums[i].fill(read<double>(bias, (first[1] + i) * bias.strides[0]));

  forEachIndex(Extents(weights.shape.begin() + 2, weights.shape.end()), [&](const Extents& tap) {
    int64_t source = first[0] * x.strides[0] + group * weights.shape[1] * x.strides[1];
    int64_t weight = first[1] * weights.strides[0];
    Steps inside;
    for (int axis = 2; axis <= last; ++axis) {
      const int64_t stride = strides[axis - 2];
      const int64_t start = first[axis] * stride + tap[axis - 2] * dilations[axis - 2] - before[axis - 2].offset();
      inside = stepsWithin(start, stride, axis == last ? columns : 1, x.shape[axis]);
      if (inside.count == 0) return;
      source += (start + inside.first * stride) * x.strides[axis];
      weight += tap[axis - 2] * weights.strides[axis];
    }
    Matrix pixels(x, source, 1, last);
    if (inside.count > 1) pixels.columnStride *= strides.back();
    accumulate(sums, Matrix(weights, weight, 0, 1), pixels, channels, weights.shape[1], inside);
  });

  const Matrix result(output, offsetOf(output, first), 1, last);
  for (int64_t i = 0; i < channels; ++i) narrow(sums[i].data(), result.run(i, 0, columns));
}

void conv(const Call& call) {
  const Extents& shape = call.outputs[0].shape;
  const int64_t groups = call.attributes[key::groups];
  const int64_t channelsPerGroup = shape[1] / groups;
  Extents rows = shape;
  rows[1] = groups;
  rows.back() = 1;
  forEachIndex(rows, [&](const Extents& row) {
    Extents first = row;
    forEachSpan(channelsPerGroup, kTileSize, [&](int64_t channel, int64_t channels) {
      forEachSpan(shape.back(), kTileSize, [&](int64_t column, int64_t columns) {
        first[1] = row[1] * channelsPerGroup + channel;
        first.back() = column;
        convTile(call, first, channels, columns);
      });
    });
  });
}

double dotRows(const Matrix& a, int64_t rowOfA, const Matrix& b, int64_t rowOfB, int64_t depth) {
  double sum = 0;
  forEachSpan(depth, kBlockSize, [&](int64_t first, int64_t count) {
    const Block<double> left(a.run(rowOfA, first, count));
    const Block<double> right(b.run(rowOfB, first, count));
    for (int64_t i = 0; i < count; ++i) sum += left[i] * right[i];
  });
  return sum;
}

/// Sets `result` to the rows of `values`, weighted by the softmax of their scores. It has no room to keep the scores.
template <class Score>
void averageRows(const Matrix& values, int64_t rows, const Score& score, bool zeroNaNs, const Run& result) {
  double peak = -std::numeric_limits<double>::infinity();
  for (int64_t row = 0; row < rows; ++row) peak = larger(peak, score(row));
  // Without a finite peak, every probability is NaN. Zeros in their place still meet the values, which may be infinite.
  const bool zeroed = zeroNaNs && !std::isfinite(peak);
  std::array<double, kBlockSize> sums{};
  double total = zeroed ? 1 : 0;
  for (int64_t row = 0; row < rows; ++row) {
    const double weight = zeroed ? 0 : std::exp(score(row) - peak);
    const Block<double> value(values.run(row, 0, result.count));
    for (int64_t i = 0; i < result.count; ++i) sums[i] += weight * value[i];
    total += weight;
  }
  for (int64_t i = 0; rows > 0 && i < result.count; ++i) sums[i] /= total;
  narrow(sums.data(), result);
}

void attention(const Call& call) {
  const View& output = call.outputs[0];
  const int64_t depth = call.inputs[0].shape.back();
  const int64_t keyCount = rowsOf(call.inputs[1]);
  const double scale = call.attributes[key::scale];
  const bool zeroNaNs = call.attributes[key::zeroNaNs];
  Extents scoresShape = output.shape;
  scoresShape.back() = keyCount;
  double zero = 0;
  const View mask =
      broadcast(call.inputs.size() > 3 ? call.inputs[3] : View{DataType::DOUBLE, {}, {}, &zero}, scoresShape);

  forEachIndex(batchOf(output), [&](const Extents& batch) {
    const Matrix queries(call.inputs[0], batch);
    const Matrix keys(call.inputs[1], batch);
    const Matrix values(call.inputs[2], batch);
    const Matrix masks(mask, batch);
    for (int64_t query = 0; query < rowsOf(output); ++query) {
      const auto score = [&](int64_t row) {
        return scale * dotRows(queries, query, keys, row, depth) + Block<double>(masks.run(query, row, 1))[0];
      };
      forEachSpan(output.shape.back(), kBlockSize, [&](int64_t column, int64_t columns) {
        averageRows(values.from(0, column), keyCount, score, zeroNaNs,
                    Matrix(output, batch).run(query, column, columns));
      });
    }
  });
}

constexpr OpEvaluator kEvaluators[] = {{&op::MatMul, matMul}, {&op::Conv, conv}, {&op::Attention, attention}};

}  // namespace

std::span<const OpEvaluator> productEvaluators() { return kEvaluators; }

}  // namespace willow::reference
