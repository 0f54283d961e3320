// What the steps that end in the matrix kernel share: their epilogue, and how a product is cut into tasks.
#pragma once

#include "willow/kernels/matmul.hpp"
#include "willow/targets/cpu/steps/loops.hpp"
#include "willow/targets/cpu/steps/steps.hpp"

namespace willow::cpu {

/// By the attributes `method` and `codes`.
kernels::Packing packingOf(const Request& request, int64_t depth, int64_t columns);
/// The view's last two axes. It has no data yet.
Plane matrixOf(const View& view);

/// The view with leading axes added and stretched to match `leading`. Its last `own` axes stay as they are.
View withLeadingAxes(View view, std::span<const int64_t> leading, int own);

/// The output and then the epilogue's operands, all of the output's shape: the views of a sink's planes.
std::vector<View> sinkViewsOf(const Request& request);

/// A step's sink, less its data.
class SinkShape {
 public:
  SinkShape(const Request& request, std::vector<Plane> planes);

  /// `offsetOf(i)` is where plane i starts in its operand.
  template <class OffsetOf>
  kernels::Sink in(const Frame& frame, const OffsetOf& offsetOf) const {
    kernels::Sink sink{&epilogue_, hasBias_ ? static_cast<const float*>(frame.inputs[2]) : nullptr};
    for (size_t i = 0; i < planes_.size(); ++i) {
      sink.planes.push_back(
          withData(planes_[i], i == 0 ? frame.outputs[0] : frame.inputs[kFirstOperand + i], offsetOf(i)));
    }
    return sink;
  }
  kernels::Sink in(const Frame& frame) const {
    return in(frame, [](size_t) { return 0; });
  }

 private:
  static constexpr size_t kFirstOperand = 2;

  kernels::Epilogue epilogue_;
  bool hasBias_;
  std::vector<Plane> planes_;
};

/// `turns` products of the same sizes, each cut into blocks of rows and of panels.
class ProductTasks {
 public:
  struct Task {
    int64_t turn;
    Range rows, panels;
  };

  struct Costs {
    /// Of all the work on one row.
    double rowCycles;
    /// The floats that a block reads again for each panel, for each of its rows.
    int64_t rowFloats;
    /// The floats of weights that each block of rows reads.
    int64_t weightFloats;
    /// Whether a task prepares its rows, which tasks with the same rows would repeat.
    bool preparesRows = false;
  };

  ProductTasks(const kernels::Packing& packing, int64_t turns, int64_t rows, const Costs& costs, int threads);

  int64_t count() const { return turns_ * rowParts_ * panelParts_; }
  int64_t mostRows() const { return std::min(rows_, ceilDiv(ceilDiv(rows_, granule_), rowParts_) * granule_); }
  Task operator[](int64_t task) const {
    const int64_t within = task % (rowParts_ * panelParts_);
    return {task / (rowParts_ * panelParts_),
            partOf(rows_, rowParts_, panelsOutermost_ ? within % rowParts_ : within / panelParts_, granule_),
            partOf(panels_, panelParts_, panelsOutermost_ ? within / rowParts_ : within % panelParts_)};
  }

 private:
  int64_t turns_, rows_, panels_, granule_;
  int64_t rowParts_ = 1, panelParts_ = 1;
  bool panelsOutermost_ = false;
};

/// The cycles that the matrix kernel takes for one row.
double rowCyclesOf(const kernels::Packing& packing);
/// `Costs::rowFloats`, for rows that each bring that many new floats of input.
int64_t rowFloatsOf(const kernels::Packing& packing, int64_t inputFloats);

/// A product whose left operand and sink have their last axis as columns, and whose other axes agree. `packed` has
/// those axes too, and a stride of zero along the ones that share a matrix.
Kernel makeProduct(const Request& request, const kernels::Packing& packing, const View& left, const View& packed,
                   std::vector<View> sinkViews, decltype(&kernels::multiply) product = kernels::multiply);

}  // namespace willow::cpu
