// Letting go of the GIL and taking it, in a way that survives the interpreter's exit.
//
// Before 3.14, an exiting Python ends a daemon thread that asks for the GIL by unwinding its stack. That aborts the
// process at the first destructor, so such a thread is put to sleep for good instead, as later versions do.
#pragma once

#include <nanobind/nanobind.h>
#include <unistd.h>

#include "willow/interruption.hpp"

namespace willow::python {

/// Makes a call to Python's C interface that may wait for the GIL. Such a call throws nothing of its own.
template <class Call>
auto orSleepAtExit(const Call& call) {
  try {
    return call();
  } catch (...) {
    while (true) pause();
  }
}

class HeldGil {
 public:
  HeldGil() = default;
  HeldGil(const HeldGil&) = delete;
  ~HeldGil() { PyGILState_Release(state_); }

 private:
  PyGILState_STATE state_ = orSleepAtExit(PyGILState_Ensure);
};

/// Runs the handlers of signals that have come, as only the main thread does, and throws what they raise.
inline void handleSignals() {
  if (gettid() != getpid()) return;
  const HeldGil gil;
  if (PyErr_CheckSignals() < 0) throw nanobind::python_error();
}

class ReleasedGil {
 public:
  ReleasedGil() = default;
  ReleasedGil(const ReleasedGil&) = delete;
  ~ReleasedGil() {
    orSleepAtExit([this] { PyEval_RestoreThread(thread_); });
  }

 private:
  PyThreadState* thread_ = PyEval_SaveThread();
  InterruptionCheck signals_{handleSignals};
};

template <class Call>
auto withoutGil(const Call& call) {
  const ReleasedGil release;
  return call();
}

/// For every call into an engine or a session, since any of them may wait for a thread whose callback needs the GIL.
using WithoutGil = nanobind::call_guard<ReleasedGil>;

/// Calls a Python function, and throws what it raises. The GIL must be held.
template <class... Arguments>
nanobind::object callPython(nanobind::handle function, const Arguments&... arguments) {
  const nanobind::tuple packed = nanobind::make_tuple(arguments...);
  PyObject* result = orSleepAtExit([&] { return PyObject_CallObject(function.ptr(), packed.ptr()); });
  if (!result) throw nanobind::python_error();
  return nanobind::steal(result);
}

}  // namespace willow::python
