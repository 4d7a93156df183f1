// A product of a few rows and a matrix. Its time goes into reading that matrix once, so each thread reads one piece of
// memory from end to end.
#pragma once

#include <cstdint>

#include "samebits/backend/cpu/kernels/matmul/matmul_grid.h"

SAMEBITS_BEGIN_KERNELS
namespace samebits::cpu::SAMEBITS_ISA {

template <class Stored>
class ThinProduct {
 public:
  using T = Computed<Stored>;

  // Only the strides of `b` count here.
  static bool suits(ProductSize size, Matrix<Stored> b);

  ThinProduct(ProductSize size, Matrix<Stored> a, Matrix<Stored> b, int threads);

  std::int64_t workspace_bytes() const;
  // Fills the contiguous `result`.
  void run(T* result, const Launch& launch, Reuse reuse) const;

 private:
  void run_by_columns(Rows<T> result, const Launch& launch, Reuse reuse) const;
  void widen_left(T* left) const;
  void compute_chunks(T* parts) const;
  void compute_pieces(std::int64_t begin, std::int64_t end, T* parts, T* scratch) const;
  void add_chunks(const T* parts, Rows<T> result, const Epilogue* epilogue) const;
  std::int64_t most_column_tasks() const { return 16 * std::int64_t{threads_}; }
  std::int64_t chunks() const { return ceil_div(size_.depth, graph::kMatmulChunk); }
  std::int64_t part_stride() const { return spread_stride<T>(size_.columns); }
  std::int64_t parts_size() const { return chunks() * size_.rows * part_stride(); }

  ProductSize size_;
  Matrix<Stored> a_;
  Matrix<Stored> b_;
  int threads_;
};

}  // namespace samebits::cpu::SAMEBITS_ISA
SAMEBITS_END_KERNELS
