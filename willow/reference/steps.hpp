// Which of a window's taps, or of a row's windows, fall inside the input.
#pragma once

#include <algorithm>

#include "willow/support/extents.hpp"

namespace willow::reference {

struct Steps {
  int64_t first = 0;
  int64_t count = 0;
};

/// Those i in [0, count) for which start + i·step lies in [0, size). The step is positive.
inline Steps stepsWithin(int64_t start, int64_t step, int64_t count, int64_t size) {
  const auto stepsBelow = [&](int64_t bound) {
    return start >= bound ? 0 : std::min(count, (bound - start - 1) / step + 1);
  };
  return {stepsBelow(0), stepsBelow(size) - stepsBelow(0)};
}

}  // namespace willow::reference
