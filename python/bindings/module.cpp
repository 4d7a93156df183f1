#include <exception>
#include <new>

#include "bridge.h"
#include "registry.h"
#include "samebits/core/error.h"

namespace samebits::python {
namespace {

void set_out_of_memory(const char* message) {
  static nb::handle type;
  PyErr_SetString(import_member(type, "samebits._types", "OutOfMemoryError").ptr(), message);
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
    PyErr_SetString(PyExc_ValueError, error.what());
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
  bind_selftest(registry);
  for (const auto bind : {bind_runtime, bind_tensor, bind_data, bind_dlpack, bind_autograd, bind_operators}) {
    bind(registry);
  }
  registry.begin_ops();
  for (const auto bind : {bind_creation, bind_random, bind_elementwise, bind_reductions, bind_shapes, bind_indexing,
                          bind_products, bind_functional}) {
    bind(registry);
  }
  // Last, because in the stub the methods `int`, `float` and `bool` hide those types from whatever follows them.
  bind_tensor_casts(registry);
  bind_training(module);
  bind_bridge(module);
}

}  // namespace
}  // namespace samebits::python

NB_MODULE(_core, module) { samebits::python::bind_module(module); }
