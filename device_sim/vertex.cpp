#include "willow/device_sim/vertex.hpp"

#include <algorithm>
#include <span>

#include "willow/support/visit_type.hpp"

namespace willow::sim {
namespace {

template <class To>
const To* converted(const std::byte* bytes, DataType type, int64_t count, Workbench& bench) {
  if (type == dataTypeOf<To>) return reinterpret_cast<const To*>(bytes);
  To* result = bench.take<To>(count);
  visitType(type, [&]<class From>(From) {
    std::ranges::transform(std::span(reinterpret_cast<const From*>(bytes), count), result,
                           [](From element) { return static_cast<To>(element); });
  });
  return result;
}

}  // namespace

const std::byte* Vertex::bytes(size_t operand, const Extents& sizes) const {
  const Access& access = patternOf(operand);
  const std::byte* first = tile_.read(addresses_[operand], access);
  if (access.isDense() && access.shape.sizes == sizes) return first;
  const auto fits = [](int64_t own, int64_t wanted) { return own == wanted || own == 1; };
  if (!std::ranges::equal(access.shape.sizes, sizes, fits)) fail("a vertex's operands do not fit together");
  const Access dense = Access::dense(access.shape.type, sizes);
  auto* gathered = bench_.take<std::byte>(dense.bytes());
  copy(access, first, dense, gathered);
  return gathered;
}

const float* Vertex::floats(size_t operand, const Extents& sizes) const {
  return converted<float>(bytes(operand, sizes), shape(operand).type, elementCount(spanOf(sizes)), bench_);
}

const int64_t* Vertex::integers(size_t operand, const Extents& sizes) const {
  return converted<int64_t>(bytes(operand, sizes), shape(operand).type, elementCount(spanOf(sizes)), bench_);
}

std::byte* Vertex::output() const {
  if (!patternOf(inputs()).isDense()) fail("a vertex's output must be dense");
  return tile_.write(addresses_[inputs()], patternOf(inputs()));
}

float* Vertex::floatOutput() const {
  if (shape(inputs()).type != DataType::FLOAT) fail("this codelet's output must be float32");
  return reinterpret_cast<float*>(output());
}

}  // namespace willow::sim
