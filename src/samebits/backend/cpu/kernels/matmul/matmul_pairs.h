// Products of bfloat16 that take two steps of a chain at once, with simd/pair_step.h. Packing checks the operands'
// exponents for that, and a band that fails is left to the float32 tiles.
#pragma once

#include <cstdint>
#include <span>

#include "samebits/backend/cpu/kernels/matmul/matmul_tile.h"

SAMEBITS_BEGIN_KERNELS
namespace samebits::cpu::SAMEBITS_ISA {

// One chunk of a right operand, packed for the bands of a left one. Each packed lane holds two steps, and is typed as
// float only because it moves like one.
class PairProduct {
 public:
  // Whether this processor gains from the instruction, and the rows or the columns of each operand are runs.
  static bool suits(Matrix<BFloat16> a, Matrix<BFloat16> b);

  // `memory` has room for panels of half the depth.
  PairProduct(Matrix<BFloat16> b, std::int64_t depth, std::int64_t columns, float* memory);

  // Multiplies at most kBandRows rows, packing them in `band`. False, with the result untouched, if the bits could
  // differ from the contract's. The join is Fresh or Add.
  bool try_band(Matrix<BFloat16> a, std::int64_t rows, float* band, Join join, Rows<float> result,
                std::span<Lookahead> ahead) const;

 private:
  std::int64_t depth_;
  std::int64_t columns_;
  Panels<float> panels_;
  int least_exponent_ = 0;  // biased
};

// The few rows of a left operand, packed for a right one that is read once, and transposed in registers.
class PairRows {
 public:
  // Whether this processor gains from the instruction, the rows of `a` are runs, and b's columns lie end to end.
  static bool suits(Matrix<BFloat16> a, Matrix<BFloat16> b, ProductSize size);

  // `memory` has room for rows of half the depth.
  PairRows(Matrix<BFloat16> a, std::int64_t rows, std::int64_t depth, float* memory);

  // False, with nothing of use in the result, if the bits could differ from the contract's or the columns end within a
  // vector.
  bool try_columns(const BFloat16* b, std::int64_t columns, Rows<float> result, Reuse reuse) const;

 private:
  std::int64_t rows_;
  std::int64_t depth_;
  const float* pairs_;      // a vector of each row, and then the next
  int least_exponent_ = 0;  // biased
};

}  // namespace samebits::cpu::SAMEBITS_ISA
SAMEBITS_END_KERNELS
