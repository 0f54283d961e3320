#include "willow/device_sim/access.hpp"

#include <cstring>

#include "willow/kernels/copy.hpp"
#include "willow/support/fail.hpp"

namespace willow::sim {

Access::Access(DataType type, Extents sizes, Extents steps)
    : shape{type, std::move(sizes)},
      strides(std::move(steps)),
      elementBytes(bitsOf(type) / 8),
      runAxes(shape.sizes.size()),
      runBytes(elementBytes) {
  if (strides.size() != shape.sizes.size() || elementBytes == 0) fail("a pattern is malformed");
  for (; runAxes > 0 && (shape.sizes[runAxes - 1] == 1 || strides[runAxes - 1] * elementBytes == runBytes); --runAxes) {
    runBytes = checkedMultiply(runBytes, shape.sizes[runAxes - 1]);
  }
  runs = elementCount(spanOf(shape.sizes).first(runAxes));
  if (bytes() == 0) return;
  endByte = elementBytes;
  for (size_t axis = 0; axis < strides.size(); ++axis) {
    const int64_t reach = checkedMultiply(shape.sizes[axis] - 1, checkedMultiply(strides[axis], elementBytes));
    (reach < 0 ? lowByte : endByte) += reach;
  }
}

Access::Access(const PatternT& pattern)
    : Access(dataTypeFromOnnx(pattern.type), {pattern.sizes.begin(), pattern.sizes.end()},
             {pattern.strides.begin(), pattern.strides.end()}) {}

Access Access::dense(DataType type, const Extents& sizes) { return {type, sizes, rowMajorStrides(spanOf(sizes))}; }

void copy(const Access& from, const std::byte* source, const Access& to, std::byte* target) {
  if (to.bytes() == 0) return;
  if (from.isDense() && to.isDense() && from.bytes() == to.bytes()) {
    std::memcpy(target, source, to.bytes());
    return;
  }
  struct Loop {
    int64_t size = 1, from = 0, to = 0;
  };
  // Innermost first, merged where both sides allow.
  SmallVector<Loop, 8> loops;
  for (size_t axis = to.strides.size(); axis-- > 0;) {
    const Loop loop{to.shape.sizes[axis], from.shape.sizes[axis] == 1 ? 0 : from.strides[axis], to.strides[axis]};
    if (loop.size == 1) continue;
    if (!loops.empty() && loop.from == loops.back().from * loops.back().size &&
        loop.to == loops.back().to * loops.back().size) {
      loops.back().size *= loop.size;
    } else {
      loops.push_back(loop);
    }
  }
  loops.resize(std::max<size_t>(loops.size(), 3));
  const kernels::Isa isa = kernels::widestHostIsa();
  const kernels::Plane in{
      const_cast<std::byte*>(source), loops[1].from, loops[0].from, loops[2].from, to.shape.type, to.elementBytes};
  const kernels::Plane out{target, loops[1].to, loops[0].to, loops[2].to, to.shape.type, to.elementBytes};
  const auto walk = [&](const auto& self, size_t depth, int64_t inOffset, int64_t outOffset) -> void {
    if (depth == 2)
      return kernels::copy(isa, in.shifted(inOffset), out.shifted(outOffset), loops[2].size, loops[1].size,
                           loops[0].size);
    for (int64_t i = 0; i < loops[depth].size; ++i)
      self(self, depth - 1, inOffset + i * loops[depth].from, outOffset + i * loops[depth].to);
  };
  walk(walk, loops.size() - 1, 0, 0);
}

}  // namespace willow::sim
