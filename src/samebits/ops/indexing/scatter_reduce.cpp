// Scatters that reduce, and histograms. Each destination takes its values one at a time, in index order.

#include <cmath>
#include <limits>

#include "samebits/core/check.h"
#include "samebits/core/float_environment.h"
#include "samebits/ops/elementwise/arithmetic.h"
#include "samebits/ops/elementwise/logic.h"
#include "samebits/ops/indexing/indexing.h"
#include "samebits/ops/internal/attributes.h"
#include "samebits/ops/internal/operands.h"
#include "samebits/ops/internal/placement.h"
#include "samebits/ops/internal/slabs.h"
#include "samebits/ops/reduction/reduction.h"
#include "samebits/ops/shape/creation.h"
#include "samebits/ops/shape/views.h"
#include "samebits/ops/table/table.h"
#include "samebits/tensor/tracing.h"
#include "samebits/tensor/widening.h"

namespace samebits::table {
namespace {

enum class Combination : std::uint8_t { Sum, Prod, Mean, Amax, Amin };

graph::Op combiner_of(Combination how) {
  if (how == Combination::Prod) return graph::Op::Mul;
  if (how == Combination::Amax) return graph::Op::Maximum;
  return how == Combination::Amin ? graph::Op::Minimum : graph::Op::Add;
}

// The value that leaves any other as it is.
Scalar identity_of(Combination how, DType dtype) {
  if (how != Combination::Amax && how != Combination::Amin) return how == Combination::Prod ? 1 : 0;
  if (is_floating(dtype)) return how == Combination::Amax ? -internal::kInfinity : internal::kInfinity;
  if (is_narrow_integer(dtype)) {
    const std::int64_t limit = std::int64_t{1} << (8 * size_of(dtype) - 1);
    return how == Combination::Amax ? -limit : limit - 1;
  }
  return visit_dtype(dtype, [&]<class Element>(Element) -> Scalar {
    using Limits = std::numeric_limits<Element>;
    return how == Combination::Amax ? Limits::lowest() : Limits::max();
  });
}

Tensor scatter_combined(std::string_view op, T input, std::int64_t dim, T index, const Operand& source, Combination how,
                        bool include_self) {
  if (source.is_tensor()) internal::check_same_dtype(op, "a source", source.tensor(), input);
  const auto combined_as = [&](DType dtype) {
    const Operand values = source.is_tensor() ? Operand(to(source.tensor(), dtype)) : source;
    return to(scatter_combined(op, to(input, dtype), dim, index, values, how, include_self), input.dtype());
  };
  if (input.dtype() == DType::Bool) return combined_as(DType::Int64);
  if (is_half(input.dtype())) return combined_as(DType::Float32);

  const auto into = [&](T base, const Operand& values, graph::Op combiner) {
    return internal::scatter_into(op, base, dim, index, values, combiner);
  };
  const Tensor start = include_self ? input : into(input, identity_of(how, input.dtype()), graph::Op::Scatter);
  Tensor totals = into(start, source, combiner_of(how));
  if (how != Combination::Mean) return totals;
  const Tensor counts = maximum(into(full_like(input, include_self ? 1 : 0), 1, graph::Op::Add), 1);
  return is_inexact(input.dtype()) ? totals / counts : floor_divide(totals, counts);
}

Tensor scatter_reduced(T input, std::int64_t dim, T index, T source, std::string_view reduce, bool include_self) {
  const auto how = choose<Combination>("reduce", reduce, {"sum", "prod", "mean", "amax", "amin"});
  return scatter_combined("scatter_reduce", input, dim, index, source, how, include_self);
}

Tensor index_reduced(T input, std::int64_t dim, T index, T source, std::string_view reduce, bool include_self) {
  const auto how = static_cast<Combination>(1 + choose<int>("reduce", reduce, {"prod", "mean", "amax", "amin"}));
  const std::int64_t axis = wrap_dim("index_reduce", dim, input.dim());
  SAMEBITS_CHECK_AS(IndexError, index.dim() <= 1, "index_reduce: expected a vector of indices, got shape {}",
                    to_string(index.shape()));
  const Tensor spread = internal::spread_index(index, input.dim() == 0 ? Shape{1} : input.shape(), axis);
  SAMEBITS_CHECK(spread.shape() == (source.dim() == 0 ? Shape{1} : source.shape()),
                 "index_reduce: expected a source of shape {}, got {}", to_string(spread.shape()),
                 to_string(source.shape()));
  return scatter_combined("index_reduce", input, dim, spread, source, how, include_self);
}

// These two are for ops that take the base, the index and the source.
void scatter_prod_gradients(C c, std::span<Tensor> gradients) {
  const std::int64_t dim = c.attributes<internal::Along>().dim;
  const Tensor& index = c.input(1);
  const Tensor& source = c.input(2);
  if (c.needs(0)) gradients[0] = c.grad() * internal::put(ones_like(c.grad()), dim, index, source, graph::Op::Mul);
  if (!c.needs(2)) return;
  // The product of the other factors, without dividing by a zero.
  const Tensor is_zero = to(eq(source, 0), DType::Int64);
  const Tensor nonzero = where(eq(source, 0), 1, source);
  const Tensor zeros_met = internal::put(zeros(c.shape(0), DType::Int64), dim, index, is_zero, true);
  const Tensor products = c.grad() * internal::put(c.input(0), dim, index, nonzero, graph::Op::Mul);
  gradients[2] =
      where(internal::take(zeros_met, dim, index) > is_zero, 0, internal::take(products, dim, index) / nonzero);
}

// Ties share the gradient evenly.
void scatter_extreme_gradients(C c, std::span<Tensor> gradients) {
  const std::int64_t dim = c.attributes<internal::Along>().dim;
  const Tensor& index = c.input(1);
  const auto is_chosen = [&](T x, T result) { return to(eq(x, result) | isnan(x), c.grad().dtype()); };
  const Tensor base_chosen = is_chosen(c.input(0), c.result());
  const Tensor source_chosen = is_chosen(c.input(2), internal::take(c.result(), dim, index));
  const Tensor share = c.grad() / internal::put(base_chosen, dim, index, source_chosen, true);
  if (c.needs(0)) gradients[0] = base_chosen * share;
  if (c.needs(2)) gradients[2] = source_chosen * internal::take(share, dim, index);
}

Tensor count_values(T input, const OptionalTensor& weights, std::int64_t minlength) {
  SAMEBITS_CHECK(input.dim() == 1 && !is_inexact(input.dtype()) && minlength >= 0,
                 "bincount: expected a vector of integers and a minlength of at least 0, got {}{} and {}",
                 to_string(input.dtype()), to_string(input.shape()), minlength);
  SAMEBITS_CHECK(!weights.defined() || weights.shape() == input.shape(),
                 "bincount: expected a weight for each of the {} values", input.numel());
  const std::int64_t largest = input.numel() == 0 ? -1 : tracing::unrecorded_item(max(input)).to_int();
  const std::int64_t bins = std::max(minlength, std::min(largest, std::numeric_limits<std::int64_t>::max() - 1) + 1);
  const Tensor values = !weights.defined()                  ? ones_like(input, DType::Int64)
                        : weights.dtype() == DType::Float32 ? weights.detach()
                                                            : to(weights.detach(), DType::Float64);
  return index_add(zeros({bins}, values.dtype(), input.device()), 0, to(input, DType::Int64), values);
}

Tensor histogram(T input, std::int64_t bins, double low, double high) {
  SAMEBITS_CHECK(bins > 0 && input.is_floating_point(), "histc: expected floats and at least one bin, got {} and {}",
                 to_string(input.dtype()), bins);
  const Tensor x = flatten(widened(input.detach()));
  if (low == high && x.numel() > 0) {
    low = tracing::unrecorded_item(min(x)).to_double();
    high = tracing::unrecorded_item(max(x)).to_double();
  }
  const double width = in_default_float_environment([&] {
    if (low == high) high += 1, low -= 1;
    return high - low;
  });
  SAMEBITS_CHECK(std::isfinite(low) && std::isfinite(high) && low < high, "histc: got the range {} to {}", low, high);
  const auto count_slab = [&](const std::vector<Tensor>& slab) {
    const Tensor places = clamp(to((slab[0] - low) * bins / width, DType::Int64), 0, bins - 1);
    const Tensor is_counted = to((slab[0] >= low) & (slab[0] <= high), DType::Int64);
    return internal::put(zeros({bins}, DType::Int64, input.device()), 0, places, is_counted, true);
  };
  const Tensor counts =
      sum(view(internal::in_slabs({x}, 0, 4 * static_cast<double>(x.numel()), count_slab), {-1, bins}), {0});
  return to(to(counts, x.dtype()), input.dtype());
}

}  // namespace

void declare_scatter_reductions(Table& ops) {
  ops.add("scatter_prod").derivative(joint_rule(kAllInputs, scatter_prod_gradients)).traced("input index src");
  for (const char* name : {"scatter_amax", "scatter_amin"}) {
    ops.add(name).derivative(joint_rule(kAllInputs | kResult, scatter_extreme_gradients)).traced("input index src");
  }
  ops.add(kEveryForm, "scatter_reduce(input, dim, index, src, reduce, *, include_self=True)", scatter_reduced)
      .doc("`scatter` that combines by `'sum'`, `'prod'`, `'mean'`, `'amax'` or `'amin'`, in index order.")
      .aten("scatter_reduce.two", kPlain)
      .aten("scatter.reduce scatter.value_reduce", kPlainForFloats,
            [](T x, std::int64_t dim, T index, const Operand& source, std::string_view reduce) {
              const auto how = choose<Combination>("reduce", reduce, {"add", "multiply"});
              return scatter_combined("scatter", x, dim, index, source, how, true);
            });
  ops.add(kEveryForm, "index_reduce(input, dim, index, source, reduce, *, include_self=True)", index_reduced)
      .doc("`index_add` that combines by `'prod'`, `'mean'`, `'amax'` or `'amin'`.")
      .aten("index_reduce", kPlain);
  ops.add(kFunctionAndMethod, "bincount(input, weights=None, minlength=0)", count_values)
      .doc("How often each integer occurs, or the sum of its weights in index order.")
      .aten("bincount", {.exact = Exact::OnIntegers, .sees_halves = true});
  ops.add(kFunctionAndMethod, "histc(input, bins=100, min=0, max=0)", histogram)
      .doc("Counts the elements in bins of equal width, by default between the smallest and the largest.",
           "the bin is `(x - min) * bins / {max - min}`, truncated")
      .aten("histc", kPlain);
}

}  // namespace samebits::table
