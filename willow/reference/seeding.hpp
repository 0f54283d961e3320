// Where the random ops that have no seed of their own get one.
#pragma once

#include <random>

namespace willow::reference {

/// While it lives, the runs that this thread makes take their seeds from `seeds`, or from the system if that is null.
/// Every target draws a seed on the thread that called it.
class ScopedSeeding {
 public:
  explicit ScopedSeeding(std::mt19937_64* seeds);
  ~ScopedSeeding();
  ScopedSeeding(const ScopedSeeding&) = delete;
  ScopedSeeding& operator=(const ScopedSeeding&) = delete;

 private:
  std::mt19937_64* outer_;
};

}  // namespace willow::reference
