// Softmax, LogSoftmax, Normalize and their gradients: the formulas of graph/composite_rows.cpp, a row at a time.

#include "samebits/backend/cpu/kernel.h"
#include "samebits/backend/cpu/kernels/fold.h"
#include "samebits/backend/cpu/row_driver.h"
#include "samebits/math/functions.h"

SAMEBITS_BEGIN_KERNELS
namespace samebits::cpu::SAMEBITS_ISA {
namespace {

using graph::Op;

template <class T, class Term>
SAMEBITS_NOINLINE T block_sum(std::int64_t begin, std::int64_t end, const Term& shared_term) {
  const Term term = shared_term;  // a copy that the term's own stores cannot alias
  return fold_block<Op::Sum, T>(begin, end, term);
}

template <class T, class Term>
SAMEBITS_INLINE T row_sum(std::int64_t length, const Term& term) {
  if (length <= graph::kSumBlock) return block_sum<T>(0, length, term);
  return sum_of_blocks<T>(length, [&](std::int64_t begin, std::int64_t end) { return block_sum<T>(begin, end, term); });
}

template <class T>
T plain_sum(const T* x, std::int64_t length) {
  return row_sum<T>(length, [x](auto at) { return at.read(x); });
}

// `out` may be `x`.
template <class T>
SAMEBITS_NOINLINE void shifted_exp(const T* x, T shift, T* out, std::int64_t length) {
  for_each_vector<T>(length, [=](auto at) { at.write(math::exp(at.read(x) - shift), out); });
}

// The operands and the result of one row.
template <class T>
struct Row {
  Row(const RowBatch& batch, std::int64_t index) : batch(batch), start(index * batch.length) {}

  const T* operand(int i) const { return static_cast<const T*>(batch.operands[i]) + start; }
  T* out() const { return static_cast<T*>(batch.out) + start; }

  const RowBatch& batch;
  std::int64_t start;
};

template <bool kLog, class T>
void softmax(const RowBatch& batch) {
  const std::int64_t length = batch.length;
  for (std::int64_t r = 0; r < batch.rows; ++r) {
    const Row<T> row(batch, r);
    const T* x = row.operand(0);
    T* out = row.out();
    // A maximum is the same in any order, so the row need not be cut into blocks.
    const T largest = fold_block<Op::Max, T>(0, length, [x](auto at) { return at.read(x); });
    shifted_exp(x, largest, out, length);
    const T total = plain_sum<T>(out, length);
    if constexpr (kLog) {
      const Vec<T> log_total = math::log(splat(total));
      for_each_vector<T>(length, [=](auto at) { at.write(at.read(x) - largest - log_total, out); });
    } else {
      for_each_vector<T>(length, [=](auto at) { at.write(at.read(out) / total, out); });
    }
  }
}

template <bool kLog, class T>
void softmax_gradient(const RowBatch& batch) {
  const std::int64_t length = batch.length;
  if constexpr (kLog) shifted_exp(Row<T>(batch, 0).operand(1), T{0}, Row<T>(batch, 0).out(), batch.rows * length);
  for (std::int64_t r = 0; r < batch.rows; ++r) {
    const Row<T> row(batch, r);
    const T* gradient = row.operand(0);
    const T* result = row.operand(1);
    T* out = row.out();
    if constexpr (kLog) {
      const T total = plain_sum(gradient, length);
      for_each_vector<T>(length, [=](auto at) { at.write(at.read(gradient) - at.read(out) * total, out); });
    } else {
      const T total = row_sum<T>(length, [=](auto at) { return at.read(gradient) * at.read(result); });
      for_each_vector<T>(length, [=](auto at) { at.write(at.read(result) * (at.read(gradient) - total), out); });
    }
  }
}

// What centring subtracts. Subtracting +0 changes nothing, not even -0.
template <class T>
T center_of(const T* x, const RowBatch& batch) {
  return batch.centered ? plain_sum(x, batch.length) / static_cast<T>(batch.length) : T{0};
}

template <class T>
T scale_of(const T* x, T center, const RowBatch& batch) {
  const T squares = row_sum<T>(batch.length, [=](auto at) {
    const Vec<T> deviation = at.read(x) - center;
    return deviation * deviation;
  });
  return T{1} / sqrt(squares / static_cast<T>(batch.length) + *static_cast<const T*>(batch.epsilon));
}

// Each stage ends in a long chain of dependent operations, so a few rows go through it together.
template <bool kGradient, class T>
void normalize(const RowBatch& batch) {
  constexpr std::int64_t kGroup = 8;
  constexpr int kInput = kGradient ? 1 : 0;
  const std::int64_t length = batch.length;
  for (std::int64_t first = 0; first < batch.rows; first += kGroup) {
    const std::int64_t count = std::min(kGroup, batch.rows - first);
    const auto row = [&](std::int64_t i) { return Row<T>(batch, first + i); };
    T centers[kGroup];
    T scales[kGroup];
    for (std::int64_t i = 0; i < count; ++i) centers[i] = center_of(row(i).operand(kInput), batch);
    for (std::int64_t i = 0; i < count; ++i) scales[i] = scale_of(row(i).operand(kInput), centers[i], batch);
    for (std::int64_t i = 0; i < count; ++i) {
      const T* x = row(i).operand(kInput);
      T* out = row(i).out();
      const T center = centers[i];
      const T scale = scales[i];
      const auto normalized = [=](auto at) { return (at.read(x) - center) * scale; };
      if constexpr (kGradient) {
        const T* gradient = row(i).operand(0);
        const T gradient_center = center_of(gradient, batch);
        const T projection =
            row_sum<T>(length, [=](auto at) { return at.read(gradient) * normalized(at); }) / static_cast<T>(length);
        for_each_vector<T>(length, [=](auto at) {
          at.write((at.read(gradient) - gradient_center - normalized(at) * projection) * scale, out);
        });
      } else {
        for_each_vector<T>(length, [=](auto at) { at.write(normalized(at), out); });
      }
    }
  }
}

template <RowFunction kFunction>
void run(const KernelCall& call, const Launch& launch) {
  run_rows(call, launch, kFunction);
}

template <RowFunction kFunction>
constexpr Kernel kKernel{row_workspace_bytes, run<kFunction>, true};

template <class T>
Kernel kernel_of(Op op) {
  switch (op) {
    case Op::Softmax:
      return kKernel<softmax<false, T>>;
    case Op::LogSoftmax:
      return kKernel<softmax<true, T>>;
    case Op::SoftmaxGrad:
      return kKernel<softmax_gradient<false, T>>;
    case Op::LogSoftmaxGrad:
      return kKernel<softmax_gradient<true, T>>;
    case Op::Normalize:
      return kKernel<normalize<false, T>>;
    case Op::NormalizeGrad:
      return kKernel<normalize<true, T>>;
    default:
      return {};
  }
}

}  // namespace

Kernel row_kernel(Op op, DType dtype) {
  if (!is_floating(dtype)) return {};
  return dtype == DType::Float32 ? kernel_of<float>(op) : kernel_of<double>(op);
}

}  // namespace samebits::cpu::SAMEBITS_ISA
SAMEBITS_END_KERNELS
