// Op callbacks, and the profiler that is one.

#include "samebits/runtime/profiler.h"

#include <nanobind/stl/string.h>

#include <algorithm>

#include "registry.h"
#include "thread_state.h"

namespace samebits::python {
namespace {

// File names and tags need not be valid UTF-8.
nb::str text(const std::string& bytes) {
  PyObject* decoded = PyUnicode_DecodeUTF8(bytes.data(), static_cast<Py_ssize_t>(bytes.size()), "replace");
  if (decoded == nullptr) nb::raise_python_error();
  return nb::steal<nb::str>(decoded);
}

// Calls a function with the fields of samebits.profiler.OpEvent.
class PythonCallback final : public OpCallback {
 public:
  PythonCallback(nb::handle function, DispatchLayer layer) : function_(function), layer_(layer) {}

  DispatchLayer layer() const override { return layer_; }
  void on_op(const OpEvent& event) noexcept override { report("op", event); }
  void on_kernel(const OpEvent& event) noexcept override { report("kernel", event); }

 private:
  void report(const char* kind, const OpEvent& event) const noexcept {
    if (Py_IsInitialized() == 0) return;
    const InterpreterLock lock;
    try {
      const ExcludeLayersGuard unseen(DispatchSet(DispatchLayer::Trace) | DispatchLayer::Profiler);
      const PythonCallGuard call;
      const Origin origin = event.origin != nullptr ? *event.origin : Origin();
      function_.get()(kind, text(event.name), text(origin.op), text(origin.site), text(origin.tags),
                      text(origin.backward_of), std::chrono::duration<double>(event.end - event.begin).count());
    } catch (nb::python_error& error) {
      error.discard_as_unraisable(function_.get());
    } catch (const std::exception& error) {
      PyErr_SetString(PyExc_RuntimeError, error.what());
      PyErr_WriteUnraisable(function_.get().ptr());
    }
  }

  HeldObject function_;
  DispatchLayer layer_;
};

struct SharedProfiler {
  std::shared_ptr<Profiler> profiler = std::make_shared<Profiler>();
};

// A profiler that already watches is not added again, or it would count everything twice.
StateChange watch(const SharedProfiler& self) {
  const ModeGuard modes;
  const auto& callbacks = thread_context().op_callbacks;
  if (std::find(callbacks.begin(), callbacks.end(), self.profiler) != callbacks.end()) {
    return StateChange::enter<IncludeLayersGuard>(StateChange::kNothing, DispatchLayer::Profiler);
  }
  return StateChange::enter<OpCallbackGuard>(StateChange::kNothing, self.profiler);
}

Profiler::GroupBy grouping(std::string_view name) {
  return static_cast<Profiler::GroupBy>(
      find_choice("group_by", name, {"kernel_and_source", "kernel", "source"}, PyExc_ValueError));
}

}  // namespace

void bind_profiler(Registry& registry) {
  nb::module_& module = registry.module();
  module.def("_enter_op_callback", [](nb::handle function, std::uint8_t layer) {
    return StateChange::enter<OpCallbackGuard>(
        StateChange::kNothing, std::make_shared<PythonCallback>(function, static_cast<DispatchLayer>(layer)));
  });

  nb::class_<SharedProfiler>(module, "_Profiler")
      .def(nb::init<>())
      .def("watch", watch)
      .def("rows",
           [](const SharedProfiler& self, const std::string& group_by) {
             nb::typed<nb::list, nb::typed<nb::tuple, nb::str, nb::str, int, double>> rows;
             for (const Profiler::Row& row : self.profiler->rows(grouping(group_by))) {
               rows.append(nb::make_tuple(text(row.kernel), text(row.source), row.calls, row.seconds));
             }
             return rows;
           })
      .def("table", [](const SharedProfiler& self, const std::string& group_by,
                       std::size_t row_limit) { return text(self.profiler->table(grouping(group_by), row_limit)); })
      .def("export_chrome_trace", [](const SharedProfiler& self, const nb::bytes& path) {
        self.profiler->export_chrome_trace(std::string(path.c_str(), path.size()));
      });
}

}  // namespace samebits::python
