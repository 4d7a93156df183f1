// Distances between rows, and scaling to a norm.

#include "samebits/core/check.h"
#include "samebits/ops/elementwise/arithmetic.h"
#include "samebits/ops/elementwise/logic.h"
#include "samebits/ops/indexing/indexing.h"
#include "samebits/ops/internal/operands.h"
#include "samebits/ops/internal/placement.h"
#include "samebits/ops/reduction/reduction.h"
#include "samebits/ops/shape/creation.h"
#include "samebits/ops/shape/views.h"
#include "samebits/ops/table/table.h"
#include "samebits/tensor/gate.h"
#include "samebits/tensor/tracing.h"

namespace samebits::table {
namespace {

Tensor norms_of_differences(T differences, double p) {
  return differences.size(-1) == 0 ? sum(differences, {-1}) : norm(differences, p, {-1});
}

Tensor all_distances(T a, T b, double p) {
  internal::check_floating("cdist", a);
  internal::check_same_dtype("cdist", "a second tensor", b, a);
  SAMEBITS_CHECK(a.dim() >= 2 && b.dim() >= 2 && a.size(-1) == b.size(-1) && p >= 0,
                 "cdist: expected matrices with equal columns and a p of at least 0, got {}, {} and {}",
                 to_string(a.shape()), to_string(b.shape()), p);
  tracing::arguments("p={}", p);
  return run_formula("cdist", {a, b},
                     [p](Inputs in) { return norms_of_differences(unsqueeze(in[0], -2) - unsqueeze(in[1], -3), p); });
}

Tensor pair_distances(T input, double p) {
  internal::check_floating("pdist", input);
  SAMEBITS_CHECK(input.dim() == 2 && p >= 0, "pdist: expected a matrix and a p of at least 0, got shape {} and {}",
                 to_string(input.shape()), p);
  const std::int64_t rows = input.size(0);
  check_fits_memory("pdist", DType::Int64, {rows, rows});
  tracing::arguments("p={}", p);
  return run_formula("pdist", {input}, [p, rows](Inputs in) {
    std::vector<std::int64_t> first;
    std::vector<std::int64_t> second;
    for (std::int64_t i = 0; i < rows; ++i) {
      for (std::int64_t j = i + 1; j < rows; ++j) first.push_back(i), second.push_back(j);
    }
    const Tensor left = internal::take_slices(in[0], 0, tracing::derived("positions", {}, tensor(first)));
    return norms_of_differences(
        left - internal::take_slices(in[0], 0, tracing::derived("positions", {}, tensor(second))), p);
  });
}

Tensor renormalized(T input, double p, std::int64_t dim, double maxnorm) {
  internal::check_floating("renorm", input);
  SAMEBITS_CHECK(p > 0 && maxnorm >= 0, "renorm: expected a positive p and a maxnorm of at least 0, got {} and {}", p,
                 maxnorm);
  SAMEBITS_CHECK(input.dim() > 1, "renorm: expected at least 2 dimensions, got shape {}", to_string(input.shape()));
  const std::int64_t axis = wrap_dim("renorm", dim, input.dim());
  Shape others;
  for (std::int64_t d = 0; d < input.dim(); ++d) {
    if (d != axis) others.push_back(d);
  }
  tracing::arguments("p={}, dim={}, maxnorm={}", p, axis, maxnorm);
  return run_formula("renorm", {input}, [=](Inputs in) {
    const Tensor norms = norm(in[0], p, others, true);
    // The ratio is 1, and carries the derivative. That of the quotient itself would underflow for a large norm.
    const Tensor divisor = norms + 1e-7;
    const Tensor finite = where(isfinite(divisor), divisor, 1);
    return in[0] * where(norms > maxnorm, maxnorm / divisor.detach() * (finite.detach() / finite), 1);
  });
}

Tensor with_rows_renormalized(T weight, T indices, double maxnorm, double p) {
  const Tensor rows = flatten(indices);
  return index_put_(clone(weight), {rows}, renormalized(index(weight, {rows}), p, 0, maxnorm));
}

}  // namespace

void declare_distances(Table& ops) {
  ops.add(kFunction, "cdist(x1, x2, p=2.0)", all_distances)
      .doc("The distance from each row of `x1` to each row of `x2`.", "the `norm` of their difference")
      .aten("_cdist_forward", kPlain);
  ops.add(kFunctional, "pdist(input, p=2.0)", pair_distances)
      .doc("The distance from each row to each later row.", "the `norm` of their difference")
      .aten("_pdist_forward", kPlain)
      .aten_backward("_pdist_backward", kPlain);
  ops.add(kEveryForm, "renorm(input, p, dim, maxnorm)", renormalized)
      .doc("Scales down each slice along `dim` whose norm is above `maxnorm`.", "`x * (maxnorm / (norm + 1e-7))`")
      .aten("renorm", kPlain)
      .aten("embedding_renorm_", {.sees_halves = true}, with_rows_renormalized);
}

}  // namespace samebits::table
