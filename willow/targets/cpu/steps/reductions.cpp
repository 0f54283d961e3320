// The steps that look along whole axes: reductions, softmax and the statistics of norms.
#include <cmath>

#include "willow/ir/series_ops.hpp"
#include "willow/kernels/reduce.hpp"
#include "willow/targets/cpu/ops.hpp"
#include "willow/targets/cpu/steps/geometry.hpp"
#include "willow/targets/cpu/steps/steps.hpp"

namespace willow::cpu {
namespace {

/// Long columns are summed in chunks of this many rows, so that threads can share them and the order stays fixed.
constexpr int64_t kChunkRows = 256;
/// The same for one long row.
constexpr int64_t kChunkElements = 8192;
/// Columns are shared out in whole cache lines.
constexpr int64_t kColumnGranule = 16;
/// Cycles for each vector: to fold it, to take its statistics and normalise it, and to take its softmax.
constexpr double kFoldCycles = 2, kNormCycles = 6, kSoftmaxCycles = 14;

int64_t tasksFor(const Request& request, double vectorCycles) {
  return taskCount(
      static_cast<double>(request.inputs[0].size()) / static_cast<double>(lanesOf(request.isa)) * vectorCycles,
      request.threads);
}

/// An op along some axes, as a stack of matrices with unit column stride. Those axes are either each matrix's columns
/// or its rows, whichever the input's layout has.
struct Matrices {
  Matrices(const Request& request, const ir::Ints& axes) : Matrices({request.inputs[0], request.outputs[0]}, axes) {}

  Matrices(const std::array<View, 2>& views, const ir::Ints& axes)
      : nest(LoopNest::inMemoryOrder(views, [&](int64_t axis) { return std::ranges::count(axes, axis) == 0; })) {
    const LoopNest inner =
        LoopNest::inMemoryOrder({views.data(), 1}, [&](int64_t axis) { return std::ranges::count(axes, axis) > 0; });
    const int64_t length = inner.count(), inputStride = inner.innermost().strides[0];
    const int64_t outputStride = axes.size() == 1 ? views[1].strides[axes[0]] : 0;
    // The axis that was to be innermost may have size 1 in this run, and leave another one so in the input alone.
    const bool outputHasRows = axes.size() != 1 || views[1].shape[axes[0]] == 1 || outputStride == 1;
    alongRows = inputStride == 1 && length > 1 && outputHasRows;
    const auto& [size, strides] = nest.innermost();
    const Loop across = nest.takeInnermostIf(alongRows || (strides[0] == 1 && strides[1] == 1));
    rows = alongRows ? across.size : length;
    columns = alongRows ? length : across.size;
    input = planeOf(views[0], alongRows ? across.strides[0] : inputStride, 1);
    output = planeOf(views[1], alongRows ? across.strides[1] : outputStride, 1);
  }

  Plane inputAt(const Frame& frame, int64_t turn) const {
    return withData(input, frame.inputs[0], nest.offsetOf(0, turn));
  }
  Plane outputAt(const Frame& frame, int64_t turn) const {
    return withData(output, frame.outputs[0], nest.offsetOf(1, turn));
  }

  /// Shares out whole rows, or whole columns. `body(frame, input, output, rows, columns)` does one block.
  template <class Body>
  Phase share(int64_t tasks, Body body) const {
    const Blocks blocks(nest.count(), alongRows ? rows : 1, columns, tasks, alongRows ? 0 : kColumnGranule);
    return {blocks.tasks(), [=, *this](int64_t task, const Frame& frame) {
              blocks.visit(task, [&](int64_t turn, Range blockRows, Range blockColumns) {
                body(frame, inputAt(frame, turn).at(blockRows.begin, blockColumns.begin),
                     outputAt(frame, turn).at(blockRows.begin, blockColumns.begin), alongRows ? blockRows.size() : rows,
                     blockColumns.size());
              });
            }};
  }

  LoopNest nest;
  bool alongRows;
  int64_t rows, columns;
  Plane input, output;
};

/// Calls `body(frame, turn, chunk, rows, columns)` for each chunk of the rows of `turns` matrices.
template <class Body>
Phase byChunks(int64_t turns, int64_t rows, int64_t columns, int64_t tasks, Body body) {
  const Blocks blocks(turns, ceilDiv(rows, kChunkRows), columns, tasks, kColumnGranule);
  return {blocks.tasks(), [=](int64_t task, const Frame& frame) {
            blocks.visit(task, [&](int64_t turn, Range chunks, Range blockColumns) {
              for (int64_t chunk = chunks.begin; chunk < chunks.end; ++chunk) {
                body(frame, turn, chunk, Range{chunk * kChunkRows, std::min(rows, (chunk + 1) * kChunkRows)},
                     blockColumns);
              }
            });
          }};
}

/// Folds all of a dense tensor of floats, in one way or else to its Min and its Max.
Kernel foldAll(const Request& request, const std::vector<Reduction>& folds) {
  const int64_t size = request.inputs[0].size(), chunks = ceilDiv(size, kChunkElements);
  const int64_t tasks = std::min(tasksFor(request, kFoldCycles), std::max<int64_t>(chunks, 1));
  const auto first = [=, isa = request.isa](int64_t task, const Frame& frame) {
    const Range own = partOf(chunks, tasks, task);
    for (int64_t chunk = own.begin; chunk < own.end; ++chunk) {
      float *x = static_cast<float*>(frame.inputs[0]) + chunk * kChunkElements,
            *found = reinterpret_cast<float*>(frame.shared) + chunk;
      const int64_t count = std::min(kChunkElements, size - chunk * kChunkElements);
      if (folds.size() == 1) {
        foldRows(isa, folds[0], {x}, 1, count, 1, found, 0);
      } else {
        std::tie(found[0], found[chunks]) = std::tuple_cat(extremesOf(isa, x, count));
      }
    }
  };
  const auto second = [=, isa = request.isa](int64_t, const Frame& frame) {
    for (size_t i = 0; i < folds.size(); ++i) {
      foldRows(isa, folds[i], {reinterpret_cast<float*>(frame.shared) + i * chunks}, 1, chunks,
               folds[i] == Reduction::Mean ? static_cast<float>(size) : 1, static_cast<float*>(frame.outputs[i]), 0);
    }
  };
  return {{{tasks, first}, {1, second}}, 0, chunks * std::ssize(folds) * int64_t{sizeof(float)}};
}

}  // namespace

Kernel makeExtremes(const Request& request) { return foldAll(request, {Reduction::Min, Reduction::Max}); }

Kernel makeReduce(const Request& request) {
  const Matrices matrices(request, request[key::axes]);
  const View& output = request.outputs[0];
  if (output.size() == 1 && output.type == DataType::FLOAT && matrices.alongRows &&
      matrices.columns > 2 * kChunkElements)
    return foldAll(request, {request[key::reduction]});
  const int64_t length = matrices.alongRows ? matrices.columns : matrices.rows, tasks = tasksFor(request, kFoldCycles);
  const double divisor = request[key::reduction] == ir::Reduction::Mean ? static_cast<double>(length) : 1;
  const auto fold = [isa = request.isa, reduction = request[key::reduction], alongRows = matrices.alongRows](
                        const Plane& input, int64_t rows, int64_t columns, double by, const Plane& output) {
    if (input.type != DataType::FLOAT) return foldWide(isa, reduction, alongRows, input, rows, columns, by, output);
    alongRows
        ? foldRows(isa, reduction, input, rows, columns, static_cast<float>(by), output.floats(), output.rowStride)
        : foldColumns(isa, reduction, input, rows, columns, static_cast<float>(by), output.floats());
  };
  if (matrices.alongRows || length <= kChunkRows) {
    return {{matrices.share(tasks, [=](const Frame&, const Plane& input, const Plane& output, int64_t rows,
                                       int64_t columns) { fold(input, rows, columns, divisor, output); })}};
  }

  const int64_t turns = matrices.nest.count(), chunks = ceilDiv(length, kChunkRows), columns = matrices.columns;
  const Plane partial = planeOf(request.outputs[0], columns, 1, chunks * columns);
  const Phase first = byChunks(turns, length, columns, tasks,
                               [=](const Frame& frame, int64_t turn, int64_t chunk, Range rows, Range block) {
                                 fold(matrices.inputAt(frame, turn).at(rows.begin, block.begin), rows.size(),
                                      block.size(), 1, withData(partial, frame.shared).at(chunk, block.begin, turn));
                               });
  const Phase second{1, [=](int64_t, const Frame& frame) {
                       for (int64_t turn = 0; turn < turns; ++turn) {
                         fold(withData(partial, frame.shared).at(0, 0, turn), chunks, columns, divisor,
                              matrices.outputAt(frame, turn));
                       }
                     }};
  return {{first, second}, 0, turns * partial.imageStride * partial.elementBytes};
}

Kernel makeArgExtreme(const Request& request) {
  const Matrices matrices(request, {1});
  const auto find = matrices.alongRows ? kernels::findInRows : kernels::findInColumns;
  return {{matrices.share(
      tasksFor(request, 2 * kFoldCycles),
      [=, isa = request.isa, extreme = request[key::largest] ? Reduction::Max : Reduction::Min,
       last = request[key::fromEnd]](const Frame&, const Plane& input, const Plane& output, int64_t rows,
                                     int64_t columns) { find(isa, extreme, last, input, rows, columns, output); })}};
}

Kernel makeSoftmax(const Request& request, bool logarithmic) {
  const Matrices matrices(request, {request[key::axis]});
  const auto softmax = matrices.alongRows ? kernels::softmaxRows : kernels::softmaxColumns;
  return {{matrices.share(
      tasksFor(request, kSoftmaxCycles),
      [=, isa = request.isa](const Frame&, const Plane& input, const Plane& output, int64_t rows, int64_t columns) {
        softmax(isa, logarithmic, input, output, rows, columns);
      })}};
}

Kernel makeLayerNorm(const Request& request) {
  const std::array views{request.inputs[0], request.outputs[0]};
  LoopNest nest = LoopNest::inMemoryOrder(views, [&](int64_t axis) { return axis + 1 < views[0].rank(); });
  const Loop rows = nest.takeInnermost();
  const Blocks blocks(nest.count(), rows.size, views[0].shape.back(), tasksFor(request, kNormCycles));
  return {{{blocks.tasks(), [=, isa = request.isa, epsilon = static_cast<float>(request[key::epsilon])](
                                int64_t task, const Frame& frame) {
              blocks.visit(task, [&](int64_t turn, Range blockRows, Range columns) {
                const auto at = [&](size_t i, void* data) {
                  return Plane{data, rows.strides[i]}.shifted(nest.offsetOf(i, turn)).at(blockRows.begin, 0);
                };
                normalizeRows(isa, at(0, frame.inputs[0]), static_cast<const float*>(frame.inputs[1]),
                              static_cast<const float*>(frame.inputs[2]), epsilon, at(1, frame.outputs[0]),
                              blockRows.size(), columns.size());
              });
            }}}};
}

Kernel makeMoments(const Request& request) {
  const View& x = request.inputs[0];
  const int64_t images = x.shape[0], channels = x.shape[1], pixels = elementCount(spanOf(x.shape).subspan(2));
  const int64_t chunks = ceilDiv(pixels, kChunkRows);
  // A row for each chunk: its means, and then its sums of squares.
  const Plane partial{nullptr, 2 * channels, 1, chunks * 2 * channels};
  const Phase measure =
      byChunks(images, pixels, channels, tasksFor(request, kNormCycles),
               [=, isa = request.isa, input = pixelPlaneOf(x)](const Frame& frame, int64_t image, int64_t chunk,
                                                               Range rows, Range block) {
                 float* means = withData(partial, frame.shared).at(chunk, block.begin, image).floats();
                 columnMoments(isa, withData(input, frame.inputs[0]).at(rows.begin, block.begin, image), rows.size(),
                               block.size(), means, means + channels);
               });

  const auto combine = [=, epsilon = request[key::epsilon], members = request[key::members],
                        scaleStride = request.inputs[1].strides[0], means = pixelPlaneOf(request.outputs[0]),
                        factors = pixelPlaneOf(request.outputs[1])](int64_t image, const Frame& frame) {
    const Plane found = withData(partial, frame.shared).at(0, 0, image);
    const auto sizeOf = [&](int64_t chunk) {
      return static_cast<double>(std::min(kChunkRows, pixels - chunk * kChunkRows));
    };
    for (int64_t first = 0; first < channels; first += members) {
      const auto average = [&](const auto& term) {
        double sum = 0;
        for (int64_t chunk = 0; chunk < chunks; ++chunk) {
          for (const float& mean : std::span(found.floats(chunk) + first, members)) sum += term(&mean, sizeOf(chunk));
        }
        return sum / static_cast<double>(pixels * members);
      };
      const double mean = average([](const float* part, double size) { return *part * size; });
      const double variance = average(
          [&](const float* part, double size) { return part[channels] + (*part - mean) * (*part - mean) * size; });
      for (int64_t channel = first; channel < first + members; ++channel) {
        const double scale = static_cast<const float*>(frame.inputs[1])[channel * scaleStride];
        *withData(means, frame.outputs[0]).at(0, channel, image).floats() = static_cast<float>(mean);
        *withData(factors, frame.outputs[1]).at(0, channel, image).floats() =
            static_cast<float>(scale / std::sqrt(variance + epsilon));
      }
    }
  };
  return {{measure, {images, combine}}, 0, images * partial.imageStride * partial.elementBytes};
}

}  // namespace willow::cpu
