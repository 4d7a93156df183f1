// The kernels behind NumPy's elementary functions and products. Each instruction set has a build with the same bits.
#pragma once

#include <cstddef>

namespace samebits::arrays {

using Index = std::ptrdiff_t;

// The inner loop of a ufunc, as NumPy calls it. Steps are in bytes.
using Loop = void (*)(char** operands, const Index* count, const Index* steps, void* data);

struct Ufunc {
  const char* name;  // NumPy's; null ends a list
  Loop for_float;    // null if NumPy has none
  Loop for_double;
};

// Steps are in elements, and may be negative.
template <class T>
struct Matrix {
  T* data;
  Index row_step;
  Index column_step;

  T& at(Index row, Index column) const { return data[row * row_step + column * column_step]; }
  Matrix from(Index row, Index column) const { return {&at(row, column), row_step, column_step}; }
  Matrix transposed() const { return {data, column_step, row_step}; }
};

enum class Part { Whole, Upper, Lower };

// c += alpha a b, where a has `depth` columns. c's columns are adjacent.
//
// The depth is cut into chunks of kChunk. Each is a chain of fused multiply-adds from zero, and they join c in order,
// as fma(alpha, chain, c). So an element does not depend on the shape, on the layout or on which thread computes it.
template <class T>
struct Product {
  static constexpr Index kChunk = 256;

  Index rows;
  Index columns;
  Index depth;
  T alpha;
  Matrix<const T> a;
  Matrix<const T> b;
  Matrix<T> c;
  Part part = Part::Whole;  // the elements of c that are computed
  Index diagonal = 0;       // the column at which row 0 meets the diagonal
};

template <class T>
struct Products {
  void (*multiply)(const Product<T>& product);
  // Term i joins chain i modulo the number of elements in 256 bytes. The chains are then added pairwise.
  T (*dot)(Index count, const T* x, Index x_step, const T* y, Index y_step);
  // y += alpha a x, where a's rows are short and adjacent in their elements. Each row is one chain.
  void (*short_rows)(Index rows, Index depth, T alpha, Matrix<const T> a, const T* x, Index x_step, T* y, Index y_step);
  // Likewise where a's columns are. Each chunk of the depth is four chains, which take its terms in turn.
  void (*short_columns)(Index rows, Index depth, T alpha, Matrix<const T> a, const T* x, Index x_step, T* y,
                        Index y_step);
  // y = fma(alpha, x, y)
  void (*add_multiple)(Index count, T alpha, const T* x, Index x_step, T* y, Index y_step);
};

#define SAMEBITS_DECLARE_KERNELS(isa) \
  namespace isa {                     \
  const Ufunc* ufuncs();              \
  template <class T>                  \
  const Products<T>& products();      \
  }
SAMEBITS_DECLARE_KERNELS(portable)
SAMEBITS_DECLARE_KERNELS(avx2)
SAMEBITS_DECLARE_KERNELS(avx512)
SAMEBITS_DECLARE_KERNELS(neon)
#undef SAMEBITS_DECLARE_KERNELS

}  // namespace samebits::arrays

// The result of `call` in the namespace of the widest instruction set.
#if defined(__x86_64__)
#define SAMEBITS_FOR_THIS_PROCESSOR(call)                     \
  (native::widest() == native::Width::Avx512   ? avx512::call \
   : native::widest() == native::Width::Vector ? avx2::call   \
                                               : portable::call)
#else
#define SAMEBITS_FOR_THIS_PROCESSOR(call) (native::widest() == native::Width::Vector ? neon::call : portable::call)
#endif

// What Python calls, through ctypes.
#define SAMEBITS_PUBLIC extern "C" __attribute__((visibility("default")))
