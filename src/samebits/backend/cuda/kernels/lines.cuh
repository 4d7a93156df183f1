// Scan, sort and scatter: the ops that treat each line along one axis by itself.
#pragma once

#include "samebits/backend/cuda/kernels/common.cuh"

namespace samebits::cuda::device {

// A thread for each block of a line. Sums the block into `totals`, or if that is null writes its outputs, starting
// from `carries` unless that is null too. Both are [block, line].
template <class P>
__forceinline__ void scan_blocks(const P& p) {
  using T = typename P::T;
  constexpr auto kBlock = static_cast<Index>(graph::kScanBlock);
  const Index task = grid_thread(p);
  if (task >= p.tasks) return;
  Index part = task;
  const Index line = p.lines.take(part);
  const Line<T> x = p.x[line];
  const Line<T> output = p.output[line];
  using Wide = graph::ScanType<T>;
  const Wide carry = p.carries != nullptr ? p.carries[task] : Wide{0};
  const Index end = lesser(p.length, (part + 1) * kBlock);
  Wide running = 0;
  const auto add = [&](Index i, T value) {
    running = apply<Op::Add>(running, Wide{value});
    if (p.totals == nullptr) output[i] = static_cast<T>(apply<Op::Add>(carry, running));
  };
  constexpr int kBatch = 8;
  for (Index first = part * kBlock; first < end; first += kBatch) {
    batched<kBatch>(
        first, 1, end, [&](Index i) { return x[i]; }, add);
  }
  if (p.totals != nullptr) p.totals[task] = running;
}

// Replaces the blocks' totals by their carries.
template <class P>
__forceinline__ void scan_totals(const P& p) {
  using T = typename P::T;
  if (grid_thread(p) >= p.lines) return;
  const Line<T> totals{p.totals + grid_thread(p), p.lines};
  T carry = 0;
  const auto replace = [&](Index i, T total) {
    totals[i] = carry;
    carry = apply<Op::Add>(carry, total);
  };
  constexpr int kBatch = 8;
  for (Index first = 0; first < p.parts; first += kBatch) {
    batched<kBatch>(
        first, 1, p.parts, [&](Index i) { return totals[i]; }, replace);
  }
}

// The first of [begin, end) for which `holds` is false, given that it is true up to there and false after.
template <class Holds>
__forceinline__ Index partition_point(Index begin, Index end, const Holds& holds) {
  while (begin < end) {
    const Index middle = begin + (end - begin) / 2;
    if (holds(middle)) {
      begin = middle + 1;
    } else {
      end = middle;
    }
  }
  return begin;
}

// One pass of a stable sort, in which each element finds its own place by counting those that precede it. The first
// pass, with no `indices`, sorts runs of 2^run_bits elements; each later one makes such a run from two sorted halves.
template <class P>
__forceinline__ void sort_runs(const P& p) {
  using T = typename P::T;
  if (grid_thread(p) >= p.size) return;
  Index line = grid_thread(p);
  const Index i = p.length.take(line);
  const Line<T> values = p.values[line];
  const T value = values[i];
  const auto before = [&](T a, T b) {
    return p.descending ? graph::ordered_before(b, a) : graph::ordered_before(a, b);
  };
  const auto precedes = [&](Index k) { return k < i ? !before(value, values[k]) : before(values[k], value); };

  const Index half = Index{1} << (p.run_bits - 1);
  const Index begin = i >> p.run_bits << p.run_bits;
  const Index middle = lesser(begin + half, p.length.value);
  const Index end = lesser(middle + half, p.length.value);
  Index place = begin;
  if (p.indices == nullptr) {
#pragma unroll 4
    for (Index k = begin; k < end; ++k) place += precedes(k) ? 1 : 0;
  } else {
    place = i - middle + partition_point(i < middle ? middle : begin, i < middle ? end : middle, precedes);
  }
  p.sorted_values[line * p.length.value + place] = value;
  p.sorted_indices[line][place] = p.indices != nullptr ? p.indices[grid_thread(p)] : i;
}

template <Op kCombiner, class T>
__forceinline__ T scattered(T present, T value) {
  if constexpr (kCombiner != Op::Scatter) return apply<kCombiner>(present, value);
  return value;
}

// A thread for each line, which it takes in order.
template <class P>
__forceinline__ void scatter_lines(const P& p) {
  const Index line = grid_thread(p);
  if (line >= p.lines.value) return;
  const auto index = p.index[line];
  const auto source = p.source[line];
  const auto output = p.output[line];
#pragma unroll 1
  for (Index i = 0; i < p.length; ++i) {
    auto& destination = output[static_cast<Index>(index[i])];
    destination = scattered<P::kCombiner>(destination, source[i]);
  }
}

// Here `index` is sorted stably, and `order` says where each came from. The thread of a destination's first index
// handles them all, so nothing is written twice.
template <class P>
__forceinline__ void scatter_sorted(const P& p) {
  Index first = grid_thread(p);
  const Index line = p.lines.take(first);
  if (first >= p.length) return;
  const auto index = p.index[line];
  const std::int64_t target = index[first];
  if (first > 0 && index[first - 1] == target) return;
  const Index end = partition_point(first + 1, p.length, [&](Index i) { return index[i] == target; });
  const auto order = p.order[line];
  const auto source = p.source[line];
  auto& destination = p.output[line][static_cast<Index>(target)];
  auto value = destination;
#pragma unroll 4
  for (Index i = P::kCombiner != Op::Scatter ? first : end - 1; i < end; ++i) {
    value = scattered<P::kCombiner>(value, source[static_cast<Index>(order[i])]);
  }
  destination = value;
}

}  // namespace samebits::cuda::device
