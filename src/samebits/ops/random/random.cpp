#include "samebits/ops/random/random.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numbers>

#include "samebits/core/check.h"
#include "samebits/core/float_environment.h"
#include "samebits/graph/build.h"
#include "samebits/ops/complex/complex.h"
#include "samebits/ops/elementwise/arithmetic.h"
#include "samebits/ops/elementwise/functions.h"
#include "samebits/ops/elementwise/logic.h"
#include "samebits/ops/in_place.h"
#include "samebits/ops/internal/attributes.h"
#include "samebits/ops/internal/composites.h"
#include "samebits/ops/internal/operands.h"
#include "samebits/ops/reduction/ordering.h"
#include "samebits/ops/shape/creation.h"
#include "samebits/ops/shape/views.h"
#include "samebits/ops/table/table.h"
#include "samebits/tensor/gate.h"
#include "samebits/tensor/impl.h"
#include "samebits/tensor/tracing.h"
#include "samebits/tensor/widening.h"
#include "samebits/tensor/write.h"

namespace samebits {
namespace {

constexpr std::int64_t kMaxInt64 = std::numeric_limits<std::int64_t>::max();

Tensor draw_bits(const Shape& shape, DType dtype, const Generator& generator) {
  const Generator::State draw = generator.next_draw();
  return wrap(graph::random_bits(shape, dtype, draw.key, draw.draws));
}

// The top `count` bits of each word, as a non-negative integer.
Tensor top_bits(const Tensor& words, int count) {
  const auto width = static_cast<int>(8 * size_of(words.dtype()));
  return bitwise_and(bitwise_right_shift(words, width - count), (std::int64_t{1} << count) - 1);
}

// In [0, 1), on a grid as fine as the dtype's at 1.
Tensor to_unit_interval(const Tensor& words, DType dtype) {
  return dtype == DType::Float32 ? to(top_bits(words, 24), dtype) * 0x1p-24 : to(top_bits(words, 53), dtype) * 0x1p-53;
}

Tensor uniform(const Shape& shape, DType dtype, const Generator& generator) {
  return to_unit_interval(draw_bits(shape, dtype == DType::Float32 ? DType::Int32 : DType::Int64, generator), dtype);
}

// Box-Muller, from a radius's uniform in (0, 1] and an angle's in [0, 1).
Tensor gaussian(const Shape& shape, DType dtype, const Generator& generator) {
  const auto combine = [](const Tensor& radial, const Tensor& angular) {
    return sqrt(log(radial) * -2) * cos(angular * (2 * std::numbers::pi));
  };
  if (dtype == DType::Float32) {
    const Tensor words = draw_bits(shape, DType::Int64, generator);
    return combine(to(bitwise_and(words, 0xffffffff) + 1, dtype) * 0x1p-32, to_unit_interval(words, dtype));
  }
  const Tensor pairs = uniform({numel(shape), 2}, dtype, generator);
  return reshape(combine(1 - select(pairs, 1, 0), select(pairs, 1, 1)), shape);
}

// A uniform of 0 stands for the grid's first step, and takes its middle.
Tensor exponential(const Shape& shape, DType dtype, const Generator& generator) {
  return -log1p(-maximum(uniform(shape, dtype, generator), dtype == DType::Float32 ? 0x1p-25 : 0x1p-54));
}

double smallest_positive(DType dtype) {
  if (is_half(dtype)) return dtype == DType::Float16 ? 0x1p-24 : 0x1p-133;
  return dtype == DType::Float32 ? 0x1p-149 : 0x1p-1074;
}

// Values that would round to `to` when they are stored as `dtype` become `from`. Each end draws from half a step of the
// dtype, so together they make one.
Tensor wrapped_below(const Tensor& values, double from, double to, DType dtype) {
  const Tensor stored = wrap(graph::cast(graph::cast(node_of(values), dtype), compute_type(dtype)));
  return where(lt(stored, internal::rounded_to_storage(to, dtype)), values, internal::rounded_to_storage(from, dtype));
}

void check_float_result(std::string_view op, const Shape& shape, DType dtype) {
  SAMEBITS_CHECK(is_floating(dtype) && !is_float8(dtype), "{}: expected a floating-point dtype, got {}", op,
                 to_string(dtype));
  check_fits_memory(op, dtype, shape);
}

// Whether every integer from `low` to `high` is a value of `dtype`.
bool holds_range(DType dtype, std::int64_t low, std::int64_t high) {
  const int digits =
      dtype == DType::BFloat16 ? 8 : (dtype == DType::Float16 ? 11 : (dtype == DType::Float32 ? 24 : 53));
  const std::int64_t exact = dtype == DType::Bool ? 1 : std::int64_t{1} << digits;
  if (dtype == DType::Bool || is_floating(dtype)) return low >= (dtype == DType::Bool ? 0 : -exact) && high <= exact;
  return Scalar(low).fits(dtype) && Scalar(high).fits(dtype);
}

// Values of `dtype`, which `draw` makes in the type that ops compute in.
Tensor run_draw(std::string_view op, DType dtype, FunctionRef<Tensor()> draw, Inputs inputs = {}) {
  return run_op({.name = op, .inputs = inputs, .dtype = dtype}, draw);
}

template <class... Arguments>
const Tensor& refill(std::string_view op, const Tensor& self, FunctionRef<Tensor()> draw, const Arguments&... traced) {
  check_writable(op, self);
  const DeviceGuard placed(self.device());
  tracing::arguments(traced...);
  write(op, self, run_draw(op, self.dtype(), draw), WriteKind::Replace);
  return self;
}

// A complex number takes two real draws. Each part of a normal one has half of its variance.
constexpr double kRootOfHalf = std::numbers::sqrt2 / 2;

Shape with_pairs(Shape shape) {
  shape.push_back(2);
  return shape;
}

Tensor complex_from_pairs(const Tensor& pairs) { return clone(internal::view_as_complex(pairs)); }

const Tensor& refill_parts(std::string_view op, const Tensor& self, FunctionRef<void(const Tensor&)> fill) {
  check_writable(op, self);
  const Tensor parts = empty(with_pairs(self.shape()), real_type(self.dtype()), self.device());
  fill(parts);
  write(op, self, complex_from_pairs(parts), WriteKind::Replace);
  return self;
}

bool holds_everywhere(const Tensor& condition) {
  const tracing::Pause own_check;
  return all(condition).item().to_int() != 0;
}

// Inverts each row's cumulative weights at `count` uniform points.
Tensor sample_with_replacement(const Tensor& rows, std::int64_t count, const Generator& generator) {
  const std::int64_t classes = rows.size(1);
  const Tensor cumulative = cumsum(rows, 1);
  const Tensor points = uniform({rows.size(0), count}, DType::Float64, generator) * narrow(cumulative, 1, -1, 1);
  const std::vector<double> targets = points.to_vector<double>();
  const std::vector<double> bounds = cumulative.to_vector<double>();
  return tensor(in_default_float_environment([&] {
                  std::vector<std::int64_t> samples;
                  for (std::int64_t i = 0; i < points.numel(); ++i) {
                    const double* row = bounds.data() + i / count * classes;
                    const double* last_weighted = std::lower_bound(row, row + classes, row[classes - 1]);
                    samples.push_back(std::upper_bound(row, last_weighted, targets[i]) - row);
                  }
                  return samples;
                }),
                points.shape());
}

Tensor drop(std::string_view op, const Tensor& input, const Shape& mask_shape, double p, bool training,
            const Generator& generator) {
  internal::check_probability(op, p);
  if (!training || p == 0) return input;
  internal::check_floating(op, input);
  check_fits_memory(op, input.dtype(), input.shape());
  const DeviceGuard placed(input.device());
  const Tensor kept = internal::dropout_mask(mask_shape, p, generator);
  const double scale = internal::dropout_scale(p);
  return run_op("dropout", {input, kept}, internal::NamedNumber{"scale", scale},
                [&] { return where(kept, input * scale, 0); });
}

}  // namespace

void internal::check_probability(std::string_view op, double p) {
  SAMEBITS_CHECK_AS(ValueError, p >= 0 && p <= 1, "{}: expected a probability from 0 to 1, got {}", op, p);
}

Tensor internal::chance(const Shape& shape, double p, const Generator& generator) {
  const std::int64_t outcomes = in_default_float_environment([&] { return static_cast<std::int64_t>(p * 0x1p32); });
  return run_op("chance", {}, NamedNumber{"p", p}, [&] {
    return lt(draw_bits(shape, DType::Int32, generator), outcomes + std::numeric_limits<std::int32_t>::min());
  });
}

Tensor internal::dropout_mask(const Shape& shape, double p, const Generator& generator) {
  return chance(shape, in_default_float_environment([&] { return 1 - p; }), generator);
}

double internal::dropout_scale(double p) {
  return in_default_float_environment([&] { return p == 1 ? 0 : 1 / (1 - p); });
}

Tensor rand(const Shape& shape, DType dtype, const Generator& generator, std::optional<Device> device) {
  const DeviceGuard placed(device);
  if (is_complex(dtype)) return complex_from_pairs(rand(with_pairs(shape), real_type(dtype), generator));
  check_float_result("rand", shape, dtype);
  return run_draw("rand", dtype, [&] {
    const Tensor values = uniform(shape, compute_type(dtype), generator);
    return is_half(dtype) ? wrapped_below(values, 0, 1, dtype) : values;
  });
}

Tensor randn(const Shape& shape, DType dtype, const Generator& generator, std::optional<Device> device) {
  const DeviceGuard placed(device);
  if (is_complex(dtype)) return complex_from_pairs(randn(with_pairs(shape), real_type(dtype), generator) * kRootOfHalf);
  check_float_result("randn", shape, dtype);
  return run_draw("randn", dtype, [&] { return gaussian(shape, compute_type(dtype), generator); });
}

Tensor randint(std::int64_t low, std::int64_t high, const Shape& shape, DType dtype, const Generator& generator,
               std::optional<Device> device) {
  const DeviceGuard placed(device);
  std::int64_t range = 0;
  SAMEBITS_CHECK(low < high && !__builtin_sub_overflow(high, low, &range),
                 "randint: expected low below high, and less than 2^63 apart, got {} and {}", low, high);
  SAMEBITS_CHECK(holds_range(dtype, low, high - 1), "randint: {} cannot hold every integer from {} to {}",
                 to_string(dtype), low, high - 1);
  check_fits_memory("randint", dtype, shape);
  tracing::arguments("low={}, high={}", low, high);
  return run_op("randint", {}, [&] {
    return to(fmod(bitwise_and(draw_bits(shape, DType::Int64, generator), kMaxInt64), range) + low, dtype);
  });
}

Tensor randperm(std::int64_t n, DType dtype, const Generator& generator, std::optional<Device> device) {
  const DeviceGuard placed(device);
  check_fits_memory("randperm", DType::Int64, {n});
  SAMEBITS_CHECK(n == 0 || holds_range(dtype, 0, n - 1), "randperm: {} cannot hold every integer below {}",
                 to_string(dtype), n);
  return run_op("randperm", {}, [&] { return to(argsort(draw_bits({n}, DType::Int64, generator)), dtype); });
}

Tensor normal(const Operand& mean, const Operand& std, const Generator& generator) {
  const DType dtype = result_type(mean, std);
  const Tensor center = internal::as_tensor(mean, dtype).detach();
  const Tensor spread = internal::as_tensor(std, dtype).detach();
  const Shape shape = internal::broadcast_shape("normal", center.shape(), spread.shape());
  check_float_result("normal", shape, dtype);
  SAMEBITS_CHECK(holds_everywhere(ge(spread, 0)), "normal: expected every std to be at least 0");
  return run_draw(
      "normal", dtype, [&] { return to(gaussian(shape, compute_type(dtype), generator) * spread + center, dtype); },
      std::array{center, spread});
}

Tensor bernoulli(const Tensor& probabilities, const Generator& generator) {
  const Tensor p = probabilities.detach();
  check_float_result("bernoulli", p.shape(), p.dtype());
  SAMEBITS_CHECK(holds_everywhere(bitwise_and(ge(p, 0), le(p, 1))), "bernoulli: expected probabilities from 0 to 1");
  return run_draw("bernoulli", p.dtype(),
                  [&] { return to(lt(uniform(p.shape(), p.dtype(), generator), p), p.dtype()); }, {&p, 1});
}

Tensor multinomial(const Tensor& weights, std::int64_t num_samples, bool replacement, const Generator& generator) {
  internal::check_floating("multinomial", weights);
  SAMEBITS_CHECK(weights.dim() == 1 || weights.dim() == 2, "multinomial: expected 1 or 2 dimensions, got shape {}",
                 to_string(weights.shape()));
  SAMEBITS_CHECK(num_samples > 0, "multinomial: expected at least one sample, got {}", num_samples);
  const Tensor rows = to(weights.dim() == 1 ? unsqueeze(weights.detach(), 0) : weights.detach(), DType::Float64);
  check_fits_memory("multinomial", DType::Int64, {rows.size(0), num_samples});
  SAMEBITS_CHECK(replacement || num_samples <= rows.size(1),
                 "multinomial: expected at most {} samples without replacement, got {}", rows.size(1), num_samples);
  const Tensor valid = bitwise_and(all(ge(rows, 0), {1}), isfinite(sum(rows, {1})));
  SAMEBITS_CHECK(holds_everywhere(bitwise_and(valid, ge(count_nonzero(rows, {1}), 1))),
                 "multinomial: expected finite weights of at least 0, with at least 1 above 0 in each row");
  tracing::arguments("num_samples={}, replacement={}", num_samples, replacement);
  return run_op("multinomial", {rows}, [&] {
    // Without replacement, the order in which exponential clocks ring. Those of weight 0 never do, and come last.
    const Tensor samples =
        replacement
            ? sample_with_replacement(rows, num_samples, generator)
            : topk(where(gt(rows, 0), rows / exponential(rows.shape(), DType::Float64, generator), -1), num_samples)
                  .indices;
    return weights.dim() == 1 ? squeeze(samples, {0}) : samples;
  });
}

const Tensor& uniform_(const Tensor& self, double from, double to, const Generator& generator) {
  if (self.is_complex())
    return refill_parts("uniform_", self, [&](const Tensor& parts) { uniform_(parts, from, to, generator); });
  internal::check_floating("uniform_", self);
  const double width = in_default_float_environment([&] { return to - from; });
  const double widest = largest_finite(self.dtype());
  SAMEBITS_CHECK(width >= 0 && std::max({width, -from, to}) <= widest,
                 "uniform_: expected from at most to, within the range of {}, got {} and {}", to_string(self.dtype()),
                 from, to);
  const auto draw = [&, dtype = self.dtype()] {
    return wrapped_below(uniform(self.shape(), compute_type(dtype), generator) * width + from, from, to, dtype);
  };
  return refill("uniform_", self, draw, "low={}, high={}", from, to);
}

const Tensor& normal_(const Tensor& self, double mean, double std, const Generator& generator) {
  if (self.is_complex()) {
    const double spread = in_default_float_environment([&] { return std * kRootOfHalf; });
    return refill_parts("normal_", self, [&](const Tensor& parts) { normal_(parts, mean, spread, generator); });
  }
  internal::check_floating("normal_", self);
  SAMEBITS_CHECK(std >= 0, "normal_: expected a std of at least 0, got {}", std);
  return refill(
      "normal_", self, [&] { return gaussian(self.shape(), self.dtype(), generator) * std + mean; }, "mean={}, std={}",
      mean, std);
}

const Tensor& bernoulli_(const Tensor& self, double p, const Generator& generator) {
  internal::check_probability("bernoulli_", p);
  return refill(
      "bernoulli_", self, [&] { return to(internal::chance(self.shape(), p, generator), self.dtype()); }, "p={}", p);
}

const Tensor& exponential_(const Tensor& self, double lambda, const Generator& generator) {
  internal::check_floating("exponential_", self);
  SAMEBITS_CHECK(lambda > 0, "exponential_: expected a rate greater than 0, got {}", lambda);
  const auto draw = [&, dtype = self.dtype()] {
    return maximum(exponential(self.shape(), compute_type(dtype), generator) / lambda, smallest_positive(dtype));
  };
  return refill("exponential_", self, draw, "lambd={}", lambda);
}

Tensor dropout(const Tensor& input, double p, bool training, const Generator& generator) {
  return drop("dropout", input, input.shape(), p, training, generator);
}

Tensor dropout2d(const Tensor& input, double p, bool training, const Generator& generator) {
  SAMEBITS_CHECK(input.dim() >= 2, "dropout2d: expected [N, C, ...], got shape {}", to_string(input.shape()));
  Shape channels{input.size(0), input.size(1)};
  channels.resize(input.shape().size(), 1);
  return drop("dropout2d", input, channels, p, training, generator);
}

}  // namespace samebits

namespace samebits::table {
namespace {

using Draw = Tensor (*)(const Shape&, DType, const Generator&, OptionalDevice);

template <Draw kDraw>
Tensor drawn(const Shape& shape, const Generator& generator, OptionalDType dtype, OptionalDevice device) {
  return kDraw(shape, dtype.value_or(DType::Float32), generator, device);
}

template <Draw kDraw>
Tensor drawn_like(T input, const Generator& generator, OptionalDType dtype, OptionalDevice device) {
  return kDraw(input.shape(), dtype.value_or(input.dtype()), generator, device.value_or(input.device()));
}

Tensor drawn_integers(std::int64_t low, std::int64_t high, const Shape& shape, const Generator& generator,
                      OptionalDType dtype, OptionalDevice device) {
  return randint(low, high, shape, dtype.value_or(DType::Int64), generator, device);
}

// A target that cannot be written is refused before the draw is taken.
template <Tensor (*kDrop)(T, double, bool, const Generator&)>
Tensor dropped(T input, double p, bool training, bool inplace, const Generator& generator) {
  if (!inplace || !training || p == 0) return kDrop(input, p, training, generator);
  check_writable("dropout", input);
  return update_("dropout", input, kDrop(input, p, training, generator));
}

Tensor dropout_backward(T g, T kept, double scale) { return where(to(kept, DType::Bool), g * scale, 0); }

void declare_random_factories(Table& ops) {
  constexpr Forms kCreator = kFactory | kFunction;
  ops.add(kCreator, "rand(*size, generator=None, dtype=None)", drawn<rand>)
      .define(kCreator, "rand_like(input, *, generator=None, dtype=None)", drawn_like<rand>)
      .doc("Uniform numbers from 0 up to 1.")
      .traced();
  ops.add(kCreator, "randn(*size, generator=None, dtype=None)", drawn<randn>)
      .define(kCreator, "randn_like(input, *, generator=None, dtype=None)", drawn_like<randn>)
      .doc("Standard normal numbers.")
      .traced();
  ops.add(kCreator, "randint(low, high, size, *, generator=None, dtype=None)", drawn_integers)
      .define(kCreator, "randint(high, size, *, generator=None, dtype=None)",
              [](std::int64_t high, const SizeList& shape, const Generator& generator, OptionalDType dtype,
                 OptionalDevice device) { return drawn_integers(0, high, shape, generator, dtype, device); })
      .doc("Uniform integers from `low` up to `high`.");
  ops.add(kCreator, "randperm(n, *, generator=None, dtype=None)",
          [](std::int64_t n, const Generator& generator, OptionalDType dtype, OptionalDevice device) {
            return randperm(n, dtype.value_or(DType::Int64), generator, device);
          })
      .doc("The integers below `n`, shuffled.")
      .traced();
  ops.add(kFunction, "normal(mean, std=1.0, *, generator=None)", normal)
      .define(kCreator, "normal(mean, std, size, *, generator=None, dtype=None)",
              [](double mean, double std, const Shape& shape, const Generator& generator, OptionalDType dtype,
                 OptionalDevice device) {
                return Tensor(normal_(zeros(shape, dtype.value_or(DType::Float32), device), mean, std, generator));
              })
      .doc("Normal numbers, with a mean and a deviation for all or for each.")
      .traced("mean std")
      .aten("normal.Tensor_Tensor normal.Tensor_float normal.float_Tensor", kPlain);
}

}  // namespace

void declare_random(Table& ops) {
  declare_random_factories(ops);
  ops.add("chance").traced("", "bernoulli");
  ops.add(kFunctionAndMethod, "bernoulli(input, *, generator=None)", bernoulli)
      .doc("1 with each element's probability, and otherwise 0.")
      .traced("p");
  ops.add(kFunctionAndMethod, "multinomial(input, num_samples, replacement=False, *, generator=None)", multinomial)
      .doc("Draws indices from each row of weights, which need not sum to 1.")
      .aten("multinomial", kPlain);
  ops.add(kMethod, "uniform_(self, from_=0.0, to=1.0, *, generator=None)", uniform_)
      .doc("Fills the tensor with uniform numbers, below `to`.");
  ops.add(kMethod, "normal_(self, mean=0.0, std=1.0, *, generator=None)", normal_)
      .doc("Fills the tensor with normal numbers.");
  ops.add(kMethod, "bernoulli_(self, p=0.5, *, generator=None)", bernoulli_)
      .define(kInPlace, "bernoulli(self, p, *, generator=None)",
              [](T self, T p, const Generator& generator) {
                return to(bernoulli(expand(p.detach(), self.shape()), generator), self.dtype());
              })
      .doc("Fills the tensor with 1 with probability `p`, and otherwise 0.");
  ops.add(kMethod, "exponential_(self, lambd=1.0, *, generator=None)", exponential_)
      .doc("Fills the tensor with exponential numbers, which are never 0.");

  const auto of_input = [](C c) {
    return dropout_backward(c.grad(), c.input(1), c.attributes<internal::NamedNumber>().value);
  };
  ops.add(kFunctional, "dropout(input, p=0.5, training=True, inplace=False, generator=None)", dropped<dropout>)
      .doc("In training, zeroes each element with probability `p` and scales up the others.",
           "`x * {1 / (1 - p)}` where kept, else +0", "the same of `g`")
      .derivative({{{kSecond, of_input}}})
      .traced()
      .aten("native_dropout_backward", kPointwise, dropout_backward);
  ops.add(kFunctional, "dropout2d(input, p=0.5, training=True, inplace=False, generator=None)", dropped<dropout2d>)
      .doc("`dropout` of whole channels.");
}

}  // namespace samebits::table
