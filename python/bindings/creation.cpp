#include "samebits/ops/creation.h"

#include "registry.h"

namespace samebits::python {
namespace {

using OptionalDType = std::optional<DType>;
using Fill = Tensor (*)(const Shape&, DType, OptionalDevice);

template <Fill kFill>
Tensor filled(const Shape& shape, OptionalDType dtype, OptionalDevice device) {
  return kFill(shape, dtype.value_or(DType::Float32), device);
}

template <Fill kFill>
Tensor new_filled(const Tensor& self, const Shape& shape, OptionalDType dtype, OptionalDevice device) {
  return kFill(shape, dtype.value_or(self.dtype()), device.value_or(self.device()));
}

}  // namespace

void bind_creation(Registry& registry) {
  registry.define(kFactoryFunction, "zeros(*size, dtype=None)", filled<zeros>);
  registry.define(kFactoryFunction, "ones(*size, dtype=None)", filled<ones>);
  registry.define(kFactoryFunction, "empty(*size, dtype=None)", filled<empty>);
  registry.define(kFactoryFunction, "full(size, fill_value, *, dtype=None)", full);

  registry.define(kFactoryFunction, "zeros_like(input, *, dtype=None)", zeros_like);
  registry.define(kFactoryFunction, "ones_like(input, *, dtype=None)", ones_like);
  registry.define(kFactoryFunction, "empty_like(input, *, dtype=None)", empty_like);
  registry.define(kFactoryFunction, "full_like(input, fill_value, *, dtype=None)", full_like);

  registry.define(kFactoryMethod, "new_zeros(self, *size, dtype=None)", new_filled<zeros>);
  registry.define(kFactoryMethod, "new_ones(self, *size, dtype=None)", new_filled<ones>);
  registry.define(kFactoryMethod, "new_empty(self, *size, dtype=None)", new_filled<empty>);
  registry.define(kFactoryMethod, "new_full(self, size, fill_value, *, dtype=None)",
                  [](const Tensor& self, const Shape& shape, Scalar value, OptionalDType dtype, OptionalDevice device) {
                    return full(shape, value, dtype.value_or(self.dtype()), device.value_or(self.device()));
                  });

  registry.define(kFactoryFunction, "arange(end, *, dtype=None)",
                  [](Scalar end, OptionalDType dtype, OptionalDevice device) { return arange(end, dtype, device); });
  registry.define(kFactoryFunction, "arange(start, end, step=1, *, dtype=None)",
                  [](Scalar start, Scalar end, Scalar step, OptionalDType dtype, OptionalDevice device) {
                    return arange(start, end, step, dtype, device);
                  });
  registry.define(kFactoryFunction, "linspace(start, end, steps, *, dtype=None)",
                  [](double start, double end, std::int64_t steps, OptionalDType dtype, OptionalDevice device) {
                    return linspace(start, end, steps, dtype.value_or(DType::Float32), device);
                  });
  registry.define(kFactoryFunction, "eye(n, m=None, *, dtype=None)",
                  [](std::int64_t n, std::optional<std::int64_t> m, OptionalDType dtype, OptionalDevice device) {
                    return eye(n, m, dtype.value_or(DType::Float32), device);
                  });
}

}  // namespace samebits::python
