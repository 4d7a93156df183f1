#include "samebits/ops/complex/fft_tables.h"

#include <algorithm>
#include <list>
#include <numbers>
#include <tuple>

#include "samebits/core/thread_state.h"
#include "samebits/graph/fft_factors.h"
#include "samebits/ops/complex/complex.h"
#include "samebits/ops/elementwise/arithmetic.h"
#include "samebits/ops/elementwise/functions.h"
#include "samebits/ops/elementwise/logic.h"
#include "samebits/ops/shape/arrange.h"
#include "samebits/ops/shape/creation.h"
#include "samebits/ops/shape/views.h"
#include "samebits/runtime/evaluate.h"
#include "samebits/runtime/shared_state.h"
#include "samebits/runtime/transfer.h"
#include "samebits/tensor/impl.h"
#include "samebits/tensor/tracing.h"

namespace samebits::internal {
namespace {

constexpr std::size_t kMostCachedTableBytes = std::size_t{128} << 20;
constexpr std::size_t kMostCachedTables = 64;

struct CachedTable {
  std::tuple<FftTable, std::int64_t, DType, Device> key;
  graph::NodePtr table;
};

// The most recently used comes first. The runtime's mutex guards it, because a fork waits for that one.
std::list<CachedTable>& cached_tables() {
  static auto* const tables = new std::list<CachedTable>;
  return *tables;
}

// The two parts of exp(-2 pi i k / n) in float64, for k from 0 on. Integers take the angle to within an eighth of a
// turn of an axis, and a first-order term makes up for its rounding.
std::vector<Tensor> roots_of_unity(const Tensor& k, std::int64_t n) {
  constexpr double kQuarterTurn = std::numbers::pi / 2;
  constexpr double kQuarterTurnRest = 0x1.1a62633145c07p-54;
  const Tensor quarters = div(8 * k + n, 2 * n, Rounding::Trunc);
  const Tensor rest = to(4 * k - quarters * n, DType::Float64);
  const Tensor share = rest / n;
  const Tensor angle = share * kQuarterTurn;
  const Tensor error =
      fma(share, kQuarterTurn, -angle) + (share * kQuarterTurnRest + fma(-share, n, rest) / n * kQuarterTurn);
  const Tensor plain_cosine = cos(angle);
  const Tensor plain_sine = sin(angle);
  const Tensor cosine = fma(-plain_sine, error, plain_cosine);
  const Tensor sine = fma(plain_cosine, error, plain_sine);
  const Tensor is_upright = ne(bitwise_and(quarters, 1), 0);
  const Tensor sign = to(1 - bitwise_and(quarters, 2), DType::Float64);
  return {sign * where(is_upright, -sine, cosine), -sign * where(is_upright, cosine, sine)};
}

}  // namespace

graph::NodePtr cached_fft_table(FftTable kind, std::int64_t n, DType dtype, FunctionRef<Tensor()> make) {
  const std::tuple key{kind, n, dtype, runtime::find_device("fft", get_default_device())};
  std::list<CachedTable>& tables = cached_tables();
  {
    const std::lock_guard lock(runtime::shared_state().mutex);
    const auto found = std::find_if(tables.begin(), tables.end(), [&](const auto& entry) { return entry.key == key; });
    if (found != tables.end()) {
      tables.splice(tables.begin(), tables, found);
      return found->table;
    }
  }
  const tracing::Pause own_work;
  graph::NodePtr table = node_of(to(make(), dtype));
  runtime::evaluate({&table, 1});
  table->buffer()->mark_constant();

  std::list<CachedTable> dropped;  // dies after the lock is let go
  const std::lock_guard lock(runtime::shared_state().mutex);
  tables.push_front({key, table});
  auto kept = tables.begin();
  for (std::size_t count = 0, bytes = 0; kept != tables.end() && count < kMostCachedTables; ++kept, ++count) {
    bytes += kept->table->bytes();
    if (bytes > kMostCachedTableBytes) break;
  }
  dropped.splice(dropped.end(), tables, kept, tables.end());
  return table;
}

void forget_fft_tables() {
  std::list<CachedTable> dropped;  // dies after the lock is let go
  const std::lock_guard lock(runtime::shared_state().mutex);
  dropped.swap(cached_tables());
}

graph::NodePtr roots_table(std::int64_t n, DType dtype) {
  return cached_fft_table(FftTable::Roots, n, dtype, [&] {
    const graph::FftMatrix matrix = graph::FftMatrix::of(n);
    const auto line = [](std::int64_t length) { return flatten(stack(roots_of_unity(arange(length), length), -1)); };
    std::vector<Tensor> parts{line(matrix.rows), line(matrix.columns)};
    if (matrix.columns > 1) {
      const Tensor columns = reshape(arange(matrix.blocks() * graph::kTwiddleBlock), {-1, 1, graph::kTwiddleBlock});
      parts.push_back(flatten(stack(roots_of_unity(columns * unsqueeze(arange(matrix.rows), 1), n), 2)));
    }
    return cat(parts);
  });
}

graph::NodePtr fold_table(std::int64_t n, bool is_inverse, DType dtype) {
  return cached_fft_table(is_inverse ? FftTable::InverseFold : FftTable::Fold, n, dtype, [&] {
    // -i exp(-2 pi i k / n), or its conjugate.
    const std::vector<Tensor> root = roots_of_unity(arange(n / 2 + 1), n);
    return stack({root[1], is_inverse ? root[0] : -root[0]}, -1);
  });
}

graph::NodePtr chirp_table(std::int64_t n) {
  return cached_fft_table(FftTable::Chirp, n, DType::Complex128, [&] {
    const std::vector<Tensor> root = roots_of_unity(fmod(square(arange(n)), 2 * n), 2 * n);
    return make_complex(root[0], root[1]);
  });
}

}  // namespace samebits::internal
