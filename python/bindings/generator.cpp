#include <array>
#include <bit>
#include <new>

#include "registry.h"
#include "samebits/core/check.h"
#include "samebits/ops/shape/creation.h"
#include "samebits/runtime/transfer.h"

namespace samebits::python {
namespace {

using StateBytes = std::array<std::byte, sizeof(Generator::State)>;

// A negative seed stands for its two's complement, as in PyTorch.
std::uint64_t load_seed(nb::handle seed) {
  if (!accepts<std::int64_t>(seed)) {
    throw ArgumentError(PyExc_TypeError, "manual_seed: expected an integer, got " + describe_type(seed));
  }
  const nb::object integer = nb::steal(PyNumber_Index(seed.ptr()));
  if (!integer) nb::raise_python_error();
  std::uint64_t key = 0;
  if (nb::try_cast(integer, key)) return key;
  std::int64_t negative = 0;
  SAMEBITS_CHECK_AS(ValueError, nb::try_cast(integer, negative), "manual_seed: expected a seed in [-2**63, 2**64)");
  return static_cast<std::uint64_t>(negative);
}

Tensor get_state(const Generator& generator) {
  const DeviceGuard placed(Device::Cpu);
  return from_bytes(std::bit_cast<StateBytes>(generator.get_state()), {sizeof(StateBytes)}, DType::UInt8);
}

void set_state(const Generator& generator, const Tensor& state) {
  SAMEBITS_CHECK(state.dtype() == DType::UInt8 && state.shape() == Shape{sizeof(StateBytes)},
                 "set_state: expected uint8[{}] as get_state gives, got {}{}", sizeof(StateBytes),
                 to_string(state.dtype()), to_string(state.shape()));
  StateBytes bytes;
  state.copy_to(bytes);
  generator.set_state(std::bit_cast<Generator::State>(bytes));
}

Generator fork(const Generator& generator, const nb::args& path) {
  try {
    if (accepts<Shape>(path)) return generator.fork(load<Shape>(path));
    throw ArgumentError(PyExc_TypeError, "expected integers, got " + describe_type(path));
  } catch (const ArgumentError& error) {
    raise("fork", error);
  }
}

// Draws are the same bits on every device, so a generator serves them all, whichever it is asked for.
void construct_generator(Generator* self, nb::handle device) {
  try {
    if (!accepts<OptionalDevice>(device))
      throw ArgumentError(PyExc_TypeError, "expected a device, got " + describe_type(device));
    runtime::find_device("Generator", load<OptionalDevice>(device).value_or(Device::Cpu));
  } catch (const ArgumentError& error) {
    raise("Generator", error);
  }
  new (self) Generator();
}

}  // namespace

void bind_generator(Registry& registry) {
  nb::module_& module = registry.module();
  constexpr auto kReturnsSelf = nb::rv_policy::none;
  nb::class_<Generator>(module, "Generator", "A stream of random draws. It starts with seed 0.")
      .def("__init__", construct_generator, nb::arg("device").none() = "cpu")
      .def(
          "manual_seed",
          [](const Generator& self, nb::handle seed) -> const Generator& { return self.manual_seed(load_seed(seed)); },
          nb::arg("seed").none(), kReturnsSelf, nb::sig("def manual_seed(self, seed: int) -> Generator"))
      .def("initial_seed", &Generator::initial_seed)
      .def("get_state", get_state)
      .def(
          "set_state",
          [](const Generator& self, const Tensor& state) -> const Generator& {
            set_state(self, state);
            return self;
          },
          nb::arg("new_state"), kReturnsSelf)
      .def("fork", fork, nb::sig("def fork(self, *path: int) -> Generator"),
           "An independent generator that depends on this one's seed and on `path`, not on its draws so far.")
      .def("__getstate__", get_state)
      .def("__setstate__", [](Generator* self, const Tensor& state) {
        const Generator restored;
        set_state(restored, state);
        new (self) Generator(restored);
      });
  module.attr("default_generator") = to_python(default_generator());
}

}  // namespace samebits::python
