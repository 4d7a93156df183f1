// Settings and metrics, and what the interpreter lends the runtime.

#include <unistd.h>

#include <atomic>
#include <exception>

#include "registry.h"
#include "samebits/core/check.h"
#include "samebits/ops/digest.h"
#include "samebits/runtime/host.h"
#include "samebits/runtime/metrics.h"
#include "samebits/runtime/pending.h"
#include "samebits/runtime/settings.h"
#include "samebits/runtime/shared_state.h"

namespace samebits::python {
namespace {

std::atomic<std::uint64_t> main_thread;

void retake_interpreter_lock(PyThreadState* state) {
  try {
    PyEval_RestoreThread(state);
  } catch (...) {
    // At exit, older Pythons end a daemon thread here by unwinding it, which would abort the process.
    for (;;) pause();
  }
}

void run_blocking(FunctionRef<void()> work) {
  if (PyGILState_Check() == 0) return work();
  PyThreadState* state = PyEval_SaveThread();
  std::exception_ptr failure;
  try {
    work();
  } catch (...) {
    failure = std::current_exception();
  }
  retake_interpreter_lock(state);
  if (failure) std::rethrow_exception(failure);
}

// Takes the pending SIGINT without running its handler, which might call samebits.
bool interrupt_pending() {
  if (PyThread_get_thread_ident() != main_thread) return false;
  const nb::gil_scoped_acquire lock;
  return PyOS_InterruptOccurred() != 0;
}

void handle_interrupt() {
  const nb::gil_scoped_acquire lock;
  PyErr_SetInterrupt();
  if (PyErr_CheckSignals() != 0) nb::raise_python_error();
}

std::string call_site() {
  if (PyGILState_Check() == 0) return {};
  nb::object frame = nb::borrow(reinterpret_cast<PyObject*>(PyEval_GetFrame()));
  for (; frame && !frame.is_none(); frame = frame.attr("f_back")) {
    const nb::str module(nb::handle(frame.attr("f_globals").attr("get")("__name__")));
    const auto name = load<std::string_view>(module);
    if (name == "samebits" || name.starts_with("samebits.")) continue;
    const nb::bytes file(frame.attr("f_code").attr("co_filename").attr("encode")("utf-8", "backslashreplace"));
    return fmt::format("{}:{}", file.c_str(), nb::str(nb::handle(nb::getattr(frame, "f_lineno"))).c_str());
  }
  return {};
}

void install_host() {
  main_thread = nb::cast<std::uint64_t>(nb::module_::import_("threading").attr("main_thread")().attr("ident"));
  runtime::host() = {run_blocking, interrupt_pending, handle_interrupt, call_site};
  const auto hook = [](void (*function)()) { return nb::cpp_function(function); };
  nb::module_::import_("os").attr("register_at_fork")(
      nb::arg("before") = hook([] { run_blocking([] { runtime::pause_for_fork(); }); }),
      nb::arg("after_in_parent") = hook(runtime::resume_after_fork),
      nb::arg("after_in_child") = hook([] { main_thread = PyThread_get_thread_ident(); }));
}

nb::object metrics_as_dict() {
  const Metrics now = metrics();
  nb::dict dict;
  dict["compiles"] = now.compiles;
  dict["cache_hits"] = now.cache_hits;
  dict["cache_entries"] = now.cache_entries;
  dict["cache_bytes"] = now.cache_bytes;
  dict["kernels"] = now.kernels;
  dict["compile_seconds"] = now.compile_seconds;
  dict["execute_seconds"] = now.execute_seconds;
  dict["peak_bytes"] = now.peak_bytes;
  dict["live_bytes"] = now.live_bytes;
  return dict;
}

nb::object available_isas_as_list() {
  nb::list names;
  for (const std::string& name : available_isas()) names.append(to_python(name));
  return names;
}

}  // namespace

void bind_runtime(Registry& registry) {
  install_host();
  registry.define(kFunction, "sync(wait=False)", samebits::sync);
  registry.define(kFunction, "metrics() -> dict[str, float]", metrics_as_dict);
  registry.define(kFunction, "reset_metrics()", reset_metrics);
  registry.define(kFunction, "clear_plan_cache()", clear_plan_cache);
  registry.define(kFunction, "digest(tensors)", [](const std::vector<Tensor>& tensors) { return digest(tensors); });

  registry.define(kFunction, "get_num_threads()", [] { return std::int64_t{get_num_threads()}; });
  registry.define(kFunction, "set_num_threads(num)", set_num_threads);
  registry.define(kFunction, "get_mode()", [] { return std::string(to_string(get_mode())); });
  registry.define(kFunction, "set_mode(mode)", [](std::string_view mode) { set_mode(parse_mode(mode)); });
  registry.define(kFunction, "available_isas() -> list[str]", available_isas_as_list);
  registry.define(kFunction, "get_isa()", get_isa);
  registry.define(kFunction, "set_isa(name)", set_isa);
  registry.define(kFunction, "get_log_compiles()", get_log_compiles);
  registry.define(kFunction, "set_log_compiles(enabled)", set_log_compiles);
}

}  // namespace samebits::python
