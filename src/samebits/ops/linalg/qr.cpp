#include <algorithm>

#include "samebits/core/check.h"
#include "samebits/ops/elementwise/arithmetic.h"
#include "samebits/ops/elementwise/functions.h"
#include "samebits/ops/elementwise/logic.h"
#include "samebits/ops/linalg/matmul.h"
#include "samebits/ops/reduction/reduction.h"
#include "samebits/ops/shape/creation.h"
#include "samebits/ops/shape/views.h"
#include "samebits/ops/table/table.h"

namespace samebits::table {
namespace {

enum class QrMode : std::uint8_t { Reduced, Complete, OnlyR };

// I - column @ row, which zeroes what lies below the diagonal in one column.
struct Reflection {
  Tensor column;
  Tensor row;

  Tensor operator()(T matrices) const { return matrices - column * matmul(row, matrices); }
};

// With LAPACK's signs. A column that needs none gets the identity.
Reflection householder(T r, std::int64_t k) {
  const Tensor rows = unsqueeze(arange(r.size(-2)), 1);
  const Tensor column = narrow(r, -1, k, 1);
  const Tensor head = narrow(column, -2, k, 1);
  const Tensor tail = where(rows > k, column, 0);
  const Tensor rest = sum(square(tail), {-2}, true);
  const Tensor pivot = sqrt(fma(head, head, rest)) * where(head < 0, 1, -1);
  const Tensor v = where(eq(rows, k), 1, where(eq(rest, 0), 0, tail / (head - pivot)));
  return {v * where(eq(rest, 0), 0, (pivot - head) / pivot), transpose(v, -2, -1)};
}

// As LAPACK leaves its results.
Tensor column_major(T matrices) { return transpose(contiguous(transpose(matrices, -2, -1)), -2, -1); }

std::vector<Tensor> qr_factors(T a, std::string_view mode_name) {
  SAMEBITS_CHECK(a.dim() >= 2 && a.is_floating_point(), "qr: expected matrices of floats, got {}{}",
                 to_string(a.dtype()), to_string(a.shape()));
  const auto mode = choose<QrMode>("mode", mode_name, {"reduced", "complete", "r"});
  const DeviceGuard placed(a.device());
  const std::int64_t steps = std::min(a.size(-2), a.size(-1));
  Tensor r = to(a, DType::Float64);
  std::vector<Reflection> reflections;
  for (std::int64_t k = 0; k < steps; ++k) r = reflections.emplace_back(householder(r, k))(r);

  const std::int64_t kept = mode == QrMode::Complete ? a.size(-2) : steps;
  const Tensor upper = column_major(to(triu(narrow(r, -2, 0, kept)), a.dtype()));
  if (mode == QrMode::OnlyR) return {empty({0}, a.dtype()), upper};
  Shape shape = a.shape();
  shape.back() = kept;
  Tensor q = expand(eye(a.size(-2), kept, DType::Float64), shape);
  for (std::size_t k = reflections.size(); k-- > 0;) q = reflections[k](q);
  return {column_major(to(q, a.dtype())), upper};
}

}  // namespace

void declare_decompositions(Table& ops) {
  ops.add(kLinalg, "qr(A, mode='reduced')", qr_factors)
      .doc("The factors Q and R, as a plain tuple. `mode` may also be `'complete'` or `'r'`.",
           "in float64, Householder's reflections one column at a time, with LAPACK's signs")
      .aten("linalg_qr", kArranged);
}

}  // namespace samebits::table
