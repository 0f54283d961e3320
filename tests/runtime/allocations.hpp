// Counting what any thread of the process takes from the C library's heap, which is where `new` goes too.
#pragma once

#include <cstdint>
#include <functional>

namespace willow::test {

struct Allocations {
  int64_t count = 0;
  int64_t bytes = 0;
};

Allocations allocationsOf(const std::function<void()>& body);

}  // namespace willow::test
