// The exception that every failure in Willow raises.
#pragma once

#include <stdexcept>

namespace willow {

/// A failure. The message names the file, node or tensor at fault, and the cause.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A model or a run needs more memory than the device can give.
class MemoryError : public Error {
 public:
  using Error::Error;
};

/// A run was stopped on request, or at its deadline. Its output buffers hold nothing of use.
class Cancelled : public Error {
 public:
  using Error::Error;
};

class DeadlineExceeded : public Cancelled {
 public:
  using Cancelled::Cancelled;
};

// PopART's names.
using error = Error;
using memory_allocation_err = MemoryError;

}  // namespace willow
