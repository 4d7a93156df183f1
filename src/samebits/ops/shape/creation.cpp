#include "samebits/ops/shape/creation.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>

#include "samebits/core/check.h"
#include "samebits/core/float_environment.h"
#include "samebits/graph/build.h"
#include "samebits/ops/elementwise/arithmetic.h"
#include "samebits/ops/elementwise/logic.h"
#include "samebits/ops/internal/operands.h"
#include "samebits/ops/table/table.h"
#include "samebits/tensor/device.h"
#include "samebits/tensor/gate.h"
#include "samebits/tensor/impl.h"
#include "samebits/tensor/tracing.h"

namespace samebits {
namespace {

void copy_elements(const ArrayRef& array, std::byte* out) {
  const auto size = static_cast<std::int64_t>(size_of(array.dtype));
  Shape shape(array.shape.begin(), array.shape.end());
  Shape strides(array.strides.begin(), array.strides.end());
  collapse_dims(shape, strides);
  std::int64_t run = size;
  if (!shape.empty() && strides.back() == 1) run *= std::exchange(shape.back(), 1);
  for_each_offset(shape, strides, [&](std::int64_t offset) {
    std::memcpy(out, array.data + offset * size, static_cast<std::size_t>(run));
    out += run;
  });
}

Tensor filled(std::string_view op, const Shape& shape, Scalar value, DType dtype, std::optional<Device> device = {}) {
  const DeviceGuard placed(device);
  check_fits_memory(op, dtype, shape);
  Tensor element = internal::as_fill_value(op, value, dtype);
  if (get_default_device().is_cuda()) {
    element = placed_on(element, runtime::use_device(op, get_default_device()));
    element.impl().is_number = true;
  }
  return run_op(op, {element}, [&] { return wrap(graph::broadcast_to(graph::cast(node_of(element), dtype), shape)); });
}

// Keeps the input's order in memory, as PyTorch does.
Tensor filled_like(std::string_view op, const Tensor& input, Scalar value, std::optional<DType> dtype,
                   std::optional<Device> device) {
  const DeviceGuard placed(device.value_or(input.device()));
  const Layout& layout = input.impl().layout;
  if (layout.is_contiguous() || layout.overlaps_itself()) {
    return filled(op, layout.shape, value, dtype.value_or(input.dtype()));
  }
  const Shape order = layout.memory_order();
  Tensor result = filled(op, layout.permuted(order).shape, value, dtype.value_or(input.dtype()));
  result.impl().layout = result.impl().layout.permuted(inverse_permutation(order));
  return result;
}

Tensor positions(std::string_view op, const Shape& shape, DType result) {
  check_fits_memory(op, result, shape);
  return wrap(graph::iota(shape));
}

std::int64_t arange_length(Scalar start, Scalar end, Scalar step) {
  constexpr std::uint64_t kTooMany = std::uint64_t{1} << 62;
  const double from = start.to_double();
  const double to = end.to_double();
  const double by = step.to_double();
  const bool exact = !start.is_floating() && !end.is_floating() && !step.is_floating();
  const std::int64_t length = in_default_float_environment([&]() -> std::int64_t {
    if (!std::isfinite(from) || !std::isfinite(to) || by == 0 || std::isnan(by)) return -1;
    if (!exact) {
      const double count = std::ceil((to - from) / by);
      return (by > 0 ? to < from : to > from) ? -1 : static_cast<std::int64_t>(std::min(count, double{kTooMany}));
    }
    const std::int64_t low = by > 0 ? start.to_int() : end.to_int();
    const std::int64_t high = by > 0 ? end.to_int() : start.to_int();
    if (high <= low) return high == low ? 0 : -1;
    const std::uint64_t span = static_cast<std::uint64_t>(high) - static_cast<std::uint64_t>(low);
    const auto stride = static_cast<std::uint64_t>(step.to_int());
    return static_cast<std::int64_t>(std::min((span - 1) / (by > 0 ? stride : 0 - stride) + 1, kTooMany));
  });
  SAMEBITS_CHECK(length >= 0, "arange: expected finite bounds and a non-zero step towards the end, got {} to {} by {}",
                 start.to_string(), end.to_string(), step.to_string());
  return length;
}

}  // namespace

Tensor from_array(const ArrayRef& array) {
  const Shape shape(array.shape.begin(), array.shape.end());
  check_fits_memory("tensor", array.dtype, shape);
  SAMEBITS_CHECK(array.strides.size() == shape.size(), "tensor: expected {} strides, got {}", shape.size(),
                 array.strides.size());
  return run_op("tensor", {}, [&] {
    auto buffer = std::make_shared<Buffer>(static_cast<std::size_t>(numel(shape)) * size_of(array.dtype));
    std::byte* data = buffer->data();
    if (buffer->size() > 0) copy_elements(array, data);
    if (array.dtype == DType::Bool) {
      std::transform(data, data + buffer->size(), data, [](std::byte b) { return std::min(b, std::byte{1}); });
    }
    return wrap(graph::input(array.dtype, shape, std::move(buffer)));
  });
}

Tensor from_bytes(std::span<const std::byte> bytes, const Shape& shape, DType dtype) {
  check_shape("tensor", shape);
  const std::size_t expected = static_cast<std::size_t>(numel(shape)) * size_of(dtype);
  SAMEBITS_CHECK(bytes.size() == expected, "tensor: {}{} takes {} bytes, got {}", to_string(dtype), to_string(shape),
                 expected, bytes.size());
  return from_array({const_cast<std::byte*>(bytes.data()), dtype, shape, contiguous_strides(shape)});
}

Tensor full(const Shape& shape, Scalar value, std::optional<DType> dtype, std::optional<Device> device) {
  return filled("full", shape, value, dtype.value_or(value.default_dtype()), device);
}
Tensor zeros(const Shape& shape, DType dtype, std::optional<Device> device) {
  return filled("zeros", shape, 0, dtype, device);
}
Tensor ones(const Shape& shape, DType dtype, std::optional<Device> device) {
  return filled("ones", shape, 1, dtype, device);
}
Tensor empty(const Shape& shape, DType dtype, std::optional<Device> device) {
  return filled("empty", shape, 0, dtype, device);
}

Tensor full_like(const Tensor& input, Scalar value, std::optional<DType> dtype, std::optional<Device> device) {
  return filled_like("full_like", input, value, dtype, device);
}
Tensor zeros_like(const Tensor& input, std::optional<DType> dtype, std::optional<Device> device) {
  return filled_like("zeros_like", input, 0, dtype, device);
}
Tensor ones_like(const Tensor& input, std::optional<DType> dtype, std::optional<Device> device) {
  return filled_like("ones_like", input, 1, dtype, device);
}
Tensor empty_like(const Tensor& input, std::optional<DType> dtype, std::optional<Device> device) {
  return filled_like("empty_like", input, 0, dtype, device);
}

Tensor arange(Scalar end, std::optional<DType> dtype, std::optional<Device> device) {
  return arange(0, end, 1, dtype, device);
}

Tensor arange(Scalar start, Scalar end, Scalar step, std::optional<DType> dtype, std::optional<Device> device) {
  const DeviceGuard placed(device);
  const bool real = start.is_floating() || end.is_floating() || step.is_floating();
  const DType result = dtype.value_or(real ? DType::Float32 : DType::Int64);
  SAMEBITS_CHECK(result != DType::Bool, "arange: expected a numeric dtype, got bool");
  const std::int64_t length = arange_length(start, end, step);
  tracing::arguments("start={}, end={}, step={}", start, end, step);
  return run_op("arange", {}, [&] {
    return to(to(positions("arange", {length}, result), real ? DType::Float64 : DType::Int64) * step + start, result);
  });
}

Tensor linspace(double start, double end, std::int64_t steps, DType dtype, std::optional<Device> device) {
  const DeviceGuard placed(device);
  SAMEBITS_CHECK(steps >= 0, "linspace: expected a number of steps of at least 0, got {}", steps);
  SAMEBITS_CHECK(dtype != DType::Bool, "linspace: expected a numeric dtype, got bool");
  if (steps == 1) return filled("linspace", {1}, start, dtype);
  const double step = in_default_float_environment([&] { return (end - start) / static_cast<double>(steps - 1); });
  tracing::arguments("start={}, end={}", start, end);
  return run_op("linspace", {}, [&] {
    // Each half counts from its own end, so both ends are exact.
    const Tensor i = to(positions("linspace", {steps}, dtype), DType::Float64);
    return to(where(lt(i, steps / 2), i * step + start, end - (steps - 1 - i) * step), dtype);
  });
}

Tensor eye(std::int64_t n, std::optional<std::int64_t> m, DType dtype, std::optional<Device> device) {
  if (is_complex(dtype)) return to(eye(n, m, real_type(dtype), device), dtype);
  const DeviceGuard placed(device);
  const std::int64_t columns = m.value_or(n);
  check_fits_memory("eye", dtype, {n, columns});
  if (n == 0 || columns == 0) return filled("eye", {n, columns}, 0, dtype);
  tracing::arguments("n={}, m={}", n, columns);
  return run_op("eye", {}, [&] { return to(eq(wrap(graph::iota({n, 1})), wrap(graph::iota({columns}))), dtype); });
}

}  // namespace samebits

namespace samebits::table {
namespace {

using Fill = Tensor (*)(const Shape&, DType, OptionalDevice);

template <Fill kFill>
Tensor filled_as(const Shape& shape, OptionalDType dtype, OptionalDevice device) {
  return kFill(shape, dtype.value_or(DType::Float32), device);
}

template <Fill kFill>
Tensor new_filled(T self, const Shape& shape, OptionalDType dtype, OptionalDevice device) {
  return kFill(shape, dtype.value_or(self.dtype()), device.value_or(self.device()));
}

template <Fill kFill>
Tensor filled_in_shape_of(T model, OptionalDType dtype) {
  return kFill(model.shape(), dtype.value_or(model.dtype()), {});
}

Tensor evenly_spaced_powers(double start, double end, std::int64_t steps, double base, OptionalDType dtype,
                            OptionalDevice device) {
  return to(pow(base, linspace(start, end, steps, DType::Float64, device)), dtype.value_or(DType::Float32));
}

// PyTorch's ranges truncate their bounds if the result holds integers.
Scalar bound_for(const Destination& out, Scalar bound) { return is_floating(out.dtype) ? bound : bound.to_int(); }

Tensor open_range(Scalar start, Scalar end, Scalar step, const Destination& out) {
  if (is_floating(out.dtype)) return arange(start, end, step, out.dtype);
  return to(arange(arange_length(start, end, step)) * step.to_int() + start.to_int(), out.dtype);
}

Tensor closed_range(Scalar start, Scalar end, Scalar step, const Destination& out) {
  arange_length(start, end, step);  // checks the arguments
  const Scalar steps = (end.to_double() - start.to_double()) / step.to_double();
  return to(to(arange(steps.to_int() + 1), DType::Float64) * step + start, out.dtype);
}

void declare_fills(Table& ops) {
  constexpr Forms kCreator = kFactory | kFunction;
  const auto fill = [&](const std::string& declaration, Function function, std::string_view summary) -> Op& {
    return ops.add(kCreator, declaration, function).doc(summary).traced("fill_value", "full");
  };
  fill("zeros(*size, dtype=None)", filled_as<zeros>, "A tensor of zeros.")
      .define(kFactory | kMethod, "new_zeros(self, *size, dtype=None)", new_filled<zeros>)
      .aten("new_zeros", kExact,
            [](T self, const Shape& shape, OptionalDType dtype) { return new_filled<zeros>(self, shape, dtype, {}); });
  fill("ones(*size, dtype=None)", filled_as<ones>, "A tensor of ones.")
      .define(kFactory | kMethod, "new_ones(self, *size, dtype=None)", new_filled<ones>);
  fill("empty(*size, dtype=None)", filled_as<empty>, "Zeros, since uninitialised memory would give other bits.")
      .define(kFactory | kMethod, "new_empty(self, *size, dtype=None)", new_filled<empty>);
  fill("full(size, fill_value, *, dtype=None)", full, "A tensor of one value.")
      .define(kFactory | kMethod, "new_full(self, size, fill_value, *, dtype=None)",
              [](T self, const Shape& shape, Scalar value, OptionalDType dtype, OptionalDevice device) {
                return full(shape, value, dtype.value_or(self.dtype()), device.value_or(self.device()));
              });
  fill("zeros_like(input, *, dtype=None)", zeros_like, "`zeros` with the shape, dtype and device of `input`.")
      .aten("zeros_like empty_like", kExact, filled_in_shape_of<zeros>);
  fill("ones_like(input, *, dtype=None)", ones_like, "`ones` with the shape, dtype and device of `input`.")
      .aten("ones_like", kExact, filled_in_shape_of<ones>);
  fill("empty_like(input, *, dtype=None)", empty_like, "The same as `zeros_like`.");
  fill("full_like(input, fill_value, *, dtype=None)", full_like, "`full` with the shape, dtype and device of `input`.");
}

}  // namespace

void declare_creation(Table& ops) {
  constexpr Forms kCreator = kFactory | kFunction;
  constexpr AtenTraits kInDestinationType{.sees_halves = true};
  declare_fills(ops);
  ops.add(kCreator, "arange(end, *, dtype=None)",
          [](Scalar end, OptionalDType dtype, OptionalDevice device) { return arange(end, dtype, device); })
      .define(kCreator, "arange(start, end, step=1, *, dtype=None)",
              [](Scalar start, Scalar end, Scalar step, OptionalDType dtype, OptionalDevice device) {
                return arange(start, end, step, dtype, device);
              })
      .doc("The numbers from `start` up to `end`.", "`i * step + start` in int64 or float64, then converted")
      .aten("arange.start_out", {.exact = Exact::OnIntegers, .sees_halves = true}, open_range)
      .aten("range.out", kInDestinationType, closed_range);
  ops.add(kCreator, "linspace(start, end, steps, *, dtype=None)",
          [](double start, double end, std::int64_t steps, OptionalDType dtype, OptionalDevice device) {
            return linspace(start, end, steps, dtype.value_or(DType::Float32), device);
          })
      .doc("Evenly spaced numbers from `start` to `end`.",
           "in float64, `i * step + start` for the first half and `end - (n - 1 - i) * step` for the rest")
      .aten("linspace.out", kInDestinationType,
            [](Scalar start, Scalar end, std::int64_t steps, const Destination& out) {
              return linspace(bound_for(out, start).to_double(), bound_for(out, end).to_double(), steps, out.dtype);
            });
  ops.add(kCreator, "logspace(start, end, steps, base=10.0, *, dtype=None)", evenly_spaced_powers)
      .doc("`base` to the power of `linspace`.", "in float64")
      .aten("logspace.out", kInDestinationType,
            [](Scalar start, Scalar end, std::int64_t steps, double base, const Destination& out) {
              return evenly_spaced_powers(bound_for(out, start).to_double(), bound_for(out, end).to_double(), steps,
                                          base, out.dtype, {});
            });
  ops.add(kCreator, "eye(n, m=None, *, dtype=None)",
          [](std::int64_t n, std::optional<std::int64_t> m, OptionalDType dtype, OptionalDevice device) {
            return eye(n, m, dtype.value_or(DType::Float32), device);
          })
      .doc("A matrix with ones on its diagonal.");
}

}  // namespace samebits::table
