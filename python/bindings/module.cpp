#include <cstring>
#include <exception>
#include <new>

#include "bridge/bridge.h"
#include "recording.h"
#include "registry.h"
#include "samebits/core/error.h"
#include "trace.h"

namespace samebits::python {
namespace {

// A message may quote a path, which need not be UTF-8.
void set_error(PyObject* type, const char* message) {
  const auto size = static_cast<Py_ssize_t>(std::strlen(message));
  const nb::object text = nb::steal(PyUnicode_DecodeUTF8(message, size, "backslashreplace"));
  if (text) PyErr_SetObject(type, text.ptr());
}

void set_out_of_memory(const char* message) {
  static nb::handle type;
  set_error(import_member(type, "samebits._types", "OutOfMemoryError").ptr(), message);
}

// nanobind itself makes a RuntimeError of any other samebits::Error.
void translate(const std::exception_ptr& exception, void* /*payload*/) {
  try {
    std::rethrow_exception(exception);
  } catch (const ArgumentError& error) {
    PyErr_SetString(error.type, error.what());
  } catch (const IndexError& error) {
    PyErr_SetString(PyExc_IndexError, error.what());
  } catch (const ValueError& error) {
    set_error(PyExc_ValueError, error.what());
  } catch (const table::NotImplementedError& error) {
    set_error(PyExc_NotImplementedError, error.what());
  } catch (const OutOfMemoryError& error) {
    set_out_of_memory(error.what());
  } catch (const std::bad_alloc&) {
    set_out_of_memory("out of memory");
  }
}

void bind_module(nb::module_& module) {
  // Objects that a daemon thread or another extension still holds at exit are no fault of ours.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(translate);
  module.attr("version") = SAMEBITS_VERSION;

  Registry registry(module);
  bind_thread_state(registry);
  bind_profiler(registry);
  bind_devices(registry);
  bind_selftest(registry);
  for (const auto bind : {bind_runtime, bind_tensor, bind_data, bind_dlpack, bind_autograd, bind_operators}) {
    bind(registry);
  }
  registry.begin_ops();
  for (const auto bind : {bind_generator, bind_op_table, bind_indexing}) bind(registry);
  // Last, because in the stub the methods `int`, `float` and `bool` hide those types from whatever follows them.
  bind_tensor_casts(registry);
  bind_training(module);
  bind_recording(module);
  bind_bridge(module);
  bind_trace(module);
}

}  // namespace
}  // namespace samebits::python

NB_MODULE(_core, module) { samebits::python::bind_module(module); }
