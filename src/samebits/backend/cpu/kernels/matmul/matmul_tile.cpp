#include "samebits/backend/cpu/kernels/matmul/matmul_tile.h"

#include <algorithm>

#include "samebits/backend/cpu/kernels/matmul/matmul_tile_loop.h"

SAMEBITS_BEGIN_KERNELS
namespace samebits::cpu::SAMEBITS_ISA {

template <class T>
void multiply_stretches(Matrix<T> a, Panels<T> b, std::span<const Stretch> stretches, ProductSize size, Join join,
                        Rows<T> result, std::span<Lookahead> ahead) {
  run_tiles<FmaStep>(a, b, stretches, size, join, result, ahead);
}

template <class T>
void multiply_packing(Matrix<T> a, Panels<T> b, ProductSize size, Join join, Rows<T> result, T* packed) {
  for (std::int64_t c = 0; c < size.columns; c += kPanelWidth<T>, b.data += b.panel_stride) {
    Chains<T, kTileRows, kTileVectors> chains(join, result.from(0, c));
    const T* left = a.data;
    const T* right = b.data;
    for (std::int64_t k = 0; k < size.depth; ++k, left += a.column_stride, right += b.row_stride) {
      Vec<T> row[kTileVectors];
#pragma GCC unroll 4
      for (int v = 0; v < kTileVectors; ++v, packed += kVectorWidth<T>) {
        row[v] = load(right + v * kVectorWidth<T>);
        store(row[v], packed);
      }
      chains.step(left, a.row_stride, row);
    }
    chains.finish(join, result.from(0, c));
  }
}

template <class T>
void multiply_kept(Matrix<T> a, Matrix<std::uint8_t> keep, Panels<T> b, ProductSize size, Join join, Rows<T> result) {
  for (std::int64_t c = 0; c < size.columns; c += kVectorWidth<T>) {
    const T* column = b.data + c / kPanelWidth<T> * b.panel_stride + c % kPanelWidth<T>;
    for (std::int64_t r = 0; r < size.rows; ++r) {
      in_whole_vectors(1, std::min(kVectorWidth<T>, size.columns - c), join, result.from(r, c), [&](Rows<T> target) {
        Chains<T, 1, 1> chain(join, target);
        for (std::int64_t k = 0; k < size.depth; ++k) {
          const Vec<T> row = load(column + k * b.row_stride);
          if (*keep.at(r, k) != 0) chain.step(a.at(r, k), 0, &row);
        }
        chain.finish(join, target);
      });
    }
  }
}

#define SAMEBITS_INSTANTIATE(T)                                                                                \
  template void multiply_stretches(Matrix<T>, Panels<T>, std::span<const Stretch>, ProductSize, Join, Rows<T>, \
                                   std::span<Lookahead>);                                                      \
  template void multiply_packing(Matrix<T>, Panels<T>, ProductSize, Join, Rows<T>, T*);                        \
  template void multiply_kept(Matrix<T>, Matrix<std::uint8_t>, Panels<T>, ProductSize, Join, Rows<T>);
SAMEBITS_INSTANTIATE(float)
SAMEBITS_INSTANTIATE(double)
#undef SAMEBITS_INSTANTIATE

}  // namespace samebits::cpu::SAMEBITS_ISA
SAMEBITS_END_KERNELS
