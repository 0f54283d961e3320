#include "willow/onnx/import/ops/geometry.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "willow/ir/shape_rules.hpp"

namespace willow::importer {

AutoPad autoPadOf(const NodeReader& node) {
  return node.choice<AutoPad>("auto_pad", {{"NOTSET", AutoPad::Explicit},
                                           {"", AutoPad::Explicit},
                                           {"VALID", AutoPad::Valid},
                                           {"SAME_UPPER", AutoPad::SameUpper},
                                           {"SAME_LOWER", AutoPad::SameLower}});
}

Ints perAxis(const NodeReader& node, std::string_view name, size_t count, int64_t least) {
  Ints values = node.integers(name, {});
  if (values.empty()) values.assign(count, least);
  if (values.size() != count || std::ranges::min(values) < least) {
    fail("{} must be {} numbers of at least {}, but is [{}]", name, count, least, fmt::join(values, ","));
  }
  ir::requireModerate(values);
  return values;
}

Dims windowOf(const NodeReader& node, const Value* x, const Value* weights) {
  requireRankAtLeast(x, 3);
  if (weights->rank() != x->rank()) fail("the ranks must agree, but {} and {}", describe(x), describe(weights));
  Dims window(weights->shape().begin() + 2, weights->shape().end());
  const auto equal = [&](const Dim& a, const Dim& b) { return node.symbols().equal(a, b); };
  if (node.has("kernel_shape") && !std::ranges::equal(node.integers("kernel_shape"), window, equal)) {
    fail("kernel_shape is [{}], but {}", fmt::join(node.integers("kernel_shape"), ","), describe(weights));
  }
  return window;
}

}  // namespace willow::importer
