#include "thread_state.h"

#include <unistd.h>

#include <algorithm>

#include "registry.h"
#include "samebits/core/check.h"
#include "samebits/runtime/op_callback.h"
#include "samebits/runtime/parallel.h"

namespace samebits::python {
namespace {

// Holds a ThreadLocalState, which is never changed in place.
PyObject* state_variable = nullptr;
nb::handle state_type;

// Valid until the variable is next set.
const ThreadLocalState& context_state() {
  PyObject* state = nullptr;
  if (PyContextVar_Get(state_variable, nullptr, &state) != 0) nb::raise_python_error();
  const nb::object reference = nb::steal(state);
  SAMEBITS_CHECK(reference.type().is(state_type), "the context variable samebits.state was overwritten");
  return *nb::inst_ptr<ThreadLocalState>(reference);
}

// Returns the token that resets it.
nb::object set_context_state(ThreadLocalState state) {
  nb::object token = nb::steal(PyContextVar_Set(state_variable, nb::cast(std::move(state)).ptr()));
  if (!token) nb::raise_python_error();
  return token;
}

const ThreadContext& context_of(const ThreadLocalState& state) {
  static const auto* const kDefault = new ThreadContext;
  return state.context != nullptr ? *state.context : *kDefault;
}

// Does to `stack` what was done between `from` and `to`. Blocks may end in any order, so entries go by value.
template <class T>
void replay(std::vector<T>& stack, std::vector<T> from, const std::vector<T>& to) {
  for (const T& entry : to) {
    if (const auto kept = std::find(from.begin(), from.end(), entry); kept != from.end()) {
      from.erase(kept);
    } else {
      stack.push_back(entry);
    }
  }
  for (const T& entry : from) {
    const auto last = std::find(stack.rbegin(), stack.rend(), entry);
    if (last != stack.rend()) stack.erase(std::next(last).base());
  }
}

DispatchSet watched_layers(const ThreadContext& context) {
  DispatchSet layers;
  for (const auto& callback : context.op_callbacks) layers = layers | callback->layer();
  return layers;
}

ThreadContext replayed(ThreadContext context, const ThreadContext& from, const ThreadContext& to, bool owns_anomaly) {
  const auto follow = [&](auto member, bool owned = false) {
    if (owned || from.*member != to.*member) context.*member = to.*member;
  };
  replay(context.tags, from.tags, to.tags);
  replay(context.op_callbacks, from.op_callbacks, to.op_callbacks);
  follow(&ThreadContext::saved_tensor_hooks);
  follow(&ThreadContext::dual_level);
  follow(&ThreadContext::backward_of);
  follow(&ThreadContext::detect_anomaly, owns_anomaly);
  follow(&ThreadContext::anomaly_checks_nan, owns_anomaly);
  return context;
}

// Does to the context's state what was done between `from` and `to`.
void replay(StateChange::Owns owns, const ThreadLocalState& from, const ThreadLocalState& to) {
  if (owns == StateChange::kEverything) {
    set_context_state(to);
    return;
  }
  ThreadLocalState state = context_state();
  const ThreadLocalState present = state;
  AutogradState& flags = state.modes.autograd;
  if (owns == StateChange::kAllModes) flags = to.modes.autograd;
  const AutogradState old_flags = from.modes.autograd;
  const AutogradState new_flags = to.modes.autograd;
  if (owns == StateChange::kGradMode || old_flags.grad_enabled() != new_flags.grad_enabled()) {
    flags = flags.with_grad_enabled(new_flags.grad_enabled());
  }
  if (owns == StateChange::kForwardGradMode || old_flags.forward_grad_enabled() != new_flags.forward_grad_enabled()) {
    flags = flags.with_forward_grad_enabled(new_flags.forward_grad_enabled());
  }
  if (owns == StateChange::kDevice || from.modes.device != to.modes.device) state.modes.device = to.modes.device;
  if (owns == StateChange::kCurrentGpu || from.modes.current_gpu != to.modes.current_gpu) {
    state.modes.current_gpu = to.modes.current_gpu;
  }
  for (const auto set : {&ThreadModes::included, &ThreadModes::excluded}) {
    state.modes.*set = (state.modes.*set - (from.modes.*set - to.modes.*set)) | (to.modes.*set - from.modes.*set);
  }
  if (from.context != to.context || owns == StateChange::kAnomalyMode) {
    state.context = std::make_shared<ThreadContext>(
        replayed(context_of(present), context_of(from), context_of(to), owns == StateChange::kAnomalyMode));
    // A layer stays included for as long as a callback watches it, whichever of them included it.
    const DispatchSet watched = watched_layers(*state.context);
    const DispatchSet wanted = to.modes.included - watched_layers(context_of(to));
    state.modes.included = (state.modes.included - (watched_layers(context_of(present)) - wanted)) | watched;
  }
  set_context_state(std::move(state));
}

// At exit, older Pythons end the other threads by unwinding them, which would abort the process.
[[noreturn]] void wait_for_exit() {
  for (;;) pause();
}

PyGILState_STATE take_interpreter_lock() {
  try {
    return PyGILState_Ensure();
  } catch (...) {
    wait_for_exit();
  }
}

DispatchSet layers_from_bits(std::uint8_t bits) { return static_cast<DispatchLayer>(bits); }

void bind_state_changes(nb::module_& module) {
  nb::class_<StateChange>(module, "_StateChange")
      .def("undo", &StateChange::undo)
      .def("suspend", &StateChange::suspend)
      .def("resume", &StateChange::resume);

  module.def("_enter_grad_mode",
             [](bool mode) { return StateChange::enter<GradModeGuard>(StateChange::kGradMode, mode); });
  module.def("_enter_forward_grad_mode",
             [](bool mode) { return StateChange::enter<ForwardGradModeGuard>(StateChange::kForwardGradMode, mode); });
  module.def("_enter_inference_mode",
             [](bool mode) { return StateChange::enter<InferenceModeGuard>(StateChange::kAllModes, mode); });
  module.def("_include_layers", [](std::uint8_t bits) {
    return StateChange::enter<IncludeLayersGuard>(StateChange::kNothing, layers_from_bits(bits));
  });
  module.def("_exclude_layers", [](std::uint8_t bits) {
    return StateChange::enter<ExcludeLayersGuard>(StateChange::kNothing, layers_from_bits(bits));
  });
  module.def("_enter_tag", [](const nb::str& tag) {
    return StateChange::enter<DebugTagGuard>(StateChange::kNothing, std::string(load<std::string_view>(tag)));
  });
  module.def("_enter_state", [](const ThreadLocalState& state) {
    return StateChange::enter<ThreadLocalStateGuard>(StateChange::kEverything, state);
  });
}

void bind_state_queries(Registry& registry) {
  registry.define(kFunction, "is_grad_enabled()", is_grad_enabled);
  registry.define(kFunction, "is_forward_grad_enabled()", is_forward_grad_enabled);
  registry.define(kFunction, "is_inference_mode_enabled()", is_inference_mode_enabled);
  registry.define(kFunctionAndMethod, "is_inference(input)", [](const Tensor& self) { return self.is_inference(); });

  nb::module_& module = registry.module();
  module.def("_capture_state", ThreadLocalState::capture, nb::call_guard<ModeGuard>());
  module.def("_dispatches_to", [](std::uint8_t layer) {
    return context_state().modes.dispatch_set().has(static_cast<DispatchLayer>(layer));
  });
  module.def("_tags", [] {
    const ModeGuard modes;
    nb::typed<nb::list, nb::str> tags;
    for (const std::string& tag : thread_context().tags) tags.append(to_python(tag));
    return tags;
  });
}

void run_pieces(std::int64_t begin, std::int64_t end, std::int64_t grain_size, nb::handle body) {
  parallel_for(begin, end, grain_size, [&](std::int64_t first, std::int64_t last) {
    const PythonCallGuard call;
    body(first, last);
  });
}

}  // namespace

ModeGuard::ModeGuard() : guard_(context_state()) {}

InterpreterLock::InterpreterLock() {
  SAMEBITS_CHECK(Py_IsInitialized() != 0, "cannot call Python while the interpreter exits");
  state_ = take_interpreter_lock();
}

PythonCallGuard::PythonCallGuard() : token_(set_context_state(ThreadLocalState::capture())) {}

PythonCallGuard::~PythonCallGuard() {
  if (Py_IsInitialized() == 0) wait_for_exit();
  if (PyContextVar_Reset(state_variable, token_.ptr()) != 0) PyErr_WriteUnraisable(state_variable);
}

HeldObject::HeldObject(nb::handle object)
    : object_(object.inc_ref().ptr(), [](PyObject* held) {
        if (Py_IsInitialized() == 0) return;
        const PyGILState_STATE state = take_interpreter_lock();
        Py_XDECREF(held);
        PyGILState_Release(state);
      }) {}

StateChange::StateChange(Owns owns, ThreadLocalState before, ThreadLocalState after)
    : owns_(owns), before_(std::move(before)), after_(std::move(after)) {
  set_context_state(after_);
}

void StateChange::undo() const { replay(owns_, after_, before_); }

void StateChange::suspend() {
  after_ = context_state();
  undo();
}

void StateChange::resume() {
  ThreadLocalState outer = context_state();
  replay(owns_, before_, after_);
  before_ = std::move(outer);
  after_ = context_state();
}

void bind_thread_state(Registry& registry) {
  state_type = nb::class_<ThreadLocalState>(registry.module(), "_State").release();
  state_variable = PyContextVar_New("samebits.state", nb::cast(ThreadLocalState()).ptr());
  if (state_variable == nullptr) nb::raise_python_error();
  bind_state_changes(registry.module());
  bind_state_queries(registry);
  registry.module().def("_parallel_for", run_pieces, nb::call_guard<ModeGuard>());
}

}  // namespace samebits::python
