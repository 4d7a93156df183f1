#include "samebits/backend/cpu/kernels/attention/attention_weights.h"

#include <cstring>
#include <limits>
#include <type_traits>

#include "samebits/backend/cpu/kernels/reduce/fold.h"
#include "samebits/backend/cpu/simd/widening.h"
#include "samebits/math/exponential.h"

SAMEBITS_BEGIN_KERNELS
namespace samebits::cpu::SAMEBITS_ISA {
namespace {

using graph::AttentionOptions;

template <class T>
constexpr T kMinusInfinity = -std::numeric_limits<T>::infinity();

// For each row, the sum of `terms(row, j)`, a vector of float64 for the keys from j on, in the keys' order. After the
// transposition each lane takes one row.
template <class Terms>
SAMEBITS_INLINE void sum_rows(const QueryBlock& block, const Terms& terms, double* sums) {
  constexpr std::int64_t kWidth = kVectorWidth<double>;
  for (std::int64_t row = 0; row < block.rows; row += kWidth) {
    const std::int64_t last = block.rows - 1;
    Vec<double> sum = zero<double>();
    for (std::int64_t j = 0; j < block.keys; j += kWidth) {
      Vec<double> square[kWidth];
#pragma GCC unroll 8
      for (std::int64_t i = 0; i < kWidth; ++i) square[i] = terms(std::min(row + i, last), j);
      transpose(square);
#pragma GCC unroll 8
      for (const Vec<double>& column : square) sum += column;
    }
    store(sum, sums + row);
  }
}

// Replaces each vector of a row by `value(j)` where its keys are visible and +0 elsewhere.
template <class T, class Value>
SAMEBITS_INLINE void rewrite_visible(const std::uint8_t* visible, std::int64_t keys, T* row, const Value& value) {
  for (std::int64_t j = 0; j < keys; j += kVectorWidth<T>) {
    const Mask<T> seen = load_mask<T>(visible + j);
    store(any(seen) ? select(seen, value(j), zero<T>()) : zero<T>(), row + j);
  }
}

}  // namespace

template <class T>
AttentionWeights<T>::AttentionWeights(WorkspaceCutter& cutter, const KernelCall& call, std::int64_t rows,
                                      std::int64_t keys)
    : call_(call),
      options_(AttentionOptions::from(call.attrs)),
      stride_(spread_stride<T>(keys)),
      weights_(cutter.take<T>(rows * stride_)),
      gradients_(cutter.take<T>(call.op == graph::Op::AttentionGrad ? rows * stride_ : 0)),
      visible_(cutter.take<std::uint8_t>(rows * stride_)),
      maxima_(cutter.take<T>(rows)),
      totals_(cutter.take<double>(rows)),
      means_(cutter.take<double>(rows)),
      mask_row_(cutter.take<T>(stride_)),
      kept_row_(cutter.take<std::uint8_t>(stride_)) {}

template <class T>
void AttentionWeights<T>::copy_flags(std::size_t operand, const QueryBlock& block, std::int64_t row,
                                     std::uint8_t* to) const {
  if (block.keys == 0) return;
  const auto flags =
      matrix_of<std::uint8_t>(call_.inputs[operand], block.head).from(block.first + row, block.first_key);
  std::memset(to + round_up(block.keys, kVectorWidth<T>) - kVectorWidth<T>, 0, kVectorWidth<T>);
  if (flags.column_stride == 1) {
    std::memcpy(to, flags.data, block.keys);
  } else {
    for (std::int64_t j = 0; j < block.keys; ++j) to[j] = *flags.at(0, j);
  }
}

// Scales and masks a row of scores, and returns their maximum. That may pass over a NaN, which makes the row's total,
// and so all that is computed from the row, NaN just the same.
template <class T>
template <typename AttentionWeights<T>::MaskKind kMask>
T AttentionWeights<T>::mask_row(const QueryBlock& block, std::int64_t row) const {
  T* const scores = weights().at(row);
  std::uint8_t* const visible = visible_ + row * stride_;
  const T* const added = mask_row_;
  if constexpr (kMask == MaskKind::Bool) copy_flags(AttentionOptions::kMask, block, row, visible);
  if constexpr (kMask == MaskKind::Additive) {
    const Matrix<T> mask = matrix_of<T>(call_.inputs[AttentionOptions::kMask], block.head);
    pack_matrix(Matrix<T>{mask.at(block.first + row, block.first_key), 0, mask.column_stride}, 1, block.keys,
                Rows<T>{mask_row_, 0});
  }
  const T scale = *call_.inputs[AttentionOptions::kScale].template as<T>();
  const std::int64_t keys = block.keys;
  const std::int64_t limit = options_.causal ? std::min(keys, block.first + row + 1 - block.first_key) : keys;
  Vec<T> highest = splat(kMinusInfinity<T>);
  for (std::int64_t j = 0; j < keys; j += kVectorWidth<T>) {
    Mask<T> seen = first_lanes<T>(std::clamp<std::int64_t>(limit - j, 0, kVectorWidth<T>));
    Vec<T> score = load(scores + j) * scale;
    if constexpr (kMask == MaskKind::Bool) seen = seen && load_mask<T>(visible + j);
    if constexpr (kMask == MaskKind::Additive) {
      seen = seen && load(added + j) != kMinusInfinity<T>;
      score = score + load(added + j);
    }
    score = select(seen, score, kMinusInfinity<T>);
    highest = greater(score, highest);
    store(score, scores + j);
    store_mask<T>(seen, visible + j);
  }
  return greatest_lane<T>(highest);
}

template <class T>
void AttentionWeights<T>::exponentiate(const QueryBlock& block) const {
  const bool additive = options_.has_mask && call_.inputs[AttentionOptions::kMask].dtype != DType::Bool;
  for (std::int64_t row = 0; row < block.rows; ++row) {
    maxima_[row] = additive            ? mask_row<MaskKind::Additive>(block, row)
                   : options_.has_mask ? mask_row<MaskKind::Bool>(block, row)
                                       : mask_row<MaskKind::None>(block, row);
  }
  for (std::int64_t row = 0; row < block.rows; ++row) {
    T* const scores = weights().at(row);
    const T highest = maxima_[row];
    rewrite_visible(visible().at(row, 0), block.keys, scores,
                    [&](std::int64_t j) { return math::exp(load(scores + j) - highest); });
  }
  sum_rows(
      block, [values = weights()](std::int64_t row, std::int64_t j) { return load_widened(values.at(row, j)); },
      totals_);
}

template <class T>
void AttentionWeights<T>::hide_queries_without_gradient(const QueryBlock& block, Rows<T> gradient,
                                                        std::int64_t width) const {
  for (std::int64_t row = 0; row < block.rows; ++row) {
    std::int64_t column = 0;
    while (column < width && !any(load(gradient.at(row, column)) != T{0})) column += kVectorWidth<T>;
    if (column >= width) std::memset(visible_ + row * stride_, 0, round_up(block.keys, kVectorWidth<T>));
  }
}

// Sets means_ to the weighted mean of each row of gradients(), which must be +0 wherever a key is hidden.
template <class T>
void AttentionWeights<T>::average_gradients(const QueryBlock& block) const {
  const auto products = [left = weights(), right = gradients()](std::int64_t row, std::int64_t j) {
    return load_widened(left.at(row, j)) * load_widened(right.at(row, j));
  };
  sum_rows(block, products, means_);
  for (std::int64_t row = 0; row < block.rows; ++row) means_[row] /= totals_[row];
}

template <class T>
void AttentionWeights<T>::differentiate(const QueryBlock& block) const {
  const auto shift_gradients = [&](const auto& shift_of) {
    for (std::int64_t row = 0; row < block.rows; ++row) {
      T* const gradient = gradients().at(row);
      rewrite_visible(visible().at(row, 0), block.keys, gradient,
                      [&, shift = shift_of(row)](std::int64_t j) { return load(gradient + j) - shift; });
    }
    average_gradients(block);
  };
  drop(block, gradients());
  shift_gradients([](std::int64_t /*row*/) { return T{0}; });
  // Float64 has no wider type to hold the rest of the mean, so that takes a second sum.
  if constexpr (std::is_same_v<T, double>) shift_gradients([&](std::int64_t row) { return means_[row]; });
  for (std::int64_t row = 0; row < block.rows; ++row) {
    T* const weight = weights().at(row);
    T* const gradient = gradients().at(row);
    const T divisor = total(row);
    const auto mean = static_cast<T>(means_[row]);
    const T rest = std::is_same_v<T, double> ? T{0} : static_cast<T>(means_[row] - mean);
    rewrite_visible(visible().at(row, 0), block.keys, weight,
                    [&](std::int64_t j) { return load(weight + j) / divisor; });
    rewrite_visible(visible().at(row, 0), block.keys, gradient,
                    [&](std::int64_t j) { return load(weight + j) * (load(gradient + j) - mean - rest); });
  }
}

template <class T>
void AttentionWeights<T>::drop(const QueryBlock& block, Rows<T> values) const {
  if (!options_.has_dropout) return;
  const T scale = *call_.inputs[options_.kept_scale()].template as<T>();
  const std::uint8_t* const kept = kept_row_;
  for (std::int64_t row = 0; row < block.rows; ++row) {
    copy_flags(options_.kept(), block, row, kept_row_);
    T* const value = values.at(row);
    rewrite_visible(visible().at(row, 0), block.keys, value,
                    [&](std::int64_t j) { return select(load_mask<T>(kept + j), load(value + j) * scale, zero<T>()); });
  }
}

template class AttentionWeights<float>;
template class AttentionWeights<double>;

}  // namespace samebits::cpu::SAMEBITS_ISA
SAMEBITS_END_KERNELS
