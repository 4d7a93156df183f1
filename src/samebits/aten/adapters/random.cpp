// Random numbers. They are samebits' own, drawn from the state that PyTorch's generator holds.

#include <limits>

#include "samebits/aten/layouts.h"
#include "samebits/aten/overloads.h"
#include "samebits/core/check.h"
#include "samebits/ops/elementwise/activation.h"
#include "samebits/ops/elementwise/arithmetic.h"
#include "samebits/ops/elementwise/logic.h"
#include "samebits/ops/internal/composites.h"
#include "samebits/ops/internal/operands.h"
#include "samebits/ops/random/distributions.h"
#include "samebits/ops/random/random.h"
#include "samebits/ops/shape/creation.h"
#include "samebits/ops/shape/views.h"
#include "samebits/tensor/widening.h"

namespace samebits::aten {
namespace {

using Draw = const Generator&;

// Zeros in the dtype that ops on the destination compute in. The draws that must keep away from a bound after they are
// rounded use its own dtype.
Tensor blank(const Destination& out) { return empty(out.shape, compute_type(out.dtype)); }
Tensor stored_blank(const Destination& out) { return empty(out.shape, out.dtype); }

// The integers that the dtype holds without a gap end here.
std::int64_t highest_exact(const Destination& out) {
  if (!is_floating(out.dtype)) return out.highest;
  const int digits =
      out.dtype == DType::BFloat16 ? 8 : (out.dtype == DType::Float16 ? 11 : (out.dtype == DType::Float32 ? 24 : 53));
  return std::int64_t{1} << digits;
}

Tensor random_integers(const Destination& out, std::int64_t low, std::optional<std::int64_t> end) {
  SAMEBITS_CHECK(!end || low < *end, "random_: expected 'from' to be less than 'to', got {} and {}", low, *end);
  const std::int64_t highest = end ? *end - 1 : highest_exact(out);
  const bool fits = is_floating(out.dtype)
                        ? std::max(-static_cast<double>(low), static_cast<double>(highest)) <= largest_finite(out.dtype)
                        : low >= out.lowest && highest <= out.highest;
  SAMEBITS_CHECK(fits && low <= highest, "random_: the dtype cannot hold the integers from {} to {}", low, highest);
  const std::uint64_t count = static_cast<std::uint64_t>(highest) - static_cast<std::uint64_t>(low) + 1;
  return internal::integers_in_range(out.shape, low, count, caller().draw());
}

Tensor permutation(std::int64_t n, Ignored /*generator*/, const Destination& out) {
  SAMEBITS_CHECK(n >= 0, "randperm: expected an n of at least 0, got {}", n);
  SAMEBITS_CHECK(n - 1 <= highest_exact(out), "randperm: the dtype cannot hold every integer below {}", n);
  return randperm(n, DType::Int64, caller().draw());
}

Tensors dropout_and_mask(T x, double p, std::optional<bool> train) {
  if (train == false || x.numel() == 0) return {like_preserved(x, x), ones(x.shape(), DType::Bool)};
  internal::check_floating("dropout", x);
  internal::check_probability("dropout", p);
  const Tensor kept = internal::dropout_mask(x.shape(), p, caller().draw());
  return {like_preserved(where(kept, x * internal::dropout_scale(p), 0), x), like_preserved(kept, x)};
}

// The result, and in training the slopes.
Tensors randomized_relu(T x, Ignored /*noise*/, double low, double high, bool training) {
  if (!training) return {leaky_relu(x, (low + high) / 2), {}};
  const Tensor slopes = where(x <= 0, uniform_(empty_like(x), low, high, caller().draw()), 1);
  return {x * slopes, slopes};
}

void add_fills(Overloads& all) {
  all.add("uniform_", kStored, [](const Destination& out, double low, double high, Draw draw) {
    return uniform_(stored_blank(out), low, high, draw);
  });
  all.add("normal_", kStored, [](const Destination& out, double mean, double std, Draw draw) {
    return normal_(blank(out), mean, std, draw);
  });
  all.add("exponential_", kStored,
          [](const Destination& out, double rate, Draw draw) { return exponential_(stored_blank(out), rate, draw); });
  all.add("log_normal_", kStored, [](const Destination& out, double mean, double std, Draw draw) {
    return internal::log_normal(out.shape, compute_type(out.dtype), mean, std, draw);
  });
  all.add("cauchy_", kStored, [](const Destination& out, double median, double sigma, Draw draw) {
    return internal::cauchy(out.shape, compute_type(out.dtype), median, sigma, draw);
  });
  all.add("geometric_", kStored,
          [](const Destination& out, double p, Draw draw) { return internal::geometric(out.shape, p, draw); });
  all.add("bernoulli_.float", kStored,
          [](const Destination& out, double p, Draw draw) { return bernoulli_(blank(out), p, draw); });
  all.add("bernoulli_.Tensor", kStored,
          [](const Destination& out, T p, Draw draw) { return bernoulli(expand(widened(p), out.shape), draw); });
  all.add("bernoulli.out", kStored,
          [](T p, Draw draw, const Destination& /*out*/) { return bernoulli(widened(p), draw); });
}

}  // namespace

void add_random_adapters(Overloads& all) {
  add_fills(all);
  all.add("random_", kStored, [](const Destination& out) { return random_integers(out, 0, {}); });
  all.add("random_.to", kStored, [](const Destination& out, std::int64_t end) { return random_integers(out, 0, end); });
  all.add("random_.from", kStored, random_integers);
  all.add("randperm.generator_out", kStored, permutation);
  all.add("native_dropout", kArranged, dropout_and_mask);
  all.add("rrelu_with_noise", {.traits = kPlain, .function = randomized_relu, .writes = {1}});
}

}  // namespace samebits::aten
