#pragma once

// The parts of the module, and what plain nanobind definitions need: casters for the library's types, and the guard.
//
// Tensor and Generator are bound classes. `Tensor.__init__(self, other)` makes `self` a handle of the tensor `other`,
// which is how a subclass starts. The module must load without importing the package, so a DType cannot be a default
// argument. An OptionalTensor or OptionalGenerator argument needs `.none()` or a default of None.

#include <nanobind/nanobind.h>

#include <exception>

#include "convert.h"
#include "samebits/core/thread_state.h"

namespace samebits::python {

// Installs the calling context's thread state on this thread. Whatever runs ops needs one:
// `nb::call_guard<ModeGuard>()`.
class ModeGuard {
 public:
  ModeGuard();

 private:
  ThreadLocalStateGuard guard_;
};

class Registry;

void bind_thread_state(Registry& registry);
void bind_profiler(Registry& registry);
void bind_runtime(Registry& registry);
void bind_devices(Registry& registry);
void bind_selftest(Registry& registry);
void bind_autograd(Registry& registry);
void bind_tensor(Registry& registry);
void bind_tensor_casts(Registry& registry);
void bind_operators(Registry& registry);
void bind_data(Registry& registry);
void bind_dlpack(Registry& registry);
void bind_generator(Registry& registry);
void bind_op_table(Registry& registry);
void bind_indexing(Registry& registry);
void bind_training(nb::module_& module);

// A nanobind caster made of a Converter.
template <class T>
struct Caster {
  using Value = T;
  static constexpr auto Name = nb::detail::const_name(Converter<T>::kAnnotation);  // NOLINT: nanobind's name
  template <class U>
  using Cast = nb::detail::movable_cast_t<U>;
  template <class U>
  static constexpr bool can_cast() {
    return true;
  }

  bool from_python(nb::handle source, std::uint8_t /*flags*/, nb::detail::cleanup_list* /*cleanup*/) noexcept {
    try {
      if (accepts<T>(source)) value.emplace(load<T>(source));
    } catch (const std::exception&) {
      return false;
    }
    return value.has_value();
  }
  static nb::handle from_cpp(const T& source, nb::rv_policy /*policy*/,
                             nb::detail::cleanup_list* /*cleanup*/) noexcept {
    try {
      return to_python(source).release();
    } catch (const std::exception&) {
      return {};
    }
  }

  explicit operator T*() { return &*value; }
  explicit operator T&() { return *value; }
  explicit operator T&&() { return std::move(*value); }

  std::optional<T> value;
};

}  // namespace samebits::python

namespace nanobind::detail {
#define SAMEBITS_CASTER(Type) \
  template <>                 \
  struct type_caster<samebits::Type> : samebits::python::Caster<samebits::Type> {}
SAMEBITS_CASTER(Shape);
SAMEBITS_CASTER(Scalar);
SAMEBITS_CASTER(Operand);
SAMEBITS_CASTER(DType);
SAMEBITS_CASTER(Device);
SAMEBITS_CASTER(table::OptionalTensor);
SAMEBITS_CASTER(python::OptionalGenerator);
#undef SAMEBITS_CASTER
}  // namespace nanobind::detail
