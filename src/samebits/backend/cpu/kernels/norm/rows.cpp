// Softmax, LogSoftmax, Normalize and their gradients: the formulas of graph/composite_rows.cpp, a few rows at a time.

#include "samebits/backend/cpu/kernel.h"
#include "samebits/backend/cpu/kernels/norm/driver/row_driver.h"
#include "samebits/backend/cpu/kernels/reduce/fold.h"
#include "samebits/math/functions.h"

SAMEBITS_BEGIN_KERNELS
namespace samebits::cpu::SAMEBITS_ISA {
namespace {

using graph::Op;

// Each pass over a row ends in a long chain of dependent operations, so this many rows go through it together.
constexpr std::int64_t kGroup = 16;

// A value for each row of a group.
template <class T>
struct PerRow {
  template <class Change>
  SAMEBITS_INLINE void change(std::int64_t rows, const Change& formula) {
    for (std::int64_t r = 0; r < rows; r += kLanes<T>) store(formula(load(values + r)), values + r);
  }
  T operator[](std::int64_t row) const { return values[row]; }

  T values[kGroup] = {};
};

// Consecutive rows of a batch. A pass takes a function from a row's number and first position to one over its vectors.
// While it computes, it fetches the same positions of one array that is to come, which keeps the memory busy.
template <class T>
struct Group {
  Group(const RowBatch& batch, std::int64_t first)
      : batch(batch),
        first(first),
        start(first * batch.length),
        rows(std::min(kGroup, batch.rows - first)),
        length(batch.length) {}

  const T* operand(int i) const { return static_cast<const T*>(batch.operands[i]) + start; }
  T* out() const { return static_cast<T*>(batch.out) + start; }

  template <class RowTerm>
  PerRow<T> sums(const RowTerm& row_term) {
    PerRow<T> totals;
    const T* upcoming = next_upcoming();
    if (length <= graph::kSumBlock) {
      sum_blocks(0, rows, 0, length, row_term, upcoming, totals.values);
      return totals;
    }
    for (std::int64_t r = 0; r < rows; ++r) {
      totals.values[r] = sum_of_blocks<T>(length, [&](std::int64_t begin, std::int64_t end) {
        sum_blocks(r, r + 1, begin, end, row_term, upcoming, totals.values);
        return totals[r];
      });
    }
    return totals;
  }

  template <class RowTerm>
  PerRow<T> means(const RowTerm& row_term) {
    PerRow<T> totals = sums(row_term);
    totals.change(rows, [count = static_cast<T>(length)](Vec<T> total) { return total / count; });
    return totals;
  }

  template <class RowTerm>
  SAMEBITS_NOINLINE void write(const RowTerm& row_term) {
    const T* upcoming = next_upcoming();
    for (std::int64_t r = 0; r < rows; ++r) {
      const auto term = fetching(upcoming + r * length, row_term(r, r * length));
      for_each_vector<T>(length, [term, row = out() + r * length](auto at) { at.write(term(at), row); });
    }
  }

  void write_statistics(std::initializer_list<const PerRow<T>*> columns) const {
    T* to = static_cast<T*>(batch.out) + first * std::ssize(columns);
    for (std::int64_t r = 0; r < rows; ++r) {
      for (const PerRow<T>* column : columns) *to++ = (*column)[r];
    }
  }

  // These pass over NaNs and take either zero. Neither changes a softmax: a NaN reaches the row's total all the same,
  // and with two zeros on top the total is not 1.
  SAMEBITS_NOINLINE PerRow<T> largest(const T* x) {
    constexpr T kLowest = kFoldIdentity<Op::Max, T>;
    constexpr std::int64_t kStep = kLanes<T>;
    PerRow<T> result;
    for (std::int64_t r = 0; r < rows; ++r, x += length) {
      Vec<T> even = splat(kLowest);
      Vec<T> odd = even;
      std::int64_t i = 0;
      for (; i + 2 * kStep <= length; i += 2 * kStep) {
        even = greater(load(x + i), even);
        odd = greater(load(x + i + kStep), odd);
      }
      for (; i < length; i += kStep) {
        const auto count = static_cast<std::size_t>(std::min(kStep, length - i));
        even = greater(select(first_lanes<T>(count), load_partial(x + i, count), kLowest), even);
      }
      result.values[r] = greatest_lane<T>(greater(even, odd));
    }
    return result;
  }

  const RowBatch& batch;
  std::int64_t first;  // of its rows in the batch
  std::int64_t start;
  std::int64_t rows;
  std::int64_t length;

 private:
  const T* next_upcoming() { return static_cast<const T*>(batch.upcoming[passes_++ % kUpcomingArrays]) + start; }

  template <class Term>
  static SAMEBITS_INLINE auto fetching(const T* upcoming, const Term& term) {
    return [=](auto at) {
      if constexpr (kLanes < T >> 1) __builtin_prefetch(upcoming + at.index, 0, 2);
      return term(at);
    };
  }

  template <class RowTerm>
  SAMEBITS_NOINLINE void sum_blocks(std::int64_t first_row, std::int64_t end_row, std::int64_t begin, std::int64_t end,
                                    const RowTerm& row_term, const T* upcoming, T* totals) const {
    for (std::int64_t r = first_row; r < end_row; ++r) {
      totals[r] = fold_block<Op::Sum, T>(begin, end, fetching(upcoming + r * length, row_term(r, r * length)));
    }
  }

  std::size_t passes_ = 0;
};

template <bool kLog, class T>
void softmax(Group<T> group) {
  const T* x = group.operand(0);
  T* out = group.out();
  const PerRow<T> largest = group.largest(x);
  PerRow<T> totals = group.sums([&](std::int64_t r, std::int64_t start) {
    T* const weights = out + start;
    return [=, row = x + start, shift = largest[r]](auto at) {
      const Vec<T> weight = math::exp(at.read(row) - shift);
      if constexpr (!kLog) at.write(weight, weights);
      return weight;
    };
  });
  if constexpr (kLog) totals.change(group.rows, [](Vec<T> total) { return math::log(total); });
  group.write([&](std::int64_t r, std::int64_t start) {
    return [from = (kLog ? x : out) + start, shift = largest[r], total = totals[r]](auto at) {
      return kLog ? at.read(from) - shift - total : at.read(from) / total;
    };
  });
}

template <bool kLog, class T>
void softmax_gradient(Group<T> group) {
  const T* gradient = group.operand(0);
  const T* result = group.operand(1);
  const PerRow<T> totals = group.sums([&](std::int64_t /*row*/, std::int64_t start) {
    return [g = gradient + start, y = result + start](auto at) { return kLog ? at.read(g) : at.read(g) * at.read(y); };
  });
  group.write([&](std::int64_t r, std::int64_t start) {
    return [g = gradient + start, y = result + start, total = totals[r]](auto at) {
      return kLog ? at.read(g) - math::exp(at.read(y)) * total : at.read(y) * (at.read(g) - total);
    };
  });
}

// What centring subtracts: the means of `row_term`, or else +0, which changes nothing, not even -0.
template <class T, class RowTerm>
PerRow<T> centers_of(Group<T>& group, const RowTerm& row_term) {
  return group.batch.centered ? group.means(row_term) : PerRow<T>{};
}

template <bool kGradient, class T>
void normalize(Group<T> group) {
  const T* x = group.operand(kGradient ? 1 : 0);
  const auto shares = [x, share = T{1} / static_cast<T>(group.length)](std::int64_t /*row*/, std::int64_t start) {
    return [x = x + start, share](auto at) { return at.read(x) * share; };
  };
  const PerRow<T> estimates = group.batch.centered ? group.sums(shares) : PerRow<T>{};
  const PerRow<T> corrections = centers_of(group, [&](std::int64_t r, std::int64_t start) {
    return [x = x + start, estimate = estimates[r]](auto at) { return at.read(x) - estimate; };
  });
  const auto deviations = [&](std::int64_t r, std::int64_t start) {
    return [x = x + start, estimate = estimates[r], correction = corrections[r]](auto at) {
      return at.read(x) - estimate - correction;
    };
  };
  const T* const epsilon = static_cast<const T*>(group.batch.epsilon);
  PerRow<T> scales;
  if (kGradient && group.batch.gives_statistics) {
    for (std::int64_t r = 0; r < group.rows; ++r)
      scales.values[r] = epsilon[(group.first + r) * group.batch.scale_stride];
  } else {
    scales = group.means([&](std::int64_t r, std::int64_t start) {
      return [deviation_at = deviations(r, start)](auto at) {
        const Vec<T> deviation = deviation_at(at);
        return deviation * deviation;
      };
    });
    scales.change(group.rows, [epsilon](Vec<T> variance) { return T{1} / sqrt(variance + *epsilon); });
  }
  const auto normalized = [&](std::int64_t r, std::int64_t start) {
    return [deviation = deviations(r, start), scale = scales[r]](auto at) { return deviation(at) * scale; };
  };
  if constexpr (kGradient) {
    const T* gradient = group.operand(0);
    const PerRow<T> gradient_centers = centers_of(group, [&](std::int64_t /*row*/, std::int64_t start) {
      return [g = gradient + start](auto at) { return at.read(g); };
    });
    const PerRow<T> projections = group.means([&](std::int64_t r, std::int64_t start) {
      return [g = gradient + start, y = normalized(r, start)](auto at) { return at.read(g) * y(at); };
    });
    if (group.batch.gives_statistics)
      return group.write_statistics({&estimates, &corrections, &gradient_centers, &projections});
    group.write([&](std::int64_t r, std::int64_t start) {
      return [g = gradient + start, y = normalized(r, start), center = gradient_centers[r], projection = projections[r],
              scale = scales[r]](auto at) { return (at.read(g) - center - y(at) * projection) * scale; };
    });
  } else if (group.batch.gives_statistics) {
    group.write_statistics({&estimates, &corrections, &scales});
  } else {
    group.write(normalized);
  }
}

template <class T, void (*kFormula)(Group<T>)>
void by_groups(const RowBatch& batch) {
  for (std::int64_t first = 0; first < batch.rows; first += kGroup) kFormula({batch, first});
}

template <RowFunction kFunction>
void run(const KernelCall& call, const Launch& launch) {
  run_rows(call, launch, kFunction);
}

template <class T, void (*kFormula)(Group<T>)>
constexpr Kernel kKernel{row_workspace_bytes, run<by_groups<T, kFormula>>, true};

template <class T>
Kernel kernel_of(Op op) {
  switch (op) {
    case Op::Softmax:
      return kKernel<T, softmax<false, T>>;
    case Op::LogSoftmax:
      return kKernel<T, softmax<true, T>>;
    case Op::SoftmaxGrad:
      return kKernel<T, softmax_gradient<false, T>>;
    case Op::LogSoftmaxGrad:
      return kKernel<T, softmax_gradient<true, T>>;
    case Op::Normalize:
      return kKernel<T, normalize<false, T>>;
    case Op::NormalizeGrad:
      return kKernel<T, normalize<true, T>>;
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
