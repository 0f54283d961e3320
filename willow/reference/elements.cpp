#include "willow/reference/elements.hpp"

#include <cmath>
#include <cstring>
#include <limits>

#include "willow/support/visit_type.hpp"

namespace willow::reference {
namespace {

/// A transposing copy takes this many columns at a time, so that the cache lines that it reads stay in L1.
constexpr int64_t kTransposeColumns = 32;

template <class To, class From>
To convert(From value) {
  if constexpr (std::is_class_v<From>) {
    return convert<To>(static_cast<float>(value));
  } else if constexpr (std::is_class_v<To>) {
    return To(static_cast<double>(value));
  } else if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To> && !std::is_same_v<To, bool>) {
    using Limits = std::numeric_limits<To>;
    if (std::isnan(value)) return 0;
    if (value >= static_cast<From>(Limits::max())) return Limits::max();
    return value <= static_cast<From>(Limits::min()) ? Limits::min() : static_cast<To>(value);
  } else {
    return static_cast<To>(value);
  }
}

template <int64_t Width>
void copyElements(const Run from, const Run to) {
  for (int64_t i = 0; i < to.count; ++i) {
    std::memcpy(to.data + i * to.stride * Width, from.data + i * from.stride * Width, Width);
  }
}

}  // namespace

int64_t widthOf(DataType type) {
  const int bits = bitsOf(type);
  if (bits < 8) fail("the element type {} is not supported", type);
  return bits / 8;
}

template <class Wide>
void widen(const Run& from, Wide* to) {
  visitType(from.type, [to, data = from.data, stride = from.stride, count = from.count]<class T>(T) {
    // A bool from a file or a caller may hold any byte.
    using Stored = std::conditional_t<std::is_same_v<T, bool>, uint8_t, T>;
    const auto* elements = reinterpret_cast<const Stored*>(data);
    for (int64_t i = 0; i < count; ++i) to[i] = convert<Wide>(static_cast<T>(elements[i * stride]));
  });
}

template <class Wide>
void narrow(const Wide* from, const Run& to) {
  visitType(to.type, [from, data = to.data, stride = to.stride, count = to.count]<class T>(T) {
    auto* elements = reinterpret_cast<T*>(data);
    for (int64_t i = 0; i < count; ++i) elements[i * stride] = convert<T>(from[i]);
  });
}

template void widen(const Run&, double*);
template void widen(const Run&, int64_t*);
template void widen(const Run&, uint64_t*);
template void narrow(const double*, const Run&);
template void narrow(const int64_t*, const Run&);
template void narrow(const uint64_t*, const Run&);

Runs::Runs(std::initializer_list<const View*> views, int64_t maxLength) : maxLength_(maxLength) {
  std::array<int64_t, kMaxViews> widths{};
  for (const View* view : views) {
    widths.at(runs_.size()) = widthOf(view->type);
    runs_.push_back({view->type, view->as<std::byte>(), 0, 0});
  }
  const Extents& shape = (*views.begin())->shape;
  for (size_t axis = shape.size(); axis-- > 0;) {
    empty_ = empty_ || shape[axis] == 0;
    if (shape[axis] == 1) continue;
    Axis next{shape[axis]};
    bool merges = !axes_.empty();
    for (size_t i = 0; i < runs_.size(); ++i) {
      const int64_t stride = views.begin()[i]->strides[axis];
      if (axes_.empty()) runs_[i].stride = stride;
      next.byteStrides[i] = stride * widths[i];
      merges = merges && next.byteStrides[i] == axes_.back().byteStrides[i] * axes_.back().size;
    }
    if (merges) {
      axes_.back().size *= next.size;
    } else {
      axes_.push_back(next);
    }
  }
  axes_.resize(std::max<size_t>(axes_.size(), 1));
}

void Runs::move(Axis& axis, int64_t steps) {
  axis.position += steps;
  for (size_t i = 0; i < runs_.size(); ++i) runs_[i].data += steps * axis.byteStrides[i];
}

bool Runs::next() {
  if (empty_) return false;
  int64_t steps = length();
  for (Axis& axis : axes_) {
    if (axis.position + steps < axis.size) {
      move(axis, steps);
      const int64_t count = std::min(maxLength_, axes_[0].size - axes_[0].position);
      for (Run& run : runs_) run.count = count;
      return true;
    }
    move(axis, -axis.position);
    steps = 1;
  }
  return false;
}

int64_t offsetOf(const View& view, const Extents& index) {
  int64_t offset = 0;
  for (size_t axis = 0; axis < index.size(); ++axis) offset += index[axis] * view.strides[axis];
  return offset;
}

Run runOf(const View& view, int64_t offset, int axis, int64_t count) {
  return {view.type, view.as<std::byte>() + offset * widthOf(view.type), view.strides[axis], count};
}

View shifted(View view, int64_t offset) {
  view.data = view.as<std::byte>() + offset * widthOf(view.type);
  return view;
}

View narrowed(View view, int axis, int64_t start, int64_t count) {
  view.shape[axis] = count;
  const int64_t offset = start * view.strides[axis];
  return shifted(std::move(view), offset);
}

View broadcast(const View& view, const Extents& shape) {
  View result{view.type, shape, Extents(shape.size(), 0), view.data};
  const int added = result.rank() - view.rank();
  for (int axis = 0; axis < view.rank(); ++axis) {
    if (view.shape[axis] != 1) result.strides[added + axis] = view.strides[axis];
  }
  return result;
}

void copy(const Run& from, const Run& to) {
  const int64_t width = widthOf(to.type);
  if (from.stride == 1 && to.stride == 1) {
    std::memcpy(to.data, from.data, to.count * width);
    return;
  }
  switch (width) {
    case 1: return copyElements<1>(from, to);
    case 2: return copyElements<2>(from, to);
    case 4: return copyElements<4>(from, to);
    case 8: return copyElements<8>(from, to);
    default: return copyElements<16>(from, to);
  }
}

void copy(const View& from, const View& to) {
  const int last = to.rank() - 1;
  if (last > 0 && to.shape[last] > kTransposeColumns && std::abs(from.strides[last]) >= kTransposeColumns) {
    for (int64_t start = 0; start < to.shape[last]; start += kTransposeColumns) {
      const int64_t count = std::min(kTransposeColumns, to.shape[last] - start);
      copy(narrowed(from, last, start, count), narrowed(to, last, start, count));
    }
    return;
  }
  for (Runs runs({&from, &to}, std::numeric_limits<int64_t>::max()); runs.next();) copy(runs[0], runs[1]);
}

bool advance(Extents& index, const Extents& shape) {
  for (size_t axis = shape.size(); axis-- > 0;) {
    if (++index[axis] < shape[axis]) return true;
    index[axis] = 0;
  }
  return false;
}

}  // namespace willow::reference
