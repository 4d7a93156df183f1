// Measures the elementary functions against MPFR.
#pragma once

#include <mpfr.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <random>
#include <string_view>
#include <vector>

#include "math/instruction_sets.h"
#include "math/samples.h"

namespace samebits::test {

struct Function {
  graph::Op op;
  double ulp_bound;
  int (*exact)(mpfr_ptr result, mpfr_srcptr x, mpfr_srcptr y, mpfr_rnd_t rounding);

  std::string_view name() const { return graph::info(op).name; }
  bool is_binary() const { return graph::info(op).arity == 2; }
};

inline constexpr Function kFunctions[] = {
#define SAMEBITS_ROW(Name, function)                                      \
  {graph::Op::Name, graph::Op::Name == graph::Op::Sqrt ? 0.5 : 2.0,       \
   [](mpfr_ptr result, mpfr_srcptr x, mpfr_srcptr, mpfr_rnd_t rounding) { \
     return mpfr_##function(result, x, rounding);                         \
   }},
    SAMEBITS_FLOAT_FUNCTIONS(SAMEBITS_ROW)
#undef SAMEBITS_ROW
        {graph::Op::Atan2, 2.0, mpfr_atan2},
    {graph::Op::Pow, 4.0, mpfr_pow},
    {graph::Op::Fmod, 0.0, mpfr_fmod},
};

// How far `result` is from the function's true value, in units of that value's last place. Infinity stands for the
// first power of two that is too large. A wrong sign, or NaN on one side only, is infinitely far.
template <class T>
double ulp_error(const Function& function, T result, T x, T y = 0) {
  using Limits = std::numeric_limits<T>;
  constexpr double kWrong = std::numeric_limits<double>::infinity();
  MPFR_DECL_INIT(first, 53);
  MPFR_DECL_INIT(second, 53);
  MPFR_DECL_INIT(exact, Limits::digits + 30);
  MPFR_DECL_INIT(difference, 53);
  mpfr_set_d(first, x, MPFR_RNDN);
  mpfr_set_d(second, y, MPFR_RNDN);
  function.exact(exact, first, second, MPFR_RNDN);

  if (mpfr_nan_p(exact) || std::isnan(result)) return mpfr_nan_p(exact) && std::isnan(result) ? 0 : kWrong;
  if ((mpfr_signbit(exact) != 0) != std::signbit(result)) return kWrong;
  if (mpfr_zero_p(exact)) return result == 0 ? 0 : kWrong;
  if (mpfr_inf_p(exact) || mpfr_get_exp(exact) > Limits::max_exponent) return std::isinf(result) ? 0 : kWrong;

  if (std::isinf(result)) {
    mpfr_set_si_2exp(difference, result < 0 ? -1 : 1, Limits::max_exponent, MPFR_RNDN);
  } else {
    mpfr_set_d(difference, result, MPFR_RNDN);
  }
  mpfr_sub(difference, difference, exact, MPFR_RNDN);
  const mpfr_exp_t last_place = std::max<mpfr_exp_t>(mpfr_get_exp(exact), Limits::min_exponent) - Limits::digits;
  mpfr_mul_2si(difference, difference, -last_place, MPFR_RNDN);
  return std::fabs(mpfr_get_d(difference, MPFR_RNDN));
}

// The function of each (x, y), by the widest instruction set.
template <class T>
void evaluate(const Function& function, const std::vector<T>& x, const std::vector<T>& y, std::vector<T>& results) {
  static const InstructionSet kWidest = instruction_sets().back();
  results.resize(x.size());
  kWidest.tile_function(function.op, dtype_of<T>(), dtype_of<T>())(results.data(), {{x.data(), y.data()}, 0},
                                                                   static_cast<std::int64_t>(x.size()));
}

struct WorstCase {
  double error = 0;
  double x = 0;
  double y = 0;
};

template <class T>
WorstCase worst_case(const Function& function, const std::vector<T>& x, const std::vector<T>& y) {
  std::vector<T> results;
  evaluate(function, x, y, results);
  WorstCase worst;
  for (std::size_t i = 0; i < x.size(); ++i) {
    const double error = ulp_error(function, results[i], x[i], y[i]);
    if (error > worst.error) worst = {error, x[i], y[i]};
  }
  return worst;
}

template <class T>
WorstCase worst_of_samples(const Function& function, std::size_t count) {
  std::mt19937_64 random(static_cast<std::uint64_t>(function.op));
  std::uniform_real_distribution<T> unit(-1, 1);
  std::vector<T> x(count);
  std::vector<T> y(count);
  for (std::size_t i = 0; i < count; ++i) {
    x[i] = sample<T>(random);
    y[i] = sample<T>(random);
    if (function.op == graph::Op::Pow && i % 2 == 0) {
      // Spreads the results over the whole range: at its ends, the logarithm's error is magnified most.
      x[i] = std::fabs(x[i]);
      y[i] = unit(random) * (std::numeric_limits<T>::max_exponent + 30) / std::log2(x[i]);
    }
    if (function.op == graph::Op::Pow && i % 4 == 1) y[i] = std::round(y[i]);
    if (function.op == graph::Op::Atan2 && i % 2 == 0) y[i] = x[i] * unit(random) * 2;
  }
  return worst_case(function, x, y);
}

}  // namespace samebits::test
