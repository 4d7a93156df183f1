#include "samebits/ops/ordering.h"

#include "samebits/core/check.h"
#include "samebits/graph/build.h"
#include "samebits/ops/arithmetic.h"
#include "samebits/ops/internal/placement.h"
#include "samebits/ops/views.h"
#include "samebits/tensor/gate.h"
#include "samebits/tensor/impl.h"

namespace samebits {
namespace {

// A tensor without dimensions counts as a line of one element.
graph::NodePtr lines_of(const Tensor& input) {
  return input.dim() == 0 ? graph::reshape(node_of(input), {1}) : node_of(input);
}

}  // namespace

Tensor cumsum(const Tensor& input, std::int64_t dim, std::optional<DType> dtype) {
  const std::int64_t axis = wrap_dim("cumsum", dim, input.dim());
  const DType result = dtype.value_or(input.is_floating_point() ? input.dtype() : DType::Int64);
  SAMEBITS_CHECK(result != DType::Bool, "cumsum: expected a numeric dtype, got bool");
  return run_op({.name = "cumsum", .inputs = {&input, 1}, .attrs = {{axis}}, .dtype = result}, [&] {
    return wrap(graph::make(graph::Op::Cumsum, {graph::cast(lines_of(input), compute_type(result))}, {axis}),
                Layout::contiguous(input.shape()));
  });
}

Tensor argsort(const Tensor& input, std::int64_t dim, bool descending) {
  const Shape attrs{wrap_dim("sort", dim, input.dim()), descending ? 1 : 0};
  return run_op("argsort", {input}, {attrs}, [&] {
    return wrap(graph::make(graph::Op::ArgSort, {lines_of(input)}, attrs), Layout::contiguous(input.shape()));
  });
}

ValuesAndIndices sort(const Tensor& input, std::int64_t dim, bool descending) {
  const Tensor indices = argsort(input, dim, descending);
  if (input.dim() == 0) return {clone(input), indices};
  return {internal::take(input, wrap_dim("sort", dim, input.dim()), indices), indices};
}

ValuesAndIndices topk(const Tensor& input, std::int64_t k, std::int64_t dim, bool largest) {
  const std::int64_t axis = wrap_dim("topk", dim, input.dim());
  const std::int64_t size = input.dim() == 0 ? 1 : input.size(axis);
  SAMEBITS_CHECK(k >= 0 && k <= size, "topk: expected k from 0 to {}, the size of dimension {}, got {}", size, axis, k);
  if (input.dim() == 0) return sort(input);
  const Tensor indices = contiguous(clone(narrow(argsort(input, axis, largest), axis, 0, k)));
  return {internal::take(input, axis, indices), indices};
}

}  // namespace samebits
