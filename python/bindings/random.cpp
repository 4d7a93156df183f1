// Generators and random ops.

#include "samebits/ops/random.h"

#include <array>
#include <bit>
#include <new>

#include "registry.h"
#include "samebits/core/check.h"
#include "samebits/ops/arithmetic.h"
#include "samebits/ops/creation.h"
#include "samebits/ops/in_place.h"
#include "samebits/ops/views.h"
#include "samebits/runtime/transfer.h"
#include "samebits/tensor/write.h"

namespace samebits::python {
namespace {

using OptionalDType = std::optional<DType>;
using Draw = Tensor (*)(const Shape&, DType, const Generator&, OptionalDevice);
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
    if (load<OptionalDevice>(device) == Device::Cuda) runtime::use_gpu("Generator");
  } catch (const ArgumentError& error) {
    raise("Generator", error);
  }
  new (self) Generator();
}

void bind_generator(nb::module_& module) {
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

template <Draw kDraw>
Tensor draw(const Shape& shape, const Generator& generator, OptionalDType dtype, OptionalDevice device) {
  return kDraw(shape, dtype.value_or(DType::Float32), generator, device);
}

template <Draw kDraw>
Tensor draw_like(const Tensor& input, const Generator& generator, OptionalDType dtype, OptionalDevice device) {
  return kDraw(input.shape(), dtype.value_or(input.dtype()), generator, device.value_or(input.device()));
}

Tensor integers(std::int64_t low, std::int64_t high, const Shape& shape, const Generator& generator,
                OptionalDType dtype, OptionalDevice device) {
  return randint(low, high, shape, dtype.value_or(DType::Int64), generator, device);
}

// A target that cannot be written is refused before the draw is taken.
template <Tensor (*kDrop)(const Tensor&, double, bool, const Generator&)>
Tensor drop(const Tensor& input, double p, bool training, bool inplace, const Generator& generator) {
  if (!inplace || !training || p == 0) return kDrop(input, p, training, generator);
  check_writable("dropout", input);
  return update_("dropout", input, kDrop(input, p, training, generator));
}

}  // namespace

void bind_random(Registry& registry) {
  bind_generator(registry.module());
  registry.define(kFactoryFunction, "rand(*size, generator=None, dtype=None)", draw<rand>);
  registry.define(kFactoryFunction, "randn(*size, generator=None, dtype=None)", draw<randn>);
  registry.define(kFactoryFunction, "rand_like(input, *, generator=None, dtype=None)", draw_like<rand>);
  registry.define(kFactoryFunction, "randn_like(input, *, generator=None, dtype=None)", draw_like<randn>);
  registry.define(kFactoryFunction, "randint(low, high, size, *, generator=None, dtype=None)", integers);
  registry.define(kFactoryFunction, "randint(high, size, *, generator=None, dtype=None)",
                  [](std::int64_t high, const SizeList& shape, const Generator& generator, OptionalDType dtype,
                     OptionalDevice device) { return integers(0, high, shape, generator, dtype, device); });
  registry.define(kFactoryFunction, "randperm(n, *, generator=None, dtype=None)",
                  [](std::int64_t n, const Generator& generator, OptionalDType dtype, OptionalDevice device) {
                    return randperm(n, dtype.value_or(DType::Int64), generator, device);
                  });
  registry.define(kFunction, "normal(mean, std=1.0, *, generator=None)", normal);
  registry.define(kFactoryFunction, "normal(mean, std, size, *, generator=None, dtype=None)",
                  [](double mean, double std, const Shape& shape, const Generator& generator, OptionalDType dtype,
                     OptionalDevice device) {
                    return Tensor(normal_(zeros(shape, dtype.value_or(DType::Float32), device), mean, std, generator));
                  });
  registry.define(kFunctionAndMethod, "bernoulli(input, *, generator=None)", bernoulli);
  registry.define(kFunctionAndMethod, "multinomial(input, num_samples, replacement=False, *, generator=None)",
                  multinomial);

  registry.define(kMethod, "uniform_(self, from_=0.0, to=1.0, *, generator=None)", uniform_);
  registry.define(kMethod, "normal_(self, mean=0.0, std=1.0, *, generator=None)", normal_);
  registry.define(kMethod, "bernoulli_(self, p=0.5, *, generator=None)", bernoulli_);
  registry.define(kInPlace, "bernoulli(self, p, *, generator=None)",
                  [](const Tensor& self, const Tensor& p, const Generator& generator) {
                    return to(bernoulli(expand(p.detach(), self.shape()), generator), self.dtype());
                  });
  registry.define(kMethod, "exponential_(self, lambd=1.0, *, generator=None)", exponential_);
  registry.define(kFunction, "dropout(input, p, training, inplace=False, generator=None)", drop<dropout>);
  registry.define(kFunction, "dropout2d(input, p, training, inplace=False, generator=None)", drop<dropout2d>);
}

}  // namespace samebits::python
