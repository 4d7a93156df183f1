// The values that the cases run on.

#include <bit>
#include <limits>
#include <random>

#include "samebits/core/convert.h"
#include "samebits/core/float_environment.h"
#include "samebits/ops/complex/complex.h"
#include "samebits/ops/elementwise/arithmetic.h"
#include "samebits/ops/shape/creation.h"
#include "samebits/selftest/case.h"

namespace samebits::selftest {
namespace {

// The standard fixes this engine's output, though not that of its distributions.
using Engine = std::mt19937_64;

double between(double low, double high, Engine& engine) {
  return low + (high - low) * (static_cast<double>(engine() >> 11) * 0x1p-53);
}

double power_of_two(std::int64_t exponent) {
  return std::bit_cast<double>(static_cast<std::uint64_t>(exponent + 1023) << 52);
}

double wild_float(std::size_t position, DType dtype, Engine& engine) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  const std::int64_t largest = dtype == DType::Float16 ? 15 : dtype == DType::Float64 ? 1023 : 127;
  const double subnormal = power_of_two(1 - largest) * 0.375;
  const double special[] = {0.0,
                            -0.0,
                            1,
                            -1,
                            0.5,
                            -1.5,
                            2.5,
                            2,
                            subnormal,
                            -subnormal,
                            kInfinity,
                            -kInfinity,
                            std::numeric_limits<double>::quiet_NaN()};
  if (position < std::size(special)) return special[position];
  const std::int64_t reach = position % 2 == 0 ? largest - 1 : 7;
  const auto exponent = static_cast<std::int64_t>(engine() % static_cast<std::uint64_t>(2 * reach + 1)) - reach;
  return between(-2, 2, engine) * power_of_two(exponent);
}

std::int64_t wild_integer(std::size_t position, DType dtype, Engine& engine) {
  const auto largest = static_cast<std::int64_t>(~std::uint64_t{0} >> (65 - 8 * size_of(dtype)));
  const std::int64_t special[] = {0, 1, -1, largest, -largest, -largest - 1};
  if (position < std::size(special)) return special[position];
  const auto bits = static_cast<std::int64_t>(engine());
  return bits >> (engine() % 64);
}

template <class T>
T element(const Input& input, std::size_t position, Engine& engine) {
  constexpr DType kDType = dtype_of<T>();
  if (kDType == DType::Bool) return convert<T>(engine() % 5 < 3);
  if (input.values == Values::Index) {
    return convert<T>(static_cast<std::int64_t>(engine() % static_cast<std::uint64_t>(input.bound)));
  }
  if (input.values == Values::Wild) {
    return is_floating(kDType) ? convert<T>(wild_float(position, kDType, engine))
                               : convert<T>(wild_integer(position, kDType, engine));
  }
  const double value = input.values == Values::Unit ? between(0.05, 0.95, engine)
                                                    : between(input.values == Values::Real ? -3 : 0.25, 3, engine);
  return is_floating(kDType) ? convert<T>(value) : convert<T>(static_cast<std::int64_t>(4 * value));
}

template <class T>
Tensor sample_as(const Input& input, std::uint64_t seed) {
  Engine engine(seed);
  std::vector<std::conditional_t<std::is_same_v<T, bool>, std::uint8_t, T>> values(numel(input.shape));
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = element<T>(input, i, engine);
  return from_bytes(std::as_bytes(std::span(values)), input.shape, dtype_of<T>());
}

}  // namespace

Input real(const Shape& shape) { return {Values::Real, shape, true}; }
Input positive(const Shape& shape) { return {Values::Positive, shape, true}; }
Input unit(const Shape& shape) { return {Values::Unit, shape, true}; }
Input wild(const Shape& shape) { return {Values::Wild, shape}; }
Input mask(const Shape& shape) { return {Values::Mask, shape}; }
Input indices(const Shape& shape, std::int64_t below) { return {Values::Index, shape, false, below}; }

Input constant(Input input) {
  input.takes_gradient = false;
  return input;
}

Tensor sample(const Input& input, DType dtype, std::uint64_t seed) {
  if (input.values == Values::Mask) dtype = DType::Bool;
  if (input.values == Values::Index) dtype = DType::Int64;
  if (is_complex(dtype)) {
    Input pairs = input;
    pairs.shape.push_back(2);
    return clone(internal::view_as_complex(sample(pairs, real_type(dtype), seed)));
  }
  return in_default_float_environment(
      [&] { return visit_any_dtype(dtype, [&](auto zero) { return sample_as<decltype(zero)>(input, seed); }); });
}

}  // namespace samebits::selftest
