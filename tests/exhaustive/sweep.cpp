#include "sweep.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstddef>
#include <limits>
#include <vector>

#include "float64_libm.h"

namespace samebits::test {
namespace {

// Consecutive bit patterns, and so numbers of one sign and one exponent.
constexpr std::size_t kBlock = 1024;
// Errors this close to the bound, or over it, are measured again with MPFR.
constexpr double kOracleMargin = 1e-6;

// ulp_error of math/accuracy.h against a double, without branches so that it vectorises.
inline double quick_error(float result, double exact) {
  const double got = result;
  const double size = std::fabs(exact) < 0x1p128 ? std::fabs(exact) : 0x1p128;
  const double distance = std::fabs((std::fabs(got) < 0x1p128 ? std::fabs(got) : 0x1p128) - size);
  const std::int64_t exponent = std::clamp<std::int64_t>((std::bit_cast<std::int64_t>(size) >> 52) - 1023, -126, 127);
  const double error = distance * std::bit_cast<double>((1023 + 23 - exponent) << 52);
  const bool opposite = (std::bit_cast<std::int64_t>(got) ^ std::bit_cast<std::int64_t>(exact)) < 0;
  constexpr double kWrong = std::numeric_limits<double>::infinity();
  const double if_result_is_number = std::isnan(exact) ? kWrong : (opposite ? kWrong : error);
  return std::isnan(got) ? (std::isnan(exact) ? 0 : kWrong) : if_result_is_number;
}

bool is_periodic(graph::Op op) { return op == graph::Op::Sin || op == graph::Op::Cos || op == graph::Op::Tan; }

// All but the periodic functions are monotonic within a block, and undefined on an interval if at all. So one that is
// equal at both ends is constant, which spares libm its slow paths for overflow and invalid arguments.
void fill_exact(graph::Op op, const std::vector<float>& x, std::vector<double>& exact) {
  float64_libm(op, &x.front(), &exact.front(), 1);
  float64_libm(op, &x.back(), &exact.back(), 1);
  if (same_value(exact.front(), exact.back()) && (!is_periodic(op) || !std::isfinite(x.front()))) {
    std::fill(exact.begin() + 1, exact.end(), exact.front());
  } else {
    float64_libm(op, x.data(), exact.data(), kBlock);
  }
}

void measure_block(const Function& function, const std::vector<float>& x, const std::vector<double>& exact,
                   std::vector<float>& results, WorstCase& worst) {
  evaluate(function, x, x, results);
  std::int64_t largest = 0;  // errors order as their bits do, and an integer maximum vectorises
  for (std::size_t i = 0; i < kBlock; ++i) {
    largest = std::max(largest, std::bit_cast<std::int64_t>(quick_error(results[i], exact[i])));
  }
  const double doubtful = function.ulp_bound - kOracleMargin;
  if (std::bit_cast<double>(largest) <= std::min(worst.error, doubtful)) return;
  for (std::size_t i = 0; i < kBlock; ++i) {
    double error = quick_error(results[i], exact[i]);
    if (error > doubtful) error = ulp_error(function, results[i], x[i]);
    if (error > worst.error) worst = {error, x[i]};
  }
}

}  // namespace

WorstCase sweep_float32(const Function& function, std::uint32_t stride) {
  constexpr std::uint32_t kSignBit = 1U << 31;
  std::vector<float> x(kBlock);
  std::vector<float> results(kBlock);
  std::vector<double> exact(kBlock);
  WorstCase worst;
  for (std::uint32_t first = 0; first < kSignBit && worst.error <= function.ulp_bound; first += kBlock * stride) {
    for (std::uint32_t i = 0; i < kBlock; ++i) x[i] = std::bit_cast<float>(first + i);
    fill_exact(function.op, x, exact);
    measure_block(function, x, exact, results, worst);

    // libm is slow for large angles, and the true values for negative ones follow by symmetry.
    for (float& input : x) input = -input;
    if (!is_periodic(function.op)) {
      fill_exact(function.op, x, exact);
    } else if (function.op != graph::Op::Cos) {
      for (double& value : exact) value = -value;
    }
    measure_block(function, x, exact, results, worst);
  }
  return worst;
}

}  // namespace samebits::test
