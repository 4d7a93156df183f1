// The distributions that are sampled by rejection. Each op takes one draw, which is the key of its elements' streams.

#include <limits>

#include "samebits/core/check.h"
#include "samebits/ops/elementwise/arithmetic.h"
#include "samebits/ops/elementwise/logic.h"
#include "samebits/ops/internal/host_loops.h"
#include "samebits/ops/internal/operands.h"
#include "samebits/ops/random/random.h"
#include "samebits/ops/reduction/reduction.h"
#include "samebits/ops/scalar/gamma.h"
#include "samebits/ops/scalar/samplers.h"
#include "samebits/ops/shape/views.h"
#include "samebits/ops/table/table.h"
#include "samebits/tensor/gate.h"
#include "samebits/tensor/tracing.h"

namespace samebits::table {
namespace {

using scalar::ElementStream;

template <class Sampler>
Tensor sample_each(std::initializer_list<Tensor> parameters, DType dtype, const Generator& generator, Sampler sampler) {
  const auto key = randint(0, std::int64_t{1} << 62, {}, DType::Int64, generator).item<std::uint64_t>();
  return internal::map_on_host(parameters, dtype,
                               [&](const double* in, std::int64_t i) { return sampler(in, ElementStream(key, i)); });
}

// Half dtypes take float32's where they share its range.
double smallest_normal(DType dtype) {
  if (dtype == DType::Float16) return 0x1p-14;
  return dtype == DType::Float64 ? std::numeric_limits<double>::min() : std::numeric_limits<float>::min();
}

double largest_below_one(DType dtype) {
  if (is_half(dtype)) return dtype == DType::Float16 ? 1 - 0x1p-11 : 1 - 0x1p-8;
  return dtype == DType::Float64 ? 1 - 0x1p-53 : 1 - 0x1p-24;
}

Tensor gamma_variates(T concentration, DType dtype, const Generator& generator) {
  return sample_each({concentration}, dtype, generator,
                     [](const double* in, ElementStream stream) { return scalar::sample_gamma(in[0], stream); });
}

Tensor draw_gamma(T concentration, const Generator& generator) {
  internal::check_floating("standard_gamma", concentration);
  const double smallest = smallest_normal(concentration.dtype());
  return run_op("standard_gamma", {concentration},
                [&] { return maximum(gamma_variates(concentration, concentration.dtype(), generator), smallest); });
}

Tensor draw_dirichlet(T concentration, const Generator& generator) {
  internal::check_floating("dirichlet", concentration);
  const DType stored = concentration.dtype();
  return run_op("dirichlet", {concentration}, [&] {
    const Tensor gammas =
        maximum(gamma_variates(concentration, DType::Float64, generator), smallest_normal(DType::Float64));
    const Tensor shares = to(gammas / sum(gammas, {-1}, true), concentration.dtype());
    return clamp(shares, smallest_normal(stored), largest_below_one(stored));
  });
}

Tensor draw_poisson(T input, const Generator& generator) {
  internal::check_floating("poisson", input);
  const Tensor rates = input.detach();
  SAMEBITS_CHECK(tracing::unrecorded_item(all(rates >= 0)).to_int() != 0, "poisson: expected rates of at least 0");
  return run_op("poisson", {rates}, [&] {
    return sample_each({rates}, rates.dtype(), generator,
                       [](const double* in, ElementStream stream) { return scalar::sample_poisson(in[0], stream); });
  });
}

Tensor draw_binomial(T count, T prob, const Generator& generator) {
  SAMEBITS_CHECK_AS(ValueError, count.is_floating_point(), "binomial: expected floating-point counts, got {}",
                    to_string(count.dtype()));
  internal::check_same_dtype("binomial", "probabilities", prob, count);
  internal::broadcast_shape("binomial", count.shape(), prob.shape());
  const Tensor n = count.detach();
  const Tensor p = prob.detach();
  return run_op("binomial", {n, p}, [&] {
    return sample_each({n, p}, n.dtype(), generator, [](const double* in, ElementStream stream) {
      return scalar::sample_binomial(in[0], in[1], stream);
    });
  });
}

Tensor gamma_slope(T concentration, T sample) {
  internal::check_floating("standard_gamma_grad", concentration);
  internal::check_same_dtype("standard_gamma_grad", "samples", sample, concentration);
  return run_op("standard_gamma_grad", {concentration, sample}, [&] {
    return internal::map_on_host({concentration, sample}, sample.dtype(), [](const double* in, std::int64_t /*i*/) {
      return scalar::gamma_sample_slope(in[0], in[1]);
    });
  });
}

Tensor dirichlet_slope(T sample, T concentration, T total) {
  internal::check_floating("dirichlet_grad", sample);
  internal::check_same_dtype("dirichlet_grad", "concentrations", concentration, sample);
  internal::check_same_dtype("dirichlet_grad", "totals", total, sample);
  return run_op("dirichlet_grad", {sample, concentration, total}, [&] {
    return internal::map_on_host(
        {sample, concentration, total}, sample.dtype(),
        [](const double* in, std::int64_t /*i*/) { return scalar::beta_sample_slope(in[1], in[2] - in[1], in[0]); });
  });
}

Tensor dirichlet_gradient(C c) {
  const Tensor slope = dirichlet_slope(c.result(), c.input(0), sum(c.input(0), {-1}, true));
  return slope * (c.grad() - sum(c.result() * c.grad(), {-1}, true));
}

void no_second_derivative(C /*c*/, std::span<Tensor> /*gradients*/) {
  throw NotImplementedError("standard_gamma and dirichlet have no second derivative");
}

}  // namespace

void declare_rejection_samplers(Table& ops) {
  ops.add(kFunction, "standard_gamma(input, generator=None)", draw_gamma)
      .doc("Gamma numbers of rate 1, with each element as the shape. They are never 0.", "Marsaglia and Tsang's method",
           "`g` times the sample's slope at a fixed quantile, from the derivative of `igamma`'s formulas")
      .derivative({{{kFirst | kResult, [](C c) { return c.grad() * gamma_slope(c.input(0), c.result()); }}}})
      .traced()
      .aten("_standard_gamma", {.sees_halves = true});
  ops.add(kFunction, "dirichlet(input, generator=None)", draw_dirichlet)
      .doc("Dirichlet vectors along the last dimension, which holds their concentrations.",
           "in float64, gamma numbers over their sum, kept above 0 and below 1",
           "Jankowiak and Obermeyer's, from the derivative of the incomplete beta function's continued fraction")
      .derivative({{{kFirst | kResult, dirichlet_gradient}}})
      .traced()
      .aten("_sample_dirichlet", {.sees_halves = true});
  ops.add("standard_gamma_grad")
      .derivative(joint_rule(kNothing, no_second_derivative))
      .traced("input sample")
      .aten("_standard_gamma_grad", kPointwise, gamma_slope);
  ops.add("dirichlet_grad")
      .derivative(joint_rule(kNothing, no_second_derivative))
      .traced("sample input total")
      .aten("_dirichlet_grad", kPlain, dirichlet_slope);
  ops.add(kFunction, "poisson(input, generator=None)", draw_poisson)
      .doc("Poisson counts, with each element as the rate.", "inversion below a rate of 10, and then Hörmann's PTRS")
      .traced()
      .aten("poisson", kPlain);
  ops.add(kFunction, "binomial(count, prob, generator=None)", draw_binomial)
      .doc("The numbers of successes in `count` trials.", "inversion below a mean of 10, and then Hörmann's BTRS")
      .traced("count prob")
      .aten("binomial", kPlain);
}

}  // namespace samebits::table
