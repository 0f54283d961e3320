// The extension module willowrt._core: its exceptions, and the list of its parts.
#include "module.hpp"

#include "arrays.hpp"
#include "willow/error.hpp"

namespace nb = nanobind;

namespace willow::python {
namespace {

/// Adds the Python exception `name`, and raises it in place of an `Exception`.
template <class Exception>
nb::object bindException(nb::module_& module, const char* name, nb::handle base, const char* documentation) {
  const nb::str fullName = nb::str("{}.{}").format(module.attr("__name__"), name);
  nb::object type = nb::steal(PyErr_NewExceptionWithDoc(fullName.c_str(), documentation, base.ptr(), nullptr));
  module.attr(name) = type;
  // nanobind's own translator would raise UnicodeDecodeError for a message that quotes a damaged model.
  const auto translate = [](const std::exception_ptr& thrown, void* pythonType) {
    try {
      std::rethrow_exception(thrown);
    } catch (const Exception& error) {
      PyErr_SetObject(static_cast<PyObject*>(pythonType), toText(error.what()).ptr());
    }
  };
  nb::register_exception_translator(translate, type.inc_ref().ptr());
  return type;
}

}  // namespace

nb::str toText(std::string_view text) {
  PyObject* decoded = PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "backslashreplace");
  if (!decoded) throw nb::python_error();
  return nb::steal<nb::str>(decoded);
}

}  // namespace willow::python

NB_MODULE(_core, module) {
  using namespace willow::python;
  importNumpy();
  // Whatever a daemon thread holds at exit would be reported.
  nb::set_leak_warnings(false);

  const nb::object error = bindException<willow::Error>(
      module, "Error", PyExc_RuntimeError, "A failure. The message names the file, node or tensor, and the cause.");
  bindException<willow::MemoryError>(module, "OutOfMemoryError", error,
                                     "A model or a run needs more memory than the device can give.");
  const nb::object cancelled = bindException<willow::Cancelled>(
      module, "Cancelled", error, "A run was stopped. Its output buffers hold nothing of use.");
  bindException<willow::DeadlineExceeded>(module, "DeadlineExceeded", cancelled, "A run was stopped at its timeout.");

  bindPictures(module);
  bindModel(module);
  bindExtensions(module);
  bindEngine(module);
  bindTools(module);
  bindBuilder(module);
  bindSession(module);
}
