// Whole views as plain arrays, for evaluators that read elements many times or out of order.
#pragma once

#include <limits>
#include <vector>

#include "willow/reference/elements.hpp"

namespace willow::reference {

/// The elements in row-major order.
template <class Wide>
std::vector<Wide> loadDense(const View& view) {
  std::vector<Wide> values(view.size());
  Wide* next = values.data();
  for (Runs runs({&view}, std::numeric_limits<int64_t>::max()); runs.next(); next += runs.length()) {
    widen(runs[0], next);
  }
  return values;
}

template <class Wide>
void storeDense(const std::vector<Wide>& values, const View& view) {
  const Wide* next = values.data();
  for (Runs runs({&view}, std::numeric_limits<int64_t>::max()); runs.next(); next += runs.length()) {
    narrow(next, runs[0]);
  }
}

/// Calls `body(elements, strides)`. The common types are read where they lie, and any other from a widened copy.
template <class Body>
void withElements(const View& view, const Body& body) {
  if (view.type == DataType::FLOAT) return body(view.as<const float>(), view.strides);
  if (view.type == DataType::INT32) return body(view.as<const int32_t>(), view.strides);
  visitWide(view.type, [&]<class Wide>(Wide) {
    if (view.type == dataTypeOf<Wide>) return body(view.as<const Wide>(), view.strides);
    const std::vector<Wide> values = loadDense<Wide>(view);
    body(values.data(), rowMajorStrides(spanOf(view.shape)));
  });
}

}  // namespace willow::reference
