#include "samebits/ops/random/distributions.h"

#include <bit>
#include <limits>
#include <numbers>

#include "samebits/core/check.h"
#include "samebits/core/float_environment.h"
#include "samebits/ops/elementwise/arithmetic.h"
#include "samebits/ops/elementwise/functions.h"
#include "samebits/ops/elementwise/logic.h"
#include "samebits/ops/in_place.h"
#include "samebits/ops/internal/operands.h"
#include "samebits/ops/random/random.h"
#include "samebits/ops/shape/creation.h"
#include "samebits/ops/shape/views.h"
#include "samebits/ops/table/table.h"
#include "samebits/tensor/tracing.h"
#include "samebits/tensor/write.h"

namespace samebits {

Tensor internal::log_normal(const Shape& shape, DType dtype, double mean, double std, const Generator& generator) {
  SAMEBITS_CHECK(std > 0, "log_normal_: expected a std above 0, got {}", std);
  return exp(normal_(empty(shape, dtype), mean, std, generator));
}

Tensor internal::cauchy(const Shape& shape, DType dtype, double median, double sigma, const Generator& generator) {
  SAMEBITS_CHECK(sigma > 0, "cauchy_: expected a sigma above 0, got {}", sigma);
  return tan(uniform_(empty(shape, dtype), -0.5, 0.5, generator) * std::numbers::pi) * sigma + median;
}

Tensor internal::geometric(const Shape& shape, double p, const Generator& generator) {
  SAMEBITS_CHECK(p > 0 && p < 1, "geometric_: expected a p between 0 and 1, got {}", p);
  const Tensor times = exponential_(empty(shape, DType::Float64), 1, generator);
  return floor(times / -log1p(full({}, -p, DType::Float64))) + 1;
}

Tensor internal::integers_in_range(const Shape& shape, std::int64_t low, std::uint64_t count,
                                   const Generator& generator) {
  constexpr std::int64_t kHalfRange = std::int64_t{1} << 62;
  const auto size = static_cast<std::int64_t>(count);
  // For so few, the bias of a remainder stays below 2^-15.
  if (count != 0 && count < std::uint64_t{1} << 48) return randint(0, size, shape, DType::Int64, generator) + low;
  Shape pairs = shape;
  pairs.insert_at(0, 2);
  const std::vector<Tensor> halves = unbind(randint(0, kHalfRange, pairs, DType::Int64, generator));
  if (count == 0 || std::has_single_bit(count)) {
    return ((bitwise_left_shift(halves[0], 32) ^ halves[1]) & static_cast<std::int64_t>(count - 1)) + low;
  }
  // The remainder of a 94-bit number, taken a bit at a time so that no step overflows. Flipping the top bit makes a
  // signed comparison unsigned.
  constexpr std::int64_t kTopBit = std::numeric_limits<std::int64_t>::min();
  Tensor total = count < kHalfRange ? fmod(halves[0], size) : halves[0];
  for (int bit = 0; bit < 32; ++bit) {
    const Tensor room = size - total - (bitwise_right_shift(halves[1], bit) & 1);
    total = where((total ^ kTopBit) >= (room ^ kTopBit), total - room, total + (size - room));
  }
  return total + low;
}

}  // namespace samebits

namespace samebits::table {
namespace {

Tensor refilled(std::string_view op, T self, FunctionRef<Tensor()> draw) {
  check_writable(op, self);
  const DeviceGuard placed(self.device());
  return copy_(self, draw());
}

Tensor fill_log_normal(T self, double mean, double std, const Generator& generator) {
  internal::check_floating("log_normal_", self);
  return refilled("log_normal_", self,
                  [&] { return internal::log_normal(self.shape(), compute_type(self.dtype()), mean, std, generator); });
}

Tensor fill_cauchy(T self, double median, double sigma, const Generator& generator) {
  internal::check_floating("cauchy_", self);
  return refilled("cauchy_", self,
                  [&] { return internal::cauchy(self.shape(), compute_type(self.dtype()), median, sigma, generator); });
}

}  // namespace

void declare_distributions(Table& ops) {
  ops.add(kMethod, "log_normal_(self, mean=1.0, std=2.0, *, generator=None)", fill_log_normal)
      .doc("Fills the tensor with numbers whose logarithms are normal.", "the `exp` of `normal_`");
  ops.add(kMethod, "cauchy_(self, median=0.0, sigma=1.0, *, generator=None)", fill_cauchy)
      .doc("Fills the tensor with Cauchy numbers.", "`tan(u * pi) * sigma + median`, with `u` from -0.5 up to 0.5");
  ops.add(kMethod, "geometric_(self, p, *, generator=None)",
          [](T self, double p, const Generator& generator) {
            return refilled("geometric_", self, [&] { return internal::geometric(self.shape(), p, generator); });
          })
      .doc("Fills the tensor with the numbers of trials up to a first success.",
           "in float64, `floor(e / -log1p(-p)) + 1` for an exponential `e`");
}

}  // namespace samebits::table
