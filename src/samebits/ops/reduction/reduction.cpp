#include "samebits/ops/reduction/reduction.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <utility>

#include "samebits/core/check.h"
#include "samebits/core/float_environment.h"
#include "samebits/graph/build.h"
#include "samebits/ops/complex/complex.h"
#include "samebits/ops/elementwise/arithmetic.h"
#include "samebits/ops/elementwise/functions.h"
#include "samebits/ops/elementwise/logic.h"
#include "samebits/ops/internal/attributes.h"
#include "samebits/ops/internal/composites.h"
#include "samebits/ops/internal/moments.h"
#include "samebits/ops/internal/operands.h"
#include "samebits/ops/internal/placement.h"
#include "samebits/ops/shape/views.h"
#include "samebits/ops/table/table.h"
#include "samebits/tensor/gate.h"
#include "samebits/tensor/impl.h"
#include "samebits/tensor/tracing.h"

namespace samebits {

Shape internal::kept_shape(Shape shape, const Shape& axes) {
  for (const std::int64_t axis : axes) shape[axis] = 1;
  return shape;
}

std::int64_t internal::reduced_count(const Shape& shape, const Shape& axes) {
  std::int64_t count = 1;
  for (const std::int64_t axis : axes) count *= shape[axis];
  return count;
}

graph::NodePtr internal::as_sort_keys(graph::NodePtr values) {
  if (!is_floating(values->dtype)) return values;
  graph::NodePtr zero = graph::scalar(0, values->dtype);
  return graph::make(graph::Op::Add, {std::move(values), std::move(zero)});
}

Tensor internal::with_reduced_dims(const Tensor& reduced, const Shape& input_shape, const Shape& axes) {
  return reshape(reduced, kept_shape(input_shape, axes));
}

Tensor internal::sum_gradient(const autograd::Context& c) {
  return expand(with_reduced_dims(c.grad(), c.shape(0), c.attributes<Reduced>().dims), c.shape(0));
}

Tensor internal::mean_gradient(const autograd::Context& c) {
  const Shape& axes = c.attributes<Reduced>().dims;
  return expand(with_reduced_dims(c.grad(), c.shape(0), axes) / reduced_count(c.shape(0), axes), c.shape(0));
}

namespace {

using graph::Op;
using internal::check_floating;
using internal::reduced_count;

// Ascending, and none for a tensor without dimensions.
Shape axes_of(std::string_view op, const Tensor& input, const Shape& dims) {
  Shape axes = internal::wrap_dims(op, dims, input.dim());
  if (dims.empty() || input.dim() == 0) {
    axes.resize(input.shape().size());
    std::iota(axes.begin(), axes.end(), 0);
  }
  std::sort(axes.begin(), axes.end());
  return axes;
}

// Whether `order` lists the reduced axes one after another, and keeps their order and that of the others.
bool keeps_reduced_axes_together(const Shape& order, const Shape& shape, const Shape& axes) {
  std::array<std::int64_t, 2> latest{-1, -1};  // among the kept axes, and among the reduced
  bool was_reduced = false;
  for (const std::int64_t axis : order) {
    if (shape[axis] == 1) continue;
    const bool is_reduced = std::binary_search(axes.begin(), axes.end(), axis);
    if (is_reduced && !was_reduced && latest[1] >= 0) return false;
    if (std::exchange(latest[is_reduced ? 1 : 0], axis) > axis) return false;
    was_reduced = is_reduced;
  }
  return true;
}

// An order of the input's axes that gives the same result and is quicker to reduce, or else an empty one. That is its
// order in memory for a sum over all but the channels of images that have them last. For small windows, as in average
// pooling, it has the reduced axes first, so that whole rows are added.
Shape order_for_reducing(const Layout& layout, const Shape& axes) {
  if (axes.empty()) return {};
  Shape order(layout.shape.size(), 0);
  std::iota(order.begin(), order.end(), 0);
  if (!layout.is_contiguous() && !layout.overlaps_itself()) {
    Shape in_memory = layout.memory_order();
    if (keeps_reduced_axes_together(in_memory, layout.shape, axes)) return in_memory;
  }
  if (reduced_count(layout.shape, axes) > graph::kSumLanes || keeps_reduced_axes_together(order, layout.shape, axes))
    return {};
  std::stable_partition(order.begin(), order.end(),
                        [&](std::int64_t axis) { return std::binary_search(axes.begin(), axes.end(), axis); });
  return order;
}

Tensor reduce(std::string_view op, Op primitive, const Tensor& input, const Shape& dims, bool keepdim, DType dtype) {
  const Shape axes = axes_of(op, input, dims);
  const bool has_identity = primitive == Op::Sum || primitive == Op::Prod;
  SAMEBITS_CHECK_AS(IndexError, has_identity || reduced_count(input.shape(), axes) > 0,
                    "{}: expected elements to reduce, got shape {} over dimensions {}", op, to_string(input.shape()),
                    to_string(axes));
  SAMEBITS_CHECK(can_record(primitive, compute_type(dtype)), "{}: not defined for {}, expected a numeric dtype", op,
                 to_string(dtype));
  return run_op(
      {.name = op, .inputs = {&input, 1}, .attributes = internal::Reduced{axes, keepdim}, .dtype = dtype}, [&] {
        const Layout& layout = input.impl().layout;
        const Shape order = order_for_reducing(layout, axes);
        Shape reduced = order.empty() ? axes : Shape{};
        for (std::int64_t d = 0; d < std::ssize(order); ++d) {
          if (std::binary_search(axes.begin(), axes.end(), order[d])) reduced.push_back(d);
        }
        graph::NodePtr values =
            graph::cast(order.empty() ? node_of(input) : node_of(input, layout.permuted(order)), compute_type(dtype));
        if (info(primitive).result == graph::Result::ReduceToIndex) values = internal::as_sort_keys(std::move(values));
        graph::NodePtr result = axes.empty() ? graph::make(primitive, {graph::reshape(values, {1})}, {0})
                                             : graph::make(primitive, {std::move(values)}, reduced);
        Shape shape = internal::kept_shape(input.shape(), axes);
        for (std::size_t i = axes.size(); !keepdim && i-- > 0;) shape.erase_at(axes[i]);
        return wrap(std::move(result), Layout::contiguous(shape));
      });
}

DType accumulator_type(const Tensor& input, std::optional<DType> dtype) {
  return dtype.value_or(is_inexact(input.dtype()) ? input.dtype() : DType::Int64);
}

Tensor find(std::string_view op, Op primitive, const Tensor& input, std::optional<std::int64_t> dim, bool keepdim) {
  return reduce(op, primitive, input, dim ? Shape{*dim} : Shape{}, keepdim, input.dtype());
}

ValuesAndIndices find_with_values(std::string_view op, Op primitive, const Tensor& input, std::int64_t dim,
                                  bool keepdim) {
  const Tensor indices = find(op, primitive, input, dim, true);
  if (input.dim() == 0) return {clone(input), indices};
  const Tensor values = internal::take(input, wrap_dim(op, dim, input.dim()), indices);
  if (keepdim) return {values, indices};
  return {squeeze(values, {dim}), squeeze(indices, {dim})};
}

Tensor test_elements(std::string_view op, bool every, const Tensor& input, const Shape& dims, bool keepdim) {
  const bool none = reduced_count(input.shape(), axes_of(op, input, dims)) == 0;
  const Tensor result = none ? eq(sum(input.detach(), dims, keepdim), every ? 0 : 1)
                             : reduce(op, every ? Op::Min : Op::Max, input.is_complex() ? ne(input, 0) : input, dims,
                                      keepdim, DType::Bool);
  return input.dtype() == DType::UInt8 ? to(result, DType::UInt8) : result;
}

// x to a positive power, with a gradient of 0 where x is 0 and the true one may be infinite.
Tensor power_flat_at_zero(const Tensor& x, double exponent) {
  const Tensor zero = eq(x, 0);
  return where(zero, 0, pow(where(zero, 1, x), exponent));
}

struct Spread {
  Shape dims;
  double divisor;
};

Tensor variance(std::string_view op, const Tensor& input, const Shape& dims, double correction, bool keepdim,
                bool root) {
  if (input.is_complex()) {
    const auto of = [&](const Tensor& part) {
      return variance("var", to(part, DType::Float64), dims, correction, keepdim, false);
    };
    const Tensor total = of(internal::real_part(input)) + of(internal::imaginary_part(input));
    return to(root ? power_flat_at_zero(total, 0.5) : total, real_type(input.dtype()));
  }
  check_floating(op, input);
  const Shape axes = axes_of(op, input, dims);
  const double divisor = in_default_float_environment(
      [&] { return std::max(static_cast<double>(reduced_count(input.shape(), axes)) - correction, 0.0); });
  tracing::arguments("dim={}, correction={}, keepdim={}", axes, correction, keepdim);
  return run_op(op, {input}, Spread{axes, divisor}, [&] {
    const Tensor scale = internal::scale_for_squares(input, axes);
    Tensor result = internal::moments(scale.defined() ? input * scale : input, axes).squares / divisor;
    if (root) result = sqrt(result);
    if (scale.defined()) result = root ? result / scale : result / scale / scale;
    return to(keepdim || axes.empty() ? result : squeeze(result, axes), input.dtype());
  });
}

}  // namespace

Tensor sum(const Tensor& input, const Shape& dims, bool keepdim, std::optional<DType> dtype) {
  return reduce("sum", Op::Sum, input, dims, keepdim, accumulator_type(input, dtype));
}

Tensor prod(const Tensor& input, const Shape& dims, bool keepdim, std::optional<DType> dtype) {
  const DType result = accumulator_type(input, dtype);
  if (!is_complex(result))
    return reduce("prod", Op::Prod, input.is_complex() ? to(input, result) : input, dims, keepdim, result);
  return clone(internal::complex_product(to(input, result), axes_of("prod", input, dims), keepdim));
}

Tensor mean(const Tensor& input, const Shape& dims, bool keepdim, std::optional<DType> dtype) {
  const DType result = dtype.value_or(input.dtype());
  SAMEBITS_CHECK(is_inexact(result), "mean: expected a floating-point tensor or dtype, got {}", to_string(result));
  const Shape axes = axes_of("mean", input, dims);
  return run_op(
      {.name = "mean", .inputs = {&input, 1}, .attributes = internal::Reduced{axes, keepdim}, .dtype = result},
      [&] { return sum(input, axes, keepdim, result) / reduced_count(input.shape(), axes); });
}

Tensor var(const Tensor& input, const Shape& dims, double correction, bool keepdim) {
  return variance("var", input, dims, correction, keepdim, false);
}

Tensor stddev(const Tensor& input, const Shape& dims, double correction, bool keepdim) {
  return variance("std", input, dims, correction, keepdim, true);
}

Tensor logsumexp(const Tensor& input, const Shape& dims, bool keepdim) {
  const Shape axes = axes_of("logsumexp", input, dims);
  tracing::arguments("dim={}, keepdim={}", axes, keepdim);
  return run_formula("logsumexp", {input}, [=](Inputs in) {
    const Tensor x = to(in[0], internal::float_type(in[0].dtype()));
    if (x.numel() == 0) return log(sum(x, axes, keepdim));
    const Tensor largest = amax(x.detach(), axes, true);
    const Tensor shift = where(isinf(largest), 0, largest);
    const Tensor total = internal::precise_sum(exp(x - shift), axes, keepdim);
    return log(total) + reshape(shift, total.shape());
  });
}

Tensor norm(const Tensor& input, double p, const Shape& dims, bool keepdim) {
  if (input.is_complex()) return norm(abs(input), p, dims, keepdim);
  check_floating("norm", input);
  SAMEBITS_CHECK_AS(ValueError, !std::isnan(p), "norm: expected a number for p, got nan");
  const Shape axes = axes_of("norm", input, dims);
  const double root = in_default_float_environment([&] { return 1 / p; });
  tracing::arguments("p={}, dim={}, keepdim={}", p, axes, keepdim);
  return run_formula("norm", {input}, [=](Inputs in) {
    const Tensor& x = in[0];
    if (p == 0) return sum(abs(sign(x)) + to(isnan(x), x.dtype()), axes, keepdim);
    if (p == 1) return internal::precise_sum(abs(x), axes, keepdim);
    if (p == 2) return to(power_flat_at_zero(sum(square(to(x, DType::Float64)), axes, keepdim), 0.5), x.dtype());
    if (std::isinf(p)) return p > 0 ? amax(abs(x), axes, keepdim) : amin(abs(x), axes, keepdim);
    if (p < 0) {
      // One zero makes the norm 0, and flat in every element.
      const Tensor zero = eq(x, 0);
      return pow(sum(pow(where(zero, 1, abs(x)), p), axes, keepdim), root) * logical_not(any(zero, axes, keepdim));
    }
    return power_flat_at_zero(sum(power_flat_at_zero(abs(x), p), axes, keepdim), root);
  });
}

Tensor amax(const Tensor& input, const Shape& dims, bool keepdim) {
  return reduce("amax", Op::Max, input, dims, keepdim, input.dtype());
}
Tensor amin(const Tensor& input, const Shape& dims, bool keepdim) {
  return reduce("amin", Op::Min, input, dims, keepdim, input.dtype());
}
ValuesAndIndices max(const Tensor& input, std::int64_t dim, bool keepdim) {
  return find_with_values("max", Op::ArgMax, input, dim, keepdim);
}
ValuesAndIndices min(const Tensor& input, std::int64_t dim, bool keepdim) {
  return find_with_values("min", Op::ArgMin, input, dim, keepdim);
}
Tensor argmax(const Tensor& input, std::optional<std::int64_t> dim, bool keepdim) {
  return find("argmax", Op::ArgMax, input, dim, keepdim);
}
Tensor argmin(const Tensor& input, std::optional<std::int64_t> dim, bool keepdim) {
  return find("argmin", Op::ArgMin, input, dim, keepdim);
}

Tensor all(const Tensor& input, const Shape& dims, bool keepdim) {
  return test_elements("all", true, input, dims, keepdim);
}
Tensor any(const Tensor& input, const Shape& dims, bool keepdim) {
  return test_elements("any", false, input, dims, keepdim);
}
Tensor count_nonzero(const Tensor& input, const Shape& dims) {
  return reduce("count_nonzero", Op::Sum, to(input, DType::Bool), dims, false, DType::Int64);
}

Tensor sum_to_size(const Tensor& input, const Shape& shape) {
  if (input.shape() == shape) return input;
  internal::check_broadcasts_to("sum_to_size", "a size", shape, input.shape());
  const std::size_t lead = input.shape().size() - shape.size();
  Shape axes;
  for (std::size_t d = 0; d < input.shape().size(); ++d) {
    if (d < lead || shape[d - lead] != input.shape()[d]) axes.push_back(static_cast<std::int64_t>(d));
  }
  return reshape(sum(input, axes, true), shape);
}

}  // namespace samebits

namespace samebits::table {
namespace {

const Shape& reduced_dims(C c) { return c.attributes<internal::Reduced>().dims; }
Tensor with_axes(C c, T reduced) { return internal::with_reduced_dims(reduced, c.shape(0), reduced_dims(c)); }

// The product of the other elements, without dividing by a zero.
Tensor product_gradient(C c) {
  const Shape& axes = reduced_dims(c);
  const Tensor zero = eq(c.input(0), 0);
  const Tensor nonzero = where(zero, 1, to(c.input(0), c.grad().dtype()));
  const Tensor other_zeros = sum(zero, axes, true) - to(zero, DType::Int64);
  return with_axes(c, c.grad()) * where(gt(other_zeros, 0), 0, prod(nonzero, axes, true) / nonzero);
}

Tensor extreme_gradient(C c) {
  const Tensor chosen = bitwise_or(eq(c.input(0), with_axes(c, c.result())), isnan(c.input(0)));
  return where(chosen, with_axes(c, c.grad()) / sum(chosen, reduced_dims(c), true), 0);
}

// Of var, or with kRoot of std, which is flat where it is 0.
template <bool kRoot>
Tensor variance_gradient(C c) {
  const auto& [axes, divisor] = c.attributes<Spread>();
  const Tensor scale = internal::scale_for_squares(c.input(0), axes);
  const Tensor x = scale.defined() ? c.input(0) * scale : c.input(0);
  const internal::Moments found = internal::moments(x, axes);
  const Tensor deviation = to(x, DType::Float64) - found.mean;
  const Tensor share = to(internal::with_reduced_dims(c.grad(), c.shape(0), axes), DType::Float64) / divisor;
  if (!kRoot) return to((scale.defined() ? deviation / scale : deviation) * (share * 2), x.dtype());
  const Tensor variance = found.squares / divisor;
  const Tensor flat = eq(variance, 0);
  return to(deviation * where(flat, 0, share / sqrt(where(flat, 1, variance))), x.dtype());
}

template <Tensor (*kReduce)(T, const Shape&, bool, OptionalDType)>
Tensor accumulated(T input, const Dims& dims, bool keepdim, OptionalDType dtype) {
  return kReduce(input, dims, keepdim, dtype);
}

template <Tensor (*kReduce)(T, const Shape&, bool, OptionalDType)>
Tensor accumulated_overall(T input, OptionalDType dtype) {
  return kReduce(input, {}, false, dtype);
}

template <Tensor (*kReduce)(T, const Shape&, bool)>
Tensor reduced(T input, const Dims& dims, bool keepdim) {
  return kReduce(input, dims, keepdim);
}

// For `all` and `any` alone, PyTorch takes an empty list to mean no dimensions.
template <Tensor (*kReduce)(T, const Shape&, bool)>
Tensor reduced_truth(T input, const std::optional<Shape>& dims, bool keepdim) {
  if (dims && dims->empty()) return kReduce(unsqueeze(input, 0), {0}, false);
  return kReduce(input, dims.value_or(Shape{}), keepdim);
}

// PyTorch also adds up bools as bools.
Tensor sum_in_any_dtype(T input, const Shape& dims, bool keepdim, OptionalDType dtype) {
  return dtype == DType::Bool ? any(to(input, DType::Bool), dims, keepdim) : sum(input, dims, keepdim, dtype);
}

Tensor sum_without_nans(T input, const Shape& dims, bool keepdim, OptionalDType dtype) {
  return sum_in_any_dtype(is_inexact(input.dtype()) ? where(isnan(input), 0, input) : input, dims, keepdim, dtype);
}

Tensor sum_of_diagonal(T input) {
  SAMEBITS_CHECK(input.dim() == 2, "trace: expected a matrix, got shape {}", to_string(input.shape()));
  return sum(diagonal(input));
}

void declare_sums(Table& ops) {
  ops.add(kFunctionAndMethod, "sum(input, dim=None, keepdim=False, *, dtype=None)", accumulated<sum>)
      .doc("Adds up the elements, in [the contract's order](numerics.md#sums). Integers are added as int64.")
      .derivative({{{kNothing, internal::sum_gradient}}})
      .traced()
      .aten("sum.dim_IntList", kPlainForFloats, accumulated<sum_in_any_dtype>)
      .aten("sum", kPlainForFloats, accumulated_overall<sum_in_any_dtype>);
  ops.add(kFunctionAndMethod, "nansum(input, dim=None, keepdim=False, *, dtype=None)", accumulated<sum_without_nans>)
      .doc("`sum`, with 0 for each NaN.")
      .aten("nansum", kPlainForFloats);
  ops.add(kMethod, "sum_to_size(self, *size)", sum_to_size)
      .doc("Sums away the dimensions along which `size` would broadcast.");
  ops.add(kFunctionAndMethod, "trace(input)", sum_of_diagonal)
      .doc("The sum of a matrix's diagonal.")
      .aten("trace", kPlainForFloats);
  ops.add(kFunctionAndMethod, "prod(input, dim=None, keepdim=False, *, dtype=None)", accumulated<prod>)
      .doc("Multiplies the elements, in the order of `sum`.", "",
           "`g * (prod(z) / z)`, where `z` is `x` with 1 for 0; 0 if another element is 0")
      .derivative({{{kFirst, product_gradient}}})
      .traced()
      .aten("prod", kPlainForFloats, accumulated_overall<prod>)
      .aten("prod.dim_int", kPlainForFloats,
            [](T x, std::int64_t dim, bool keepdim, OptionalDType dtype) { return prod(x, {dim}, keepdim, dtype); });
  ops.add(kFunctionAndMethod, "mean(input, dim=None, keepdim=False, *, dtype=None)", accumulated<mean>)
      .doc("The arithmetic mean.", "`sum(x) / n`", "`g / n`")
      .derivative({{{kNothing, internal::mean_gradient}}})
      .traced()
      .aten("mean.dim", kPlain)
      .aten("mean", kPlain, accumulated_overall<mean>);
  ops.add(kFunctionAndMethod, "logsumexp(input, dim, keepdim=False)", logsumexp)
      .doc("`log(sum(exp(x)))`, without overflow.",
           "`log(sum64(exp(x - m))) + m`, where `m` is `max(x)` as a constant, or 0 if that is infinite")
      .aten("logsumexp", kPlain);
}

template <Tensor (*kSpread)(T, const Shape&, double, bool)>
Tensor corrected(T input, const Dims& dims, std::optional<double> correction, bool keepdim) {
  return kSpread(input, dims, correction.value_or(1), keepdim);
}

template <Tensor (*kSpread)(T, const Shape&, double, bool)>
std::vector<Tensor> with_mean(T input, const Dims& dims, std::optional<double> correction, bool keepdim) {
  const Tensor spread = corrected<kSpread>(input, dims, correction, keepdim);
  return {spread, to(to(mean(input, dims, keepdim, internal::widest_type(input.dtype())), compute_type(input.dtype())),
                     input.dtype())};
}

template <Tensor (*kSpread)(T, const Shape&, double, bool)>
Op& declare_spread(Table& ops, const std::string& name, std::string_view summary_with_mean) {
  const std::string parameters = "(input, dim=None, *, correction=None, keepdim=False)";
  Op& op = ops.add(kFunctionAndMethod, name + parameters, corrected<kSpread>)
               .define(kFunctionAndMethod, name + "(input, unbiased)",
                       [](T input, bool unbiased) { return kSpread(input, {}, unbiased ? 1 : 0, false); })
               .define(kFunctionAndMethod, name + "(input, dim=None, unbiased=True, keepdim=False)",
                       [](T input, const Dims& dims, bool unbiased, bool keepdim) {
                         return kSpread(input, dims, unbiased ? 1 : 0, keepdim);
                       })
               .aten(name + ".correction", kPlain);
  ops.add(kFunction, name + "_mean" + parameters, with_mean<kSpread>)
      .doc(summary_with_mean)
      .aten(name + "_mean.correction", kPlain);
  return op;
}

Tensor vector_norm(T input, std::optional<double> p, const Dims& dims, bool keepdim, OptionalDType dtype) {
  return norm(dtype ? to(input, *dtype) : input, p.value_or(2), dims, keepdim);
}

void declare_spreads(Table& ops) {
  declare_spread<var>(ops, "var", "`var`, and the mean in float64, rounded once.")
      .doc("The variance, over `n - correction`, which is by default `n - 1`.",
           "in float64, `q / {n - correction}`, from the [moments](formulas.md#moments)",
           "in float64, `d * (g / {n - correction} * 2)`")
      .derivative({{{kFirst, variance_gradient<false>}}});
  declare_spread<stddev>(ops, "std", "`std`, and the mean in float64, rounded once.")
      .doc("The standard deviation. C++ calls it `stddev`.", "in float64, the `sqrt` of `var`",
           "in float64, `d * (g / {n - correction} / y)`, or 0 where `y` is 0")
      .derivative({{{kFirst, variance_gradient<true>}}});
  ops.add(kFunctionAndMethod, "norm(input, p=None, dim=None, keepdim=False)",
          [](T input, std::optional<double> p, const Dims& dims, bool keepdim) {
            return vector_norm(input, p, dims, keepdim, {});
          })
      .define(kFunctionAndMethod, "norm(input, p, dim=None, keepdim=False)",
              [](T input, std::string_view p, const Dims& dims, bool keepdim) {
                choose<int>("p", p, {"fro"});
                return norm(input, 2, dims, keepdim);
              })
      .define(kLinalg, "vector_norm(x, ord=2, dim=None, keepdim=False, *, dtype=None)", vector_norm)
      .doc("The vector p-norm, by default for p = 2. `p` may be 0 or an infinity.",
           "`sqrt(sum(x * x))` in float64; for another `p`, `sum64(abs(x))` or `pow(sum(pow(abs(x), p)), {1 / p})`")
      .aten("linalg_vector_norm norm.ScalarOpt_dim norm.ScalarOpt_dim_dtype", kPlain, vector_norm)
      .aten("linalg__powsum", kPlain, [](T x, Scalar p, const Dims& dims, bool keepdim, OptionalDType dtype) {
        return sum(pow(abs(dtype ? to(x, *dtype) : x), p), dims, keepdim);
      });
}

template <Tensor (*kOverall)(T), Tensor (*kPairwise)(const Operand&, const Operand&),
          ValuesAndIndices (*kAlong)(T, std::int64_t, bool)>
Op& declare_extreme(Table& ops, const std::string& name) {
  return ops.add(kFunctionAndMethod, name + "(input)", kOverall)
      .define(kFunctionAndMethod, name + "(input, other)", [](T a, T b) { return kPairwise(a, b); })
      .define(kFunctionAndMethod, name + "(input, dim: int, keepdim=False)", kAlong)
      .aten(name + ".dim", kPlainForFloats, kAlong)
      .aten(name, kPlainForFloats, [](T x) {
        SAMEBITS_CHECK(x.numel() > 0, "expected elements to reduce, or a dim, got shape {}", to_string(x.shape()));
        return kOverall(x);
      });
}

std::vector<Tensor> smallest_and_largest(T input, std::optional<std::int64_t> dim, bool keepdim) {
  const Shape dims = dim ? Shape{*dim} : Shape{};
  return {amin(input, dims, keepdim), amax(input, dims, keepdim)};
}

void declare_searches(Table& ops) {
  const Rule shared_by_ties{{{kFirst | kResult, extreme_gradient}}};
  ops.add(kFunctionAndMethod, "amax(input, dim=None, keepdim=False)", reduced<amax>)
      .doc("The largest element, or NaN if there is one.", "", "`g / ties` to each largest")
      .derivative(shared_by_ties)
      .traced()
      .aten("amax", kPlainForFloats);
  ops.add(kFunctionAndMethod, "amin(input, dim=None, keepdim=False)", reduced<amin>)
      .doc("The smallest element, or NaN if there is one.", "", "`g / ties` to each smallest")
      .derivative(shared_by_ties)
      .traced()
      .aten("amin", kPlainForFloats);
  ops.add(kFunctionAndMethod, "aminmax(input, *, dim=None, keepdim=False)", smallest_and_largest)
      .doc("`amin` and `amax`, as a plain tuple.")
      .aten("aminmax", kPlainForFloats);
  // In a trace these two are the search for the index. A gather of the values follows.
  declare_extreme<max, maximum, max>(ops, "max")
      .doc("`amax` of all elements, `maximum` of two tensors, or along `dim` the first largest and its index.")
      .traced("input", "argmax");
  declare_extreme<min, minimum, min>(ops, "min")
      .doc("`amin` of all elements, `minimum` of two tensors, or along `dim` the first smallest and its index.")
      .traced("input", "argmin");
  ops.add(kFunctionAndMethod, "argmax(input, dim=None, keepdim=False)", argmax)
      .doc("The index of the first largest element, or of the first NaN.")
      .traced()
      .aten("argmax", kPlainForFloats);
  ops.add(kFunctionAndMethod, "argmin(input, dim=None, keepdim=False)", argmin)
      .doc("The index of the first smallest element, or of the first NaN.")
      .traced()
      .aten("argmin", kPlainForFloats);
}

}  // namespace

void declare_reductions(Table& ops) {
  declare_sums(ops);
  declare_spreads(ops);
  declare_searches(ops);
  ops.add(kFunctionAndMethod, "all(input, dim=None, keepdim=False)", reduced_truth<all>)
      .doc("Whether no element is 0.")
      .traced();
  ops.add(kFunctionAndMethod, "any(input, dim=None, keepdim=False)", reduced_truth<any>)
      .doc("Whether some element is not 0.")
      .traced();
  ops.add(kFunctionAndMethod, "count_nonzero(input, dim=None)",
          [](T input, const Dims& dims) { return count_nonzero(input, dims); })
      .doc("The number of elements that are not 0.")
      .traced();
}

}  // namespace samebits::table
