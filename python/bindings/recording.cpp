#include "recording.h"

#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "samebits/ops/random/generator.h"
#include "samebits/tensor/recording/session.h"
#include "thread_state.h"
#include "trace.h"

namespace samebits::python {
namespace {

using EnvironmentEntries = std::map<std::string, std::string>;

// `site` gives (file, line, module).
tracing::RecorderOptions recorder_options(nb::handle site, EnvironmentEntries environment) {
  auto ask = [function = HeldObject(site)]() -> trace::Site {
    if (PyGILState_Check() == 0) return {};
    auto [file, line, module] = nb::cast<std::tuple<std::string, std::uint64_t, std::string>>(function.get()());
    return {std::move(file), line, std::move(module)};
  };
  return {std::move(ask), {std::move(environment)}};
}

void start_tracing(const TraceWriterHandle& handle, const nb::callable& site, EnvironmentEntries environment,
                   const nb::callable& after_step) {
  tracing::RecorderOptions options = recorder_options(site, std::move(environment));
  options.after_step = [function = HeldObject(after_step)] {
    const PythonCallGuard call;
    function.get()();
  };
  tracing::start(handle.writer, std::move(options));
}

nb::list labelled_list(const tracing::Labelled& values) {
  nb::list list;
  for (const auto& [label, value] : values) list.append(nb::make_tuple(label, value));
  return list;
}

nb::tuple stop_tracing(const tracing::NamedTensors& variables) {
  const auto [state, held] = tracing::stop(variables);
  return nb::make_tuple(labelled_list(state), labelled_list(held));
}

// Runs a step that is written in Python. `state` then lists (parameter, name, tensor), as for StepScope::keep.
nb::object run_traced_step(const nb::callable& step, const nb::callable& state) {
  if (!tracing::is_on()) return step();
  tracing::StepScope scope;
  nb::object result = step();
  for (const auto& [param, name, tensor] : nb::cast<std::vector<std::tuple<Tensor, std::string, Tensor>>>(state())) {
    scope.keep(param, name, tensor);
  }
  const ModeGuard modes;
  scope.end();
  return result;
}

nb::object run_untraced(const nb::callable& function) {
  const tracing::Pause pause;
  return function();
}

}  // namespace

void bind_recording(nb::module_& module) {
  const nb::call_guard<ModeGuard> guarded;
  module.def("_start_tracing", start_tracing);
  module.def("_is_trace_requested", tracing::is_requested);
  module.def("_configure_requested_trace", [](const nb::callable& site, EnvironmentEntries entries) {
    tracing::configure_requested(recorder_options(site, std::move(entries)));
  });
  module.def("_stop_tracing", stop_tracing, guarded);
  module.def("_run_traced_step", run_traced_step);
  module.def("_run_untraced", run_untraced);
  module.def("_trace_batch", tracing::batch, nanobind::arg("tensor"), nanobind::arg("seed").none(), guarded);
  module.def("_trace_shuffle", tracing::shuffled, guarded);
  module.def("_default_generator_state", [] {
    const Generator::State state = default_generator().get_state();
    return std::pair(state.key, state.draws);
  });
  module.def("_trace_holding", tracing::hold);
}

}  // namespace samebits::python
