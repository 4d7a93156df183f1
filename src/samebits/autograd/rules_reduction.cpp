// Reductions, scans and matrix products.

#include "samebits/autograd/rule.h"
#include "samebits/ops/arithmetic.h"
#include "samebits/ops/arrange.h"
#include "samebits/ops/functions.h"
#include "samebits/ops/internal/composites.h"
#include "samebits/ops/internal/moments.h"
#include "samebits/ops/logic.h"
#include "samebits/ops/matmul.h"
#include "samebits/ops/ordering.h"
#include "samebits/ops/views.h"

namespace samebits::autograd {
namespace {

using C = const Context&;

// A reduction's attributes are its axes.
Tensor with_axes(C c, const Tensor& reduced) {
  return reshape(reduced, internal::kept_shape(c.shape(0), c.attrs().ints));
}

Tensor mean_gradient(C c) {
  return expand(with_axes(c, c.grad()) / internal::reduced_count(c.shape(0), c.attrs().ints), c.shape(0));
}

// The product of the other elements, without dividing by a zero.
Tensor product_gradient(C c) {
  const Shape& axes = c.attrs().ints;
  const Tensor zero = eq(c.input(0), 0);
  const Tensor nonzero = where(zero, 1, to(c.input(0), c.grad().dtype()));
  const Tensor other_zeros = sum(zero, axes, true) - to(zero, DType::Int64);
  return with_axes(c, c.grad()) * where(gt(other_zeros, 0), 0, prod(nonzero, axes, true) / nonzero);
}

Tensor extreme_gradient(C c) {
  const Tensor chosen = bitwise_or(eq(c.input(0), with_axes(c, c.result())), isnan(c.input(0)));
  return where(chosen, with_axes(c, c.grad()) / sum(chosen, c.attrs().ints, true), 0);
}

// Of var, or with kRoot of std, which is flat where it is 0. attrs: the axes; the divisor.
template <bool kRoot>
Tensor variance_gradient(C c) {
  const Tensor scale = internal::scale_for_squares(c.input(0), c.attrs().ints);
  const Tensor x = scale.defined() ? c.input(0) * scale : c.input(0);
  const internal::Moments found = internal::moments(x, c.attrs().ints);
  const Tensor deviation = to(x, DType::Float64) - found.mean;
  const Tensor share = to(with_axes(c, c.grad()), DType::Float64) / c.attrs().real;
  if (!kRoot) return to((scale.defined() ? deviation / scale : deviation) * (share * 2), x.dtype());
  const Tensor variance = found.squares / c.attrs().real;
  const Tensor flat = eq(variance, 0);
  return to(deviation * where(flat, 0, share / sqrt(where(flat, 1, variance))), x.dtype());
}

Tensor cumsum_gradient(C c) { return flip(cumsum(flip(c.grad(), c.attrs().ints), c.attrs().ints[0]), c.attrs().ints); }

// The gradient of a @ b, with the dimensions that a vector operand drops.
Tensor as_matrices(Tensor grad, std::size_t a_rank, std::size_t b_rank) {
  if (b_rank == 1) grad = unsqueeze(grad, -1);
  return a_rank == 1 ? unsqueeze(grad, -2) : grad;
}

Tensor as_rows(const Tensor& x) { return x.dim() == 1 ? unsqueeze(x, 0) : flatten(x, 0, -2); }

Tensor left_gradient(const Tensor& grad, std::size_t a_rank, const Tensor& b) {
  return matmul(as_matrices(grad, a_rank, b.shape().size()), b.dim() == 1 ? unsqueeze(b, 0) : swapped(b));
}

// For a single matrix, one product whose k runs over all the rows of the batch.
Tensor right_gradient(C c) {
  const Tensor& a = c.input(0);
  const Tensor grad = as_matrices(c.grad(), a.shape().size(), c.shape(1).size());
  if (c.shape(1).size() <= 2) return reshape(matmul(t(as_rows(a)), as_rows(grad)), c.shape(1));
  return matmul(a.dim() == 1 ? unsqueeze(a, 1) : swapped(a), grad);
}

Tensor linear_weight_gradient(C c) {
  const Tensor grad = as_matrices(c.grad(), c.shape(0).size(), c.shape(1).size());
  return reshape(matmul(t(as_rows(grad)), as_rows(c.input(0))), c.shape(1));
}

// A vector's gradient comes out as a row. Dropping that dimension keeps the engine from summing over it.
Tensor like_left(C c, const Tensor& gradient) { return c.shape(0).size() == 1 ? squeeze(gradient, {-2}) : gradient; }

}  // namespace

void add_reduction_rules(Rules& rules) {
  rules["sum"] = rules["precise_sum"] = {{{kNothing, [](C c) { return expand(with_axes(c, c.grad()), c.shape(0)); }}}};
  rules["mean"] = rules["precise_mean"] = {{{kNothing, mean_gradient}}};
  rules["var"] = {{{kFirst, variance_gradient<false>}}};
  rules["std"] = {{{kFirst, variance_gradient<true>}}};
  rules["prod"] = {{{kFirst, product_gradient}}};
  rules["amax"] = rules["amin"] = {{{kFirst | kResult, extreme_gradient}}};
  rules["cumsum"] = {{{kNothing, cumsum_gradient}}};

  rules["matmul"] = {
      {{kSecond, [](C c) { return like_left(c, left_gradient(c.grad(), c.shape(0).size(), c.input(1))); }},
       {kFirst, right_gradient}}};
  rules["linear"] = {
      {{kSecond, [](C c) { return like_left(c, left_gradient(c.grad(), c.shape(0).size(), t(c.input(1)))); }},
       {kFirst, linear_weight_gradient},
       {kNothing, [](C c) { return c.grad(); }}}};
}

}  // namespace samebits::autograd
