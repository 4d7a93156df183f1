// Products and triangular solves, which do most of the arithmetic of every factorisation.

#include <algorithm>
#include <array>

#include "samebits/backend/cpu/linalg/steps.h"

namespace samebits::cpu::linalg {
namespace {

// Calls `finished(place in c, elements of the product, count)` for runs that cover `c`.
template <class T, class Finished>
void with_product(Context& context, const View<T>& a, const View<T>& b, const View<T>& c, const Finished& finished) {
  // The kernel writes rows. Transposing a product changes none of its bits.
  if (c.column_stride != 1) return with_product(context, b.transposed(), a.transposed(), c.transposed(), finished);
  using Pair = std::array<std::int64_t, 2>;
  const Scratch<T> product(context, c.rows * c.columns);
  const std::array<Pair, 3> shapes{{{a.rows, a.columns}, {b.rows, b.columns}, {c.rows, c.columns}}};
  const std::array<Pair, 3> strides{{{a.row_stride, a.column_stride}, {b.row_stride, b.column_stride}, {c.columns, 1}}};
  const auto array = [&](T* data, std::size_t i) {
    return ArrayRef{reinterpret_cast<std::byte*>(data), dtype_of<T>(), shapes[i], strides[i]};
  };
  const std::array inputs{array(a.data, 0), array(b.data, 1)};
  const KernelCall call{graph::Op::Matmul, {}, {}, inputs, array(product.data, 2)};

  const auto report = [&](const Region& region, int /*worker*/) {
    for (std::int64_t run = 0; run < region.rows; ++run) {
      const std::int64_t begin = region.begin + run * region.stride;
      std::int64_t row = begin / c.columns;
      for (std::int64_t done = 0, column = begin % c.columns; done < region.length; ++row, column = 0) {
        const std::int64_t count = std::min(region.length - done, c.columns - column);
        finished(c.at(row, column), product.data + begin + done, count);
        done += count;
      }
    }
  };
  const Epilogue epilogue{report};
  const Kernel& kernel = context.loops<T>().matmul;
  const Scratch<std::byte> workspace(context,
                                     static_cast<std::int64_t>(kernel.workspace_bytes(call, context.threads())));
  kernel.run(call, {context.threads(), workspace.data, &epilogue});
}

// a Re(b) + i a Im(b), where `a` counts as a real matrix of twice as many rows.
template <class Real, class Finished>
void with_product(Context& context, const View<Complex<Real>>& a, const View<Complex<Real>>& b,
                  const View<Complex<Real>>& c, const Finished& finished) {
  if (c.row_stride != 1) return with_product(context, b.transposed(), a.transposed(), c.transposed(), finished);
  const Scratch<Complex<Real>> left(context, a.rows, a.columns);
  const Scratch<Real> parts(context, b.rows, 2 * b.columns);
  const Scratch<Complex<Real>> products(context, c.rows, 2 * c.columns);
  copy(context, a, left);
  for (std::int64_t j = 0; j < b.columns; ++j) {
    for (std::int64_t k = 0; k < b.rows; ++k) {
      parts(k, 2 * j) = b(k, j).real;
      parts(k, 2 * j + 1) = b(k, j).imaginary;
    }
  }
  multiply(context, as_real(left), parts, as_real(products));
  for (std::int64_t j = 0; j < c.columns; ++j) {
    Complex<Real>* column = products.at(0, 2 * j);
    for (std::int64_t i = 0; i < c.rows; ++i)
      column[i] += {-products(i, 2 * j + 1).imaginary, products(i, 2 * j + 1).real};
    finished(c.at(0, j), column, c.rows);
  }
}

// Substitution, on a copy of some columns of `b` in which each row is a run.
template <class T>
void substitute(Context& context, const View<T>& a, Triangle triangle, Diagonal diagonal, const View<T>& b) {
  constexpr std::int64_t kTileColumns = 128;
  const Loops<T>& loops = context.loops<T>();
  const std::int64_t n = a.rows;
  const Scratch<T> tile(context, std::min(kTileColumns, b.columns), n);
  for (std::int64_t column = 0; column < b.columns; column += kTileColumns) {
    const View<T> part = b.column_range(column, std::min(kTileColumns, b.columns - column));
    const View<T> x = tile.row_range(0, part.columns);
    loops.copy(part.transposed(), x);
    for (std::int64_t step = 0; step < n; ++step) {
      const std::int64_t i = triangle == Triangle::Lower ? step : n - 1 - step;
      const std::int64_t first = triangle == Triangle::Lower ? 0 : i + 1;
      if (step > 0) loops.subtract_columns(x.at(0, i), x.column_range(first, step), a.at(i, first), a.column_stride);
      if (diagonal == Diagonal::Stored) loops.divide(x.at(0, i), a(i, i), x.rows);
    }
    loops.copy(x.transposed(), part);
  }
}

template <class T>
void solve_by_halves(Context& context, const View<T>& a, Triangle triangle, Diagonal diagonal, const View<T>& b) {
  const std::int64_t n = a.rows;
  if (n <= kLeafColumns) return substitute(context, a, triangle, diagonal, b);
  const std::int64_t top = first_part(n);
  const bool is_lower = triangle == Triangle::Lower;
  const std::int64_t first = is_lower ? 0 : top;
  const std::int64_t second = is_lower ? top : 0;
  const View<T> solved = b.row_range(first, is_lower ? top : n - top);
  const View<T> rest = b.row_range(second, n - solved.rows);
  solve_by_halves(context, a.block(first, first, solved.rows, solved.rows), triangle, diagonal, solved);
  subtract_product(context, a.block(second, first, rest.rows, solved.rows), solved, rest);
  solve_by_halves(context, a.block(second, second, rest.rows, rest.rows), triangle, diagonal, rest);
}

}  // namespace

template <class T>
void multiply(Context& context, const View<T>& a, const View<T>& b, const View<T>& c) {
  if (c.is_empty()) return;
  with_product(context, a, b, c,
               [](T* place, const T* product, std::int64_t count) { std::copy_n(product, count, place); });
}

template <class T>
void subtract_product(Context& context, const View<T>& a, const View<T>& b, const View<T>& c) {
  if (c.is_empty() || a.columns == 0) return;
  const auto subtract = context.loops<T>().subtract_multiple;
  with_product(context, a, b, c,
               [&](T* place, const T* product, std::int64_t count) { subtract(place, product, 1, count); });
}

// No column of the solution depends on another, so the threads may share them in any way.
template <class T>
void solve_triangular(Context& context, const View<T>& a, Triangle triangle, Diagonal diagonal, const View<T>& b) {
  if (b.is_empty()) return;
  constexpr std::int64_t kLeastColumns = 64;
  const std::int64_t width = round_up(ceil_div(b.columns, context.threads()), kLeastColumns);
  const double cost = static_cast<double>(a.rows * a.rows) * static_cast<double>(width) / 8;
  context.for_each(ceil_div(b.columns, width), cost, [&](std::int64_t part, Context& own) {
    const std::int64_t first = part * width;
    solve_by_halves(own, a, triangle, diagonal, b.column_range(first, std::min(width, b.columns - first)));
  });
}

template <class T>
void negated_product(Context& context, const View<T>& a, const T* x, T* y) {
  const Loops<T>& loops = context.loops<T>();
  const Scratch<T> chains(context, a.rows, ceil_div(a.columns, kGroupColumns));
  context.for_each(chains.columns, static_cast<double>(a.rows * kGroupColumns), [&](std::int64_t group, Context&) {
    // A few columns at a time are few enough streams for the prefetcher. The chain goes on through all of them.
    constexpr std::int64_t kStreams = 8;
    const std::int64_t end = std::min(a.columns, (group + 1) * kGroupColumns);
    std::fill_n(chains.at(0, group), a.rows, T{0});
    for (std::int64_t j = group * kGroupColumns; j < end; j += kStreams) {
      loops.subtract_columns(chains.at(0, group), a.column_range(j, std::min(kStreams, end - j)), x + j, 1);
    }
  });
  std::fill_n(y, a.rows, T{0});
  for (std::int64_t group = 0; group < chains.columns; ++group)
    loops.subtract_multiple(y, chains.at(0, group), -1, a.rows);
}

#define SAMEBITS_INSTANTIATE(T)                                                             \
  template void multiply(Context&, const View<T>&, const View<T>&, const View<T>&);         \
  template void subtract_product(Context&, const View<T>&, const View<T>&, const View<T>&); \
  template void solve_triangular(Context&, const View<T>&, Triangle, Diagonal, const View<T>&);
SAMEBITS_FOR_ELEMENTS(SAMEBITS_INSTANTIATE)
#undef SAMEBITS_INSTANTIATE
template void negated_product(Context&, const View<double>&, const double*, double*);
template void negated_product(Context&, const ComplexView&, const Complex<double>*, Complex<double>*);

}  // namespace samebits::cpu::linalg
