#include "willow/targets/tile/mapping.hpp"

#include <algorithm>
#include <utility>

#include "willow/ir/editor.hpp"

namespace willow::tile {
namespace {

/// Neighbouring axes of one shape, and those of another, that hold the same elements. Neither has any of size 1.
struct AxisGroup {
  ir::Ints from, to;
};

std::vector<AxisGroup> matchAxes(const Extents& from, const Extents& to) {
  std::vector<AxisGroup> groups;
  int64_t fromSize = 1, toSize = 1;
  for (int64_t i = 0, j = 0; i < std::ssize(from) || j < std::ssize(to);) {
    const bool takeFrom = j == std::ssize(to) || (i < std::ssize(from) && fromSize <= toSize);
    const int64_t axis = takeFrom ? i++ : j++, size = (takeFrom ? from : to)[axis];
    if (size == 1) continue;
    if (fromSize == toSize) groups.emplace_back();
    (takeFrom ? groups.back().from : groups.back().to).push_back(axis);
    (takeFrom ? fromSize : toSize) *= size;
  }
  return groups;
}

/// Elements that follow one another in a group's row-major order, and lie one stride apart in memory.
struct Run {
  Range elements;
  int64_t offset, stride;
};

std::vector<Run> runsOf(const Piece& piece, const Extents& shape, const ir::Ints& axes) {
  // The innermost axes make one run for as long as each is whole and its stride carries on into the next.
  size_t outer = axes.size() - 1;
  int64_t length = piece.box[axes[outer]].size(), extent = shape[axes[outer]];
  const int64_t stride = piece.strides[axes[outer]];
  for (; outer > 0 && length == extent && piece.strides[axes[outer - 1]] == stride * length; --outer) {
    length *= piece.box[axes[outer - 1]].size();
    extent *= shape[axes[outer - 1]];
  }
  Extents counts(axes.size(), 1), index(axes.size());
  for (size_t i = 0; i < outer; ++i) counts[i] = piece.box[axes[i]].size();
  std::vector<Run> runs;
  do {
    int64_t first = 0, offset = 0;
    for (size_t i = 0; i < axes.size(); ++i) {
      first = first * shape[axes[i]] + piece.box[axes[i]].begin + index[i];
      offset += index[i] * piece.strides[axes[i]];
    }
    runs.push_back({{first, first + length}, offset, stride});
  } while (advance(index, counts));
  return runs;
}

/// Adds the boxes that a run makes along `axes` of `shape`, each otherwise like `rest`.
void addBoxes(const Piece& rest, const Run& run, const Extents& shape, const ir::Ints& axes,
              std::vector<Piece>& pieces) {
  const Extents sizes = ir::permuted(shape, axes), steps = rowMajorStrides(spanOf(sizes));
  for (int64_t next = run.elements.begin; next < run.elements.end;) {
    // The outermost axis along which whole steps fit.
    size_t level = 0;
    while (next % steps[level] != 0 || run.elements.end - next < steps[level]) ++level;
    const int64_t count =
        std::min((run.elements.end - next) / steps[level], sizes[level] - next / steps[level] % sizes[level]);
    Piece& piece = pieces.emplace_back(rest);
    piece.offset += run.offset + (next - run.elements.begin) * run.stride;
    for (size_t i = 0; i < axes.size(); ++i) {
      const int64_t begin = next / steps[i] % sizes[i];
      piece.box[axes[i]] = {begin, begin + (i < level ? 1 : i == level ? count : sizes[i])};
      piece.strides[axes[i]] = steps[i] * run.stride;
    }
    next += count * steps[level];
  }
}

/// Groups keep their places in memory, and axes of size 1 go first.
ir::Ints orderAfterReshape(const Mapping& x, std::vector<AxisGroup> groups, const Extents& shape) {
  const ir::Ints place = ir::inversePermutation(x.order);
  std::ranges::stable_sort(groups, {},
                           [&](const AxisGroup& group) { return std::ranges::max(ir::permuted(place, group.from)); });
  ir::Ints order = ir::identityPermutation(std::ssize(shape));
  std::erase_if(order, [&](int64_t axis) { return shape[axis] != 1; });
  for (const AxisGroup& group : groups) order.insert(order.end(), group.to.begin(), group.to.end());
  return order;
}

int64_t ceilQuotient(int64_t a, int64_t b) { return -ir::applyAtom(ir::Atom::Kind::FloorDiv, -a, b); }

}  // namespace

Extents sizesOf(const Box& box) {
  Extents sizes;
  for (const Range& range : box) sizes.push_back(range.size());
  return sizes;
}

Box wholeBox(const Extents& shape) {
  Box box;
  for (const int64_t size : shape) box.push_back({0, size});
  return box;
}

bool isEmpty(const Box& box) {
  return std::ranges::any_of(box, [](Range range) { return range.size() <= 0; });
}

int64_t bytesIn(DataType type, const Box& box) { return byteCount(type, spanOf(sizesOf(box))); }

Piece Piece::dense(const Box& box, int buffer) { return {box, buffer, 0, rowMajorStrides(spanOf(sizesOf(box)))}; }

Piece Piece::clippedTo(const Box& bounds) const {
  Piece part = *this;
  for (size_t axis = 0; axis < box.size(); ++axis) {
    part.box[axis] = {std::max(box[axis].begin, bounds[axis].begin), std::min(box[axis].end, bounds[axis].end)};
    part.offset += (part.box[axis].begin - box[axis].begin) * strides[axis];
  }
  return part;
}

Mapping Mapping::dense(DataType type, const Extents& shape, int buffer) {
  Mapping x{type, shape, {}, kHost, ir::identityPermutation(std::ssize(shape))};
  if (elementCount(spanOf(shape)) > 0) x.pieces.push_back(Piece::dense(wholeBox(shape), buffer));
  return x;
}

Mapping transposed(Mapping x, const ir::Ints& permutation) {
  if (std::ranges::is_sorted(permutation)) return x;
  x.shape = ir::permuted(x.shape, permutation);
  x.order = ir::permuted(ir::inversePermutation(permutation), x.order);
  if (x.grid)
    x.grid = {ir::permuted(x.grid->parts, permutation), ir::permuted(x.grid->tileSteps, permutation),
              x.grid->firstTile};
  for (Piece& piece : x.pieces) {
    piece.box = ir::permuted(piece.box, permutation);
    piece.strides = ir::permuted(piece.strides, permutation);
  }
  return x;
}

Mapping reshaped(const Mapping& x, const Extents& shape) {
  if (x.shape == shape) return x;
  if (x.pieces.empty()) return Mapping::dense(x.type, shape, 0);
  const std::vector<AxisGroup> groups = matchAxes(x.shape, shape);
  Mapping result{x.type, shape, {}, x.chip, orderAfterReshape(x, groups, shape)};
  std::vector<Piece> parts, finer;
  for (const Piece& piece : x.pieces) {
    parts = {{Box(shape.size(), {0, 1}), piece.buffer, piece.offset, Extents(shape.size())}};
    for (const AxisGroup& group : groups) {
      finer.clear();
      for (const Run& run : runsOf(piece, x.shape, group.from)) {
        for (const Piece& part : parts) addBoxes(part, run, shape, group.to, finer);
      }
      parts.swap(finer);
    }
    std::ranges::move(parts, std::back_inserter(result.pieces));
  }
  if (x.grid &&
      std::ranges::all_of(groups, [](const AxisGroup& group) { return group.from.size() + group.to.size() == 2; })) {
    result.grid = {Extents(shape.size(), 1), Extents(shape.size()), x.grid->firstTile};
    for (const auto& [from, to] : groups) {
      result.grid->parts[to[0]] = x.grid->parts[from[0]];
      result.grid->tileSteps[to[0]] = x.grid->tileSteps[from[0]];
    }
  }
  return result;
}

Mapping withRank(const Mapping& x, int rank) {
  Extents shape = x.shape;
  shape.insert(shape.begin(), rank - x.rank(), 1);
  return reshaped(x, shape);
}

Mapping expanded(const Mapping& x, const Extents& shape) {
  Mapping result = withRank(x, static_cast<int>(shape.size()));
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (std::exchange(result.shape[axis], shape[axis]) == shape[axis]) continue;
    result.grid.reset();
    for (Piece& piece : result.pieces) {
      piece.box[axis] = {0, shape[axis]};
      piece.strides[axis] = 0;
    }
  }
  return result;
}

Mapping sliced(const Mapping& x, const ir::Ints& starts, const ir::Ints& steps, const Extents& shape) {
  Mapping result{x.type, shape, {}, x.chip, x.order};
  for (Piece piece : x.pieces) {
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      const auto [begin, end] = piece.box[axis];
      const int64_t start = starts[axis], step = steps[axis];
      // The results i for which start + i·step lies in the box.
      const Range kept = step > 0 ? Range{ceilQuotient(begin - start, step), ceilQuotient(end - start, step)}
                                  : Range{ceilQuotient(end - 1 - start, step), ceilQuotient(begin - 1 - start, step)};
      piece.box[axis] = {std::max<int64_t>(kept.begin, 0), std::min(kept.end, shape[axis])};
      if (piece.box[axis].size() > 0)
        piece.offset += (start + piece.box[axis].begin * step - begin) * piece.strides[axis];
      if (piece.box[axis].size() > 1) piece.strides[axis] *= step;
    }
    if (!isEmpty(piece.box)) result.pieces.push_back(std::move(piece));
  }
  return result;
}

Mapping concatenated(const std::vector<Mapping>& parts, int64_t axis) {
  const Mapping& main = *std::ranges::max_element(parts, {}, [](const Mapping& part) { return part.pieces.size(); });
  Mapping result{main.type, main.shape, {}, main.chip, main.order};
  result.shape[axis] = 0;
  for (const Mapping& part : parts) {
    for (const Piece& piece : part.pieces) {
      Range& range = result.pieces.emplace_back(piece).box[axis];
      range = {range.begin + result.shape[axis], range.end + result.shape[axis]};
    }
    result.shape[axis] += part.shape[axis];
  }
  return result;
}

}  // namespace willow::tile
