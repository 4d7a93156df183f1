// Householder's reflectors, and QR.

#include <algorithm>
#include <cmath>

#include "samebits/backend/cpu/linalg/steps.h"

namespace samebits::cpu::linalg {
namespace {

// Reflectors are applied in blocks of this many. Up to kFewReflectors are applied one at a time.
constexpr std::int64_t kBlockReflectors = 64;
constexpr std::int64_t kFewReflectors = 8;

// The product of the reflectors is I - V F V^H, where F is upper triangular.
template <class T>
void apply_block(Context& context, const View<T>& reflectors, const View<T>& tau, bool adjoint, const View<T>& c) {
  if (c.is_empty()) return;
  const Loops<T>& loops = context.loops<T>();
  const std::int64_t count = tau.rows;
  const Scratch<T> v(context, c.rows, count);
  loops.copy(reflectors.column_range(0, count), v);
  if (count <= kFewReflectors) {
    context.for_each(c.columns, static_cast<double>(2 * c.rows * count), [&](std::int64_t j, Context&) {
      for (std::int64_t step = 0; step < count; ++step) {
        const std::int64_t k = adjoint ? step : count - 1 - step;
        reflect(loops, v.at(k, k), adjoint ? conjugated(tau[k]) : tau[k], c.at(k, j), c.rows - k);
      }
    });
    return;
  }
  for (std::int64_t k = 0; k < count; ++k) {
    std::fill_n(v.at(0, k), k, T{0});
    v(k, k) = 1;
  }
  const Scratch<T> gram(context, count, count);
  const Scratch<T> factor(context, count, count);
  const Adjoint<T> v_adjoint(context, v);
  multiply(context, v_adjoint, v, gram);
  for (std::int64_t k = 0; k < count; ++k) {
    std::fill_n(factor.at(0, k), count, T{0});
    loops.subtract_columns(factor.at(0, k), factor.block(0, 0, k, k), gram.at(0, k), 1);
    for (std::int64_t i = 0; i < k; ++i) factor(i, k) *= tau[k];
    factor(k, k) = tau[k];
  }
  if (adjoint) conjugate_all(factor);
  // No column of c depends on another, so the threads may share them in any way.
  const std::int64_t width = round_up(ceil_div(c.columns, context.threads()), kBlockReflectors);
  const double cost = static_cast<double>(c.rows * count) * static_cast<double>(width) / 4;
  context.for_each(ceil_div(c.columns, width), cost, [&](std::int64_t part, Context& own) {
    const View<T> columns = c.column_range(part * width, std::min(width, c.columns - part * width));
    const Scratch<T> projections(own, count, columns.columns);
    const Scratch<T> weights(own, count, columns.columns);
    multiply(own, v_adjoint, columns, projections);
    multiply<T>(own, adjoint ? factor.transposed() : factor.from(0, 0), projections, weights);
    subtract_product<T>(own, v, weights, columns);
  });
}

template <class T>
void factor_in_blocks(Context& context, const View<T>& a, const View<T>& tau, std::int64_t block) {
  const Loops<T>& loops = context.loops<T>();
  for (std::int64_t k = 0; k < tau.rows; k += block) {
    const std::int64_t count = std::min(block, tau.rows - k);
    const View<T> panel = a.block(k, k, a.rows - k, count);
    if (count > kLeafColumns / 2) {
      factor_in_blocks(context, panel, tau.row_range(k, count), kLeafColumns / 2);
    } else {
      for (std::int64_t j = 0; j < count; ++j) {
        tau[k + j] = make_reflector(loops, panel.at(j, j), panel.rows - j);
        for (std::int64_t later = j + 1; later < count; ++later) {
          reflect(loops, panel.at(j, j), conjugated(tau[k + j]), panel.at(j, later), panel.rows - j);
        }
      }
    }
    apply_block(context, panel, tau.row_range(k, count), true, a.from(k, k + count));
  }
}

}  // namespace

template <class T>
T make_reflector(const Loops<T>& loops, T* x, std::int64_t count) {
  // Between these bounds no square overflows, and those that underflow do not count.
  using Real = RealOf<T>;
  constexpr Real kLeast = std::numeric_limits<Real>::min() / std::numeric_limits<Real>::epsilon();
  constexpr Real kMost = 1 / kLeast;
  Real squares = real_of(loops.dot(x + 1, x + 1, count - 1));
  int exponent = 0;
  if (!(squares >= kLeast && squares <= kMost && rough_size(x[0]) * rough_size(x[0]) <= kMost)) {
    if (imaginary_of(x[0]) == 0 && std::all_of(x + 1, x + count, [](T element) { return element == T{0}; })) return 0;
    const View<Real> parts = as_real(View<T>{x, count, 1});
    if (const Real largest = parts[position_of_largest(parts.data, parts.rows)];
        std::isfinite(largest) && largest != 0) {
      exponent = std::ilogb(largest);
      for (std::int64_t i = 0; i < count; ++i) x[i] = scaled(x[i], -exponent);
      squares = real_of(loops.dot(x + 1, x + 1, count - 1));
    }
  }
  const auto head = static_cast<Wide<T>>(x[0]);
  const double image = -std::copysign(std::sqrt(real_of(head * conjugated(head)) + squares), real_of(head));
  loops.divide(x + 1, static_cast<T>(head - image), count - 1);
  x[0] = static_cast<Real>(exponent == 0 ? image : scaled(image, exponent));
  return static_cast<T>((image - head) / image);
}

template <class T>
void factor_qr(Context& context, const View<T>& a, const View<T>& tau) {
  factor_in_blocks(context, a, tau, kBlockReflectors);
}

template <class T>
void apply_q(Context& context, const View<T>& reflectors, const View<T>& tau, bool adjoint, const View<T>& c) {
  const std::int64_t blocks = ceil_div(tau.rows, kBlockReflectors);
  for (std::int64_t step = 0; step < blocks; ++step) {
    const std::int64_t k = (adjoint ? step : blocks - 1 - step) * kBlockReflectors;
    apply_block(context, reflectors.from(k, k), tau.row_range(k, std::min(kBlockReflectors, tau.rows - k)), adjoint,
                c.from(k, 0));
  }
}

// Applied to the identity from the last block on, a block changes no earlier column.
template <class T>
void form_q(Context& context, const View<T>& reflectors, const View<T>& tau, const View<T>& q) {
  if (q.is_empty()) return;
  set_identity(q);
  for (std::int64_t block = ceil_div(tau.rows, kBlockReflectors); block-- > 0;) {
    const std::int64_t k = block * kBlockReflectors;
    apply_block(context, reflectors.from(k, k), tau.row_range(k, std::min(kBlockReflectors, tau.rows - k)), false,
                q.from(k, k));
  }
}

template <class T>
void form_q_below_diagonal(Context& context, const View<T>& reflectors, const View<T>& tau, const View<T>& q) {
  if (q.is_empty()) return;
  for (std::int64_t i = 0; i < q.rows; ++i) q(i, 0) = q(0, i) = i == 0 ? 1 : 0;
  form_q(context, reflectors.from(1, 0), tau.row_range(0, q.rows - 1), q.from(1, 1));
}

#define SAMEBITS_INSTANTIATE(T)                                                          \
  template T make_reflector(const Loops<T>&, T*, std::int64_t);                          \
  template void factor_qr(Context&, const View<T>&, const View<T>&);                     \
  template void apply_q(Context&, const View<T>&, const View<T>&, bool, const View<T>&); \
  template void form_q(Context&, const View<T>&, const View<T>&, const View<T>&);
SAMEBITS_FOR_ELEMENTS(SAMEBITS_INSTANTIATE)
#undef SAMEBITS_INSTANTIATE
template void form_q_below_diagonal(Context&, const View<double>&, const View<double>&, const View<double>&);
template void form_q_below_diagonal(Context&, const ComplexView&, const ComplexView&, const ComplexView&);

}  // namespace samebits::cpu::linalg
