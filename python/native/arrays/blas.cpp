// The real BLAS routines that NumPy's products call, and Fortran's `gemm`, with one result on every machine.
#include <algorithm>
#include <cstdint>
#include <string_view>
#include <utility>

#include "arrays/kernels.h"
#include "arrays/workers.h"
#include "instruction_set.h"

namespace samebits::arrays {
namespace {

// CBLAS's enumerations.
constexpr int kRowMajor = 101;
constexpr int kNoTranspose = 111;
constexpr int kUpper = 121;

constexpr Index kGrain = 64;
constexpr Index kShort = 128;       // it chooses an order of summing, so changing it moves bits
constexpr double kWorkOfALoad = 8;  // a product with a vector waits for memory

template <class T>
const Products<T>& kernels() {
  static const Products<T>& chosen = SAMEBITS_FOR_THIS_PROCESSOR(template products<T>());
  return chosen;
}

template <class Task>
void share_if_large(Index count, Index grain, double work, const Task& task) {
  if (work < 2 * kWorkForOneThread) return task(0, count);
  share(count, grain, work, task);
}

template <class T>
Matrix<T> matrix(int order, int transpose, T* data, Index leading) {
  return (order == kRowMajor) == (transpose == kNoTranspose) ? Matrix<T>{data, leading, 1}
                                                             : Matrix<T>{data, 1, leading};
}

// BLAS gives a vector with a negative step by its lowest address.
template <class T>
T* first_of(T* data, Index count, Index step) {
  return step < 0 ? data - (count - 1) * step : data;
}

// With a factor of zero the elements are not read, so they may be NaN.
template <class T>
void scale(Index count, T factor, T* x, Index step) {
  if (factor == 0 && step == 1) {
    std::fill_n(x, std::max<Index>(count, 0), T{0});
  } else if (factor != 1) {
    for (Index i = 0; i < count; ++i) x[i * step] = factor == 0 ? 0 : factor * x[i * step];
  }
}

template <class T>
void multiply_on_one_thread(const Product<T>& p, T beta) {
  for (Index i = 0; i < p.rows; ++i) {
    const Index first = p.part == Part::Upper ? std::max<Index>(p.diagonal + i, 0) : 0;
    const Index end = p.part == Part::Lower ? std::min(p.diagonal + i + 1, p.columns) : p.columns;
    scale(end - first, beta, &p.c.at(i, first), 1);
  }
  if (p.alpha != 0) kernels<T>().multiply(p);
}

// c = alpha a b + beta c
template <class T>
void multiply(Product<T> p, T beta) {
  if (p.c.column_step != 1) {
    const Part part = p.part == Part::Whole ? Part::Whole : p.part == Part::Upper ? Part::Lower : Part::Upper;
    p = {p.columns, p.rows, p.depth, p.alpha, p.b.transposed(), p.a.transposed(), p.c.transposed(), part};
  }
  const bool by_rows = p.rows > p.columns;
  const double work = static_cast<double>(p.rows * p.columns) * static_cast<double>(p.depth);
  share_if_large(by_rows ? p.rows : p.columns, by_rows ? kGrain * 3 / 4 : kGrain, work, [&](Index first, Index end) {
    const Index row = by_rows ? first : 0;
    const Index column = by_rows ? 0 : first;
    multiply_on_one_thread<T>({by_rows ? end - first : p.rows, by_rows ? p.columns : end - first, p.depth, p.alpha,
                               p.a.from(row, 0), p.b.from(0, column), p.c.from(row, column), p.part, row - column},
                              beta);
  });
}

template <class T, class Int>
void gemm(int order, int transpose_a, int transpose_b, Int m, Int n, Int k, T alpha, const T* a, Int lda, const T* b,
          Int ldb, T beta, T* c, Int ldc) {
  multiply<T>({m, n, k, alpha, matrix(order, transpose_a, a, lda), matrix(order, transpose_b, b, ldb),
               matrix(order, kNoTranspose, c, ldc)},
              beta);
}

template <class T, class Int>
void fortran_gemm(const char* transpose_a, const char* transpose_b, const Int* m, const Int* n, const Int* k,
                  const T* alpha, const T* a, const Int* lda, const T* b, const Int* ldb, const T* beta, T* c,
                  const Int* ldc) {
  const auto code = [](char letter) { return kNoTranspose + (letter != 'N' && letter != 'n'); };
  gemm(kRowMajor + 1, code(*transpose_a), code(*transpose_b), *m, *n, *k, *alpha, a, *lda, b, *ldb, *beta, c, *ldc);
}

template <class T, class Int>
void syrk(int order, int triangle, int transpose, Int n, Int k, T alpha, const T* a, Int lda, T beta, T* c, Int ldc) {
  const Matrix<const T> left = matrix(order, transpose, a, lda);
  const Part part = triangle == kUpper ? Part::Upper : Part::Lower;
  multiply<T>({n, n, k, alpha, left, left.transposed(), matrix(order, kNoTranspose, c, ldc), part}, beta);
}

// Long rows whose elements are adjacent are dot products, and long columns join the result in order.
template <class T, class Int>
void gemv(int order, int transpose, Int m, Int n, T alpha, const T* data, Int lda, const T* x, Int x_step, T beta, T* y,
          Int y_step) {
  const Matrix<const T> a = matrix(order, transpose, data, lda);
  const Index rows = transpose == kNoTranspose ? m : n;
  const Index depth = transpose == kNoTranspose ? n : m;
  if (rows <= 0 || depth <= 0) return;
  x = first_of(x, depth, x_step);
  y = first_of(y, rows, y_step);
  const Products<T>& products = kernels<T>();
  share_if_large(rows, kGrain, kWorkOfALoad * static_cast<double>(rows * depth), [&](Index first, Index end) {
    scale(end - first, beta, y + first * y_step, y_step);
    if (alpha == 0) return;
    if (a.column_step == 1 ? depth < kShort : rows < kShort) {
      const auto kernel = a.column_step == 1 ? products.short_rows : products.short_columns;
      kernel(end - first, depth, alpha, a.from(first, 0), x, x_step, y + first * y_step, y_step);
      return;
    }
    if (a.column_step == 1) {
      for (Index i = first; i < end; ++i) y[i * y_step] += alpha * products.dot(depth, &a.at(i, 0), 1, x, x_step);
      return;
    }
    for (Index k = 0; k < depth; ++k) {
      products.add_multiple(end - first, alpha * x[k * x_step], &a.at(first, k), 1, y + first * y_step, y_step);
    }
  });
}

template <class T, class Int>
T dot(Int n, const T* x, Int x_step, const T* y, Int y_step) {
  return n > 0 ? kernels<T>().dot(n, first_of(x, n, x_step), x_step, first_of(y, n, y_step), y_step) : 0;
}

template <class T, class Int>
void axpy(Int n, T alpha, const T* x, Int x_step, T* y, Int y_step) {
  if (alpha != 0) kernels<T>().add_multiple(n, alpha, first_of(x, n, x_step), x_step, first_of(y, n, y_step), y_step);
}

template <class T, class Int>
void* routine(std::string_view name, bool is_fortran) {
  if (is_fortran) return name == "gemm" ? reinterpret_cast<void*>(fortran_gemm<T, Int>) : nullptr;
  if (name == "gemm") return reinterpret_cast<void*>(gemm<T, Int>);
  if (name == "syrk") return reinterpret_cast<void*>(syrk<T, Int>);
  if (name == "gemv") return reinterpret_cast<void*>(gemv<T, Int>);
  if (name == "dot") return reinterpret_cast<void*>(dot<T, Int>);
  return name == "axpy" ? reinterpret_cast<void*>(axpy<T, Int>) : nullptr;
}

template <class Int>
void* routine(std::string_view name, bool is_fortran) {
  if (name.starts_with('s')) return routine<float, Int>(name.substr(1), is_fortran);
  return name.starts_with('d') ? routine<double, Int>(name.substr(1), is_fortran) : nullptr;
}

}  // namespace

// Our routine for a name such as "dgemm", or null if there is none.
SAMEBITS_PUBLIC void* samebits_blas_routine(const char* name, int is_fortran, int has_64_bit_integers) {
  return has_64_bit_integers != 0 ? routine<std::int64_t>(name, is_fortran != 0)
                                  : routine<std::int32_t>(name, is_fortran != 0);
}

SAMEBITS_PUBLIC const Ufunc* samebits_ufuncs() { return SAMEBITS_FOR_THIS_PROCESSOR(ufuncs()); }

// Stands in for `omp_get_max_threads`.
SAMEBITS_PUBLIC int samebits_one_thread() { return 1; }

}  // namespace samebits::arrays
