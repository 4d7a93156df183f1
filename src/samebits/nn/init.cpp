#include "samebits/nn/init.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "samebits/core/check.h"
#include "samebits/core/float_environment.h"
#include "samebits/core/thread_state.h"
#include "samebits/math/functions.h"
#include "samebits/ops/elementwise/arithmetic.h"
#include "samebits/ops/elementwise/functions.h"
#include "samebits/ops/elementwise/logic.h"
#include "samebits/ops/in_place.h"
#include "samebits/ops/random/random.h"
#include "samebits/tensor/write.h"

namespace samebits::nn::init {
namespace {

struct Fans {
  std::int64_t in;
  std::int64_t out;
};

Fans fans_of(std::string_view op, const Tensor& tensor) {
  SAMEBITS_CHECK_AS(ValueError, tensor.dim() >= 2, "{}: expected at least 2 dimensions, got shape {}", op,
                    to_string(tensor.shape()));
  const std::int64_t field = numel(ShapeView(tensor.shape()).subspan(2));
  return {tensor.size(1) * field, tensor.size(0) * field};
}

// gain * sqrt(numerator / fan). Only a tensor without elements has a fan of 0.
double spread(double gain, double numerator, std::int64_t fan) {
  return in_default_float_environment(
      [&] { return gain * math::sqrt(numerator / static_cast<double>(std::max<std::int64_t>(fan, 1))); });
}

double xavier_spread(std::string_view op, const Tensor& tensor, double gain, double numerator) {
  SAMEBITS_CHECK_AS(ValueError, gain >= 0 && std::isfinite(gain), "{}: expected a finite gain of at least 0, got {}",
                    op, gain);
  const Fans fans = fans_of(op, tensor);
  return spread(gain, numerator, fans.in + fans.out);
}

std::int64_t kaiming_fan(std::string_view op, const Tensor& tensor, std::string_view mode) {
  SAMEBITS_CHECK_AS(ValueError, mode == "fan_in" || mode == "fan_out",
                    R"({}: expected the mode "fan_in" or "fan_out", got "{}")", op, mode);
  const Fans fans = fans_of(op, tensor);
  return mode == "fan_in" ? fans.in : fans.out;
}

constexpr double kMinusRootHalf = -std::numbers::sqrt2 / 2;

// The z at which the normal distribution function is p. Newton's method runs on the logarithm of the nearer tail, which
// is concave, from a start that lies beyond the root, so it never overshoots.
Tensor normal_quantile(const Tensor& p) {
  constexpr int kIterations = 5;
  constexpr double kSmallestTail = 1e-300;
  constexpr double kRootTwoPi = std::numbers::sqrt2 / std::numbers::inv_sqrtpi;
  const Tensor tail = maximum(minimum(p, 1.0 - p), kSmallestTail);
  Tensor z = -sqrt(-2.0 * log(2.0 * tail));
  for (int i = 0; i < kIterations; ++i) {
    const Tensor below = 0.5 * erfc(kMinusRootHalf * z);
    z = z + log(tail / below) * (kRootTwoPi * (below * exp(0.5 * (z * z))));
  }
  return where(gt(p, 0.5), -z, z);
}

}  // namespace

double calculate_gain(std::string_view nonlinearity, std::optional<double> param) {
  for (const std::string_view linear : {"linear", "conv1d", "conv2d", "conv3d", "conv_transpose1d", "conv_transpose2d",
                                        "conv_transpose3d", "sigmoid"}) {
    if (nonlinearity == linear) return 1;
  }
  if (nonlinearity == "tanh") return 5.0 / 3;
  if (nonlinearity == "relu") return std::numbers::sqrt2;
  if (nonlinearity == "selu") return 0.75;
  SAMEBITS_CHECK_AS(ValueError, nonlinearity == "leaky_relu",
                    "calculate_gain: expected linear, conv1d, conv2d, sigmoid, tanh, relu, leaky_relu or selu, got {}",
                    nonlinearity);
  const double slope = param.value_or(0.01);
  SAMEBITS_CHECK_AS(ValueError, std::isfinite(slope), "calculate_gain: expected a finite slope, got {}", slope);
  return in_default_float_environment([&] { return math::sqrt(2 / (1 + slope * slope)); });
}

const Tensor& constant_(const Tensor& tensor, Scalar value) {
  const NoGradGuard untracked;
  return fill_(tensor, value);
}

const Tensor& uniform_(const Tensor& tensor, double a, double b, const Generator& generator) {
  const NoGradGuard untracked;
  return samebits::uniform_(tensor, a, b, generator);
}

const Tensor& normal_(const Tensor& tensor, double mean, double std, const Generator& generator) {
  const NoGradGuard untracked;
  return samebits::normal_(tensor, mean, std, generator);
}

const Tensor& trunc_normal_(const Tensor& tensor, double mean, double std, double a, double b,
                            const Generator& generator) {
  const NoGradGuard untracked;
  check_writable("trunc_normal_", tensor);
  SAMEBITS_CHECK(tensor.is_floating_point(), "trunc_normal_: expected a floating-point tensor, got {}",
                 to_string(tensor.dtype()));
  SAMEBITS_CHECK_AS(ValueError, std::isfinite(mean) && std::isfinite(std) && std > 0 && a <= b,
                    "trunc_normal_: expected a finite mean, a finite std above 0 and a <= b, got {}, {}, {} and {}",
                    mean, std, a, b);
  struct Interval {
    double scale;
    double first;
    double width;
  };
  const Interval interval = in_default_float_environment([&] {
    // Probabilities are precise only in the left tail, so an interval right of the mean is mirrored.
    const double scale = a > mean ? -std : std;
    const auto below = [&](double x) { return 0.5 * math::erfc(kMinusRootHalf * ((x - mean) / scale)); };
    return Interval{scale, below(a), below(b) - below(a)};
  });
  constexpr double kLeastProbability = 1e-280;
  SAMEBITS_CHECK_AS(ValueError, std::max(interval.first, interval.width) >= kLeastProbability,
                    "trunc_normal_: [{}, {}] lies too far from a mean of {} with std {}", a, b, mean, std);
  const Tensor p = interval.first + interval.width * rand(tensor.shape(), DType::Float64, generator, tensor.device());
  return copy_(tensor, clamp(mean + interval.scale * normal_quantile(p), a, b));
}

const Tensor& xavier_uniform_(const Tensor& tensor, double gain, const Generator& generator) {
  const double bound = xavier_spread("xavier_uniform_", tensor, gain, 6);
  return init::uniform_(tensor, -bound, bound, generator);
}

const Tensor& xavier_normal_(const Tensor& tensor, double gain, const Generator& generator) {
  return init::normal_(tensor, 0, xavier_spread("xavier_normal_", tensor, gain, 2), generator);
}

const Tensor& kaiming_uniform_(const Tensor& tensor, double a, std::string_view mode, std::string_view nonlinearity,
                               const Generator& generator) {
  const double bound = spread(calculate_gain(nonlinearity, a), 3, kaiming_fan("kaiming_uniform_", tensor, mode));
  return init::uniform_(tensor, -bound, bound, generator);
}

const Tensor& kaiming_normal_(const Tensor& tensor, double a, std::string_view mode, std::string_view nonlinearity,
                              const Generator& generator) {
  const double std = spread(calculate_gain(nonlinearity, a), 1, kaiming_fan("kaiming_normal_", tensor, mode));
  return init::normal_(tensor, 0, std, generator);
}

}  // namespace samebits::nn::init
