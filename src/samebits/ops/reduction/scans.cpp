#include "samebits/core/check.h"
#include "samebits/graph/build.h"
#include "samebits/ops/complex/complex.h"
#include "samebits/ops/elementwise/arithmetic.h"
#include "samebits/ops/elementwise/functions.h"
#include "samebits/ops/internal/attributes.h"
#include "samebits/ops/internal/operands.h"
#include "samebits/ops/reduction/ordering.h"
#include "samebits/ops/shape/arrange.h"
#include "samebits/ops/shape/views.h"
#include "samebits/ops/table/table.h"
#include "samebits/tensor/gate.h"
#include "samebits/tensor/impl.h"
#include "samebits/tensor/tracing.h"

namespace samebits {

Tensor cumsum(const Tensor& input, std::int64_t dim, std::optional<DType> dtype) {
  const std::int64_t axis = wrap_dim("cumsum", dim, input.dim());
  const DType result = dtype.value_or(is_inexact(input.dtype()) ? input.dtype() : DType::Int64);
  SAMEBITS_CHECK(result != DType::Bool, "cumsum: expected a numeric dtype, got bool");
  return run_op({.name = "cumsum", .inputs = {&input, 1}, .attributes = internal::Along{axis}, .dtype = result}, [&] {
    return wrap(graph::make(graph::Op::Cumsum,
                            {graph::cast(graph::reshape(node_of(input), input.dim() == 0 ? Shape{1} : input.shape()),
                                         compute_type(result))},
                            {axis}),
                Layout::contiguous(input.shape()));
  });
}

Tensor internal::scan(Tensor (*combine)(const Tensor&, const Tensor&), const Tensor& input, std::int64_t dim) {
  if (input.dim() == 0) return clone(input);
  const std::int64_t length = input.size(dim);
  Tensor lines = input;
  for (std::int64_t distance = 1; distance < length && input.numel() > 0; distance *= 2) {
    const std::int64_t rest = length - distance;
    const Tensor combined = combine(narrow(lines, dim, 0, rest), narrow(lines, dim, distance, rest));
    lines = cat({narrow(lines, dim, 0, distance), combined}, dim);
  }
  return lines;
}

}  // namespace samebits

namespace samebits::table {
namespace {

Tensor cumsum_gradient(C c) {
  const std::int64_t dim = c.attributes<internal::Along>().dim;
  return flip(cumsum(flip(c.grad(), {dim}), dim), {dim});
}

// Floating-point elements are combined in float64.
template <Tensor (*kCombine)(T, T)>
Tensor scan_op(std::string_view op, T input, std::int64_t dim) {
  const std::int64_t axis = wrap_dim(op, dim, input.dim());
  tracing::arguments("dim={}", axis);
  return run_formula(op, {input}, [axis](Inputs in) {
    const Tensor wide = is_inexact(in[0].dtype()) ? to(in[0], internal::widest_type(in[0].dtype())) : in[0];
    return to(internal::scan(kCombine, wide, axis), in[0].dtype());
  });
}

Tensor product_of(T a, T b) { return a * b; }

Tensor running_product(T input, std::int64_t dim, OptionalDType dtype) {
  const DType result = dtype.value_or(is_inexact(input.dtype()) ? input.dtype() : DType::Int64);
  return scan_op<product_of>("cumprod", to(input, result), dim);
}

Tensor running_logsumexp(T input, std::int64_t dim) {
  return scan_op<internal::logaddexp>("logcumsumexp", internal::as_floating(input), dim);
}

}  // namespace

void declare_scans(Table& ops) {
  ops.add(kEveryForm, "cumsum(input, dim, *, dtype=None)", cumsum)
      .doc("The running sums along `dim`. Each rounds once.", "", "the `cumsum` of `g` from the other end")
      .derivative({{{kNothing, cumsum_gradient}}})
      .traced()
      .aten("cumsum", kPlainForFloats);
  ops.add(kEveryForm, "cumprod(input, dim, *, dtype=None)", running_product)
      .doc("The running products along `dim`.",
           "in float64, rounds in which each element is multiplied by the one 1, 2, 4, ... places before it")
      .aten("cumprod", kPlainForFloats);
  ops.add(kFunctionAndMethod, "logcumsumexp(input, dim)", running_logsumexp)
      .doc("The running `logsumexp` along `dim`.", "as `cumprod`, with `logaddexp`")
      .aten("_logcumsumexp", kPlain);
}

}  // namespace samebits::table
