// Reading and writing the elements of strided views, whatever their type: what all evaluators are built on.
//
// Arithmetic happens in a wide type, which is double, int64_t or uint64_t. Runs of elements are widened to it and
// narrowed from it, so no evaluator is compiled for each element type.
#pragma once

#include <array>
#include <cstddef>
#include <span>
#include <utility>

#include "willow/support/view.hpp"

namespace willow::reference {

/// Evenly spaced elements.
struct Run {
  DataType type = DataType::UNDEFINED;
  std::byte* data = nullptr;
  /// In elements.
  int64_t stride = 0;
  int64_t count = 0;
};

/// In bytes. Throws for elements that share a byte.
int64_t widthOf(DataType type);

/// Floats truncate to integers and saturate, with NaN as zero. Integers wrap, and nonzero is true.
template <class Wide>
void widen(const Run& from, Wide* to);
template <class Wide>
void narrow(const Wide* from, const Run& to);

/// Returns `visitor(Wide{})` for the wide type that holds every value of `type`.
template <class Visitor>
void visitWide(DataType type, const Visitor& visitor) {
  if (isFloat(type)) return visitor(double{});
  if (type == DataType::UINT64) return visitor(uint64_t{});
  return visitor(int64_t{});
}

/// Long enough to hide the cost of choosing a type, and short enough that a few blocks stay in L1.
inline constexpr int64_t kBlockSize = 256;

/// A run of at most kBlockSize elements, widened.
template <class Wide>
struct Block {
  explicit Block(const Run& run) { widen(run, values.data()); }
  Wide operator[](int64_t index) const { return values[index]; }

  std::array<Wide, kBlockSize> values;
};

/// Steps through views of one shape together, in row-major order and in the longest runs that their strides allow.
class Runs {
 public:
  Runs(std::initializer_list<const View*> views, int64_t maxLength);

  /// Moves to the first run, or the next. False when there is none.
  bool next();
  int64_t length() const { return runs_[0].count; }
  const Run& operator[](size_t view) const { return runs_[view]; }

 private:
  /// BatchNorm's five inputs and its output.
  static constexpr size_t kMaxViews = 6;
  struct Axis {
    int64_t size = 1;
    int64_t position = 0;
    std::array<int64_t, kMaxViews> byteStrides{};
  };

  void move(Axis& axis, int64_t steps);

  SmallVector<Run, kMaxViews> runs_;
  /// Innermost first, with neighbours merged where every view allows it.
  SmallVector<Axis, 8> axes_;
  int64_t maxLength_;
  bool empty_ = false;
};

/// The position of an index, in elements from `view.data`. A short index leaves the last axes at zero.
int64_t offsetOf(const View& view, const Extents& index);
/// The elements along `axis` from `offset` on.
Run runOf(const View& view, int64_t offset, int axis, int64_t count);
/// The same layout, `offset` elements further on.
View shifted(View view, int64_t offset);
/// `count` positions from `start` along one axis.
View narrowed(View view, int axis, int64_t start, int64_t count);
/// Repeats the view to a shape that it broadcasts to.
View broadcast(const View& view, const Extents& shape);
/// Copies between views of one shape and element width.
void copy(const View& from, const View& to);
void copy(const Run& from, const Run& to);

template <class Wide>
Wide read(const View& view, int64_t offset) {
  Wide value;
  widen({view.type, view.as<std::byte>() + offset * widthOf(view.type), 0, 1}, &value);
  return value;
}

template <class Wide>
void write(const View& view, int64_t offset, Wide value) {
  narrow(&value, {view.type, view.as<std::byte>() + offset * widthOf(view.type), 0, 1});
}

/// Moves to the next index in row-major order. False after the last.
bool advance(Extents& index, const Extents& shape);

template <class Body>
void forEachIndex(const Extents& shape, const Body& body) {
  if (std::ranges::find(shape, 0) != shape.end()) return;
  Extents index(shape.size(), 0);
  do body(index);
  while (advance(index, shape));
}

/// Calls `body(part…)` for each position of the axes that are not `inner`. A part is what its view holds there.
template <class Body, class... Views>
void forEachPart(std::span<const int64_t> inner, const Body& body, const View& first, const Views&... others) {
  Extents outer = first.shape;
  for (const int64_t axis : inner) outer[axis] = 1;
  forEachIndex(outer, [&](const Extents& index) {
    const auto partOf = [&](const View& view) {
      View part = shifted(view, offsetOf(view, index));
      for (size_t axis = 0; axis < outer.size(); ++axis) {
        if (outer[axis] != 1) part.shape[axis] = 1;
      }
      return part;
    };
    body(partOf(first), partOf(others)...);
  });
}

/// Calls `body(element)` in row-major order.
template <class Wide, class Body>
void forEachElement(const View& view, const Body& body) {
  for (Runs runs({&view}, kBlockSize); runs.next();) {
    const Block<Wide> block(runs[0]);
    for (int64_t i = 0; i < runs.length(); ++i) body(block[i]);
  }
}

/// Sets each element of `output` to `function` of the elements of `inputs` there. All have one shape.
template <class Wide, class Function, class... Views>
void mapElements(const View& output, const Function& function, const Views&... inputs) {
  std::array<Wide, kBlockSize> results;
  for (Runs runs({&output, &inputs...}, kBlockSize); runs.next();) {
    const auto apply = [&, length = runs.length()](const auto&... blocks) {
      for (int64_t i = 0; i < length; ++i) results[i] = static_cast<Wide>(function(blocks[i]...));
    };
    [&]<size_t... I>(std::index_sequence<I...>) {
      apply(Block<Wide>(runs[I + 1])...);
    }(std::index_sequence_for<Views...>());
    narrow(results.data(), runs[0]);
  }
}

}  // namespace willow::reference
