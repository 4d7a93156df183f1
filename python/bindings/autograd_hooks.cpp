// The Python functions that autograd calls back: gradient hooks, saved-tensor hooks and final callbacks.

#include <functional>

#include "autograd.h"
#include "registry.h"
#include "samebits/autograd/backward.h"
#include "samebits/autograd/hooks.h"
#include "samebits/autograd/saved_tensors.h"
#include "samebits/core/check.h"
#include "samebits/tensor/impl.h"
#include "thread_state.h"

namespace samebits::python {
namespace {

HeldObject hold_callable(nb::handle function) {
  if (PyCallable_Check(function.ptr()) != 0) return HeldObject(function);
  throw ArgumentError(PyExc_TypeError, "expected a function, got " + describe_type(function));
}

template <class T>
T load_returned(std::string_view expectation, nb::handle value) {
  if (accepts<T>(value)) return load<T>(value);
  throw ArgumentError(PyExc_TypeError, fmt::format("expected {}, got {}", expectation, describe_type(value)));
}

struct PythonHook {
  Tensor operator()(const Tensor& gradient) const {
    const PythonCallGuard python;
    return load_returned<OptionalTensor>("a hook to return a tensor or None", function.get()(to_python(gradient)));
  }

  HeldObject function;
};

int visit_hooks(const std::vector<std::shared_ptr<HookSlot>>& slots, visitproc visit, void* arg) {
  for (const std::shared_ptr<HookSlot>& slot : slots) {
    if (slot.use_count() != 1 || slot->hook.use_count() != 1) continue;
    if (const auto* hook = slot->hook->target<PythonHook>()) Py_VISIT(hook->function.get().ptr());
  }
  return 0;
}

traverseproc traverse_attributes = nullptr;

// Shows the garbage collector the hooks that only this object keeps alive, so that one which refers back to its tensor
// is no leak. A hook that a graph can still reach stays hidden, which keeps it.
int traverse_tensor(PyObject* self, visitproc visit, void* arg) {
  if (const int stop = traverse_attributes(self, visit, arg)) return stop;
  if (!nb::inst_ready(self)) return 0;
  const std::shared_ptr<TensorImpl>& impl = nb::inst_ptr<Tensor>(self)->shared_impl();
  if (impl.use_count() != 1) return 0;
  if (const int stop = visit_hooks(impl->leaf_hooks, visit, arg)) return stop;
  return impl->history.node.use_count() == 1 ? visit_hooks(impl->history.node->hooks, visit, arg) : 0;
}

void bind_gradient_hooks(Registry& registry) {
  nb::class_<RemovableHandle>(registry.module(), "RemovableHandle", "Removes a hook, on request or after a `with`.")
      .def("remove", &RemovableHandle::remove)
      .def(
          "__enter__", [](nb::handle self) { return nb::borrow(self); }, nb::sig("def __enter__(self) -> typing.Self"))
      .def(
          "__exit__", [](const RemovableHandle& self, const nb::args& /*exception*/) { self.remove(); },
          nb::sig("def __exit__(self, *exception: object) -> None"));
  registry.define(kMethod,
                  "register_hook(self, hook: collections.abc.Callable[[Tensor], Tensor | None]) -> RemovableHandle",
                  [](const Tensor& self, nb::handle hook) {
                    return nb::cast(register_hook(self, PythonHook{hold_callable(hook)}));
                  });
  auto* type = reinterpret_cast<PyTypeObject*>(registry.tensor_class().ptr());
  traverse_attributes = std::exchange(type->tp_traverse, traverse_tensor);
}

StateChange enter_saved_tensors_hooks(nb::handle pack_hook, nb::handle unpack_hook) {
  const auto save = [pack = HeldObject(pack_hook), unpack = HeldObject(unpack_hook)](const Tensor& tensor) {
    const PythonCallGuard packing;
    return std::function<Tensor()>([unpack, packed = HeldObject(pack.get()(to_python(tensor)))] {
      const PythonCallGuard unpacking;
      return load_returned<Tensor>("the unpack hook to return a tensor", unpack.get()(packed.get()));
    });
  };
  return StateChange::enter<autograd::SavedTensorHooksGuard>(StateChange::kNothing, SavedTensorHooks{save});
}

void queue_callback(nb::handle callback) {
  autograd::queue_callback([function = hold_callable(callback)] {
    const PythonCallGuard python;
    function.get()();
  });
}

}  // namespace

void bind_autograd_hooks(Registry& registry) {
  bind_gradient_hooks(registry);
  registry.module().def("_enter_saved_tensors_hooks", enter_saved_tensors_hooks);
  registry.define(kFunction, "queue_callback(callback: collections.abc.Callable[[], object])", queue_callback);
}

}  // namespace samebits::python
