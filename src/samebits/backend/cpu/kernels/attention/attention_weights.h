// The elementwise part of attention, on a block of queries: from scores to weights, and on to the scores' gradients.
#pragma once

#include <algorithm>
#include <cstdint>

#include "samebits/backend/cpu/kernel.h"
#include "samebits/backend/cpu/kernels/matmul/matmul_pack.h"

SAMEBITS_BEGIN_KERNELS
namespace samebits::cpu::SAMEBITS_ISA {

// Consecutive queries of one head, and `keys` keys from `first_key` on: none of the queries sees another.
struct QueryBlock {
  std::int64_t head;
  std::int64_t first;
  std::int64_t rows;
  std::int64_t keys;
  std::int64_t first_key = 0;
};

// Matrices with a row for each query of a block and a column for each key. Rows are whole vectors, and every step
// leaves +0 wherever a key is hidden.
template <class T>
class AttentionWeights {
 public:
  // With room for blocks of that many rows and keys.
  AttentionWeights(WorkspaceCutter& cutter, const KernelCall& call, std::int64_t rows, std::int64_t keys);

  // Query times key before `exponentiate`; then the weights.
  Rows<T> weights() const { return {weights_, stride_}; }
  // The result's gradient times value before `differentiate`; then the scores' gradients.
  Rows<T> gradients() const { return {gradients_, stride_}; }
  Matrix<std::uint8_t> visible() const { return {visible_, stride_, 1}; }
  T total(std::int64_t row) const { return static_cast<T>(totals_[row]); }

  // Masks the scores, makes them exp(score - the row's maximum), and totals each row.
  void exponentiate(const QueryBlock& block) const;
  // Hides every key from the queries whose row of the result's gradient is all zeros. Its rows are whole vectors.
  void hide_queries_without_gradient(const QueryBlock& block, Rows<T> gradient, std::int64_t width) const;
  // Also divides the weights by their totals.
  void differentiate(const QueryBlock& block) const;
  // Applies dropout, if there is any, to weights() or gradients().
  void drop(const QueryBlock& block, Rows<T> values) const;

 private:
  enum class MaskKind : std::uint8_t { None, Bool, Additive };

  template <MaskKind kMask>
  T mask_row(const QueryBlock& block, std::int64_t row) const;
  void average_gradients(const QueryBlock& block) const;
  void copy_flags(std::size_t operand, const QueryBlock& block, std::int64_t row, std::uint8_t* to) const;

  const KernelCall& call_;
  graph::AttentionOptions options_;
  std::int64_t stride_;
  T* weights_;
  T* gradients_;
  std::uint8_t* visible_;
  // One for each row.
  T* maxima_;
  double* totals_;
  double* means_;  // of the weights' gradients
  T* mask_row_;
  std::uint8_t* kept_row_;
};

}  // namespace samebits::cpu::SAMEBITS_ISA
SAMEBITS_END_KERNELS
