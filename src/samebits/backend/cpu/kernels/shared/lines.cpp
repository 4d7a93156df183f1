// Cumsum, ArgSort and TopK, which work on each line along one axis.

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <numeric>

#include "samebits/backend/cpu/execution/parallel.h"
#include "samebits/backend/cpu/execution/strided.h"
#include "samebits/backend/cpu/kernels/shared/shared_kernels.h"
#include "samebits/graph/elementwise.h"

namespace samebits::cpu {
namespace {

using graph::kScanBlock;
using graph::Op;

// The output as [outer, length, inner].
struct Lines {
  explicit Lines(const KernelCall& call)
      : axis(static_cast<std::size_t>(call.attrs[0])),
        outer(numel(call.output.shape.first(axis))),
        length(call.output.shape[axis]),
        inner(numel(call.output.shape.subspan(axis + 1))) {}

  std::size_t axis;
  std::int64_t outer;
  std::int64_t length;
  std::int64_t inner;
};

// Scans up to kWidth neighbouring lines together. `to` may be `from`.
template <std::int64_t kWidth, class T>
void scan(const T* from, T* to, std::int64_t length, std::int64_t stride, std::int64_t lines) {
  const std::int64_t count = kWidth == 1 ? 1 : lines;
  using Wide = graph::ScanType<T>;
  std::array<Wide, kWidth> carry{};
  for (std::int64_t first = 0; first < length; first += kScanBlock) {
    const std::int64_t end = std::min(first + kScanBlock, length);
    std::array<Wide, kWidth> running{};
    for (std::int64_t i = first; i < end; ++i) {
      for (std::int64_t j = 0; j < count; ++j) {
        running[j] = graph::apply<Op::Add>(running[j], Wide{from[i * stride + j]});
        to[i * stride + j] = static_cast<T>(graph::apply<Op::Add>(carry[j], running[j]));
      }
    }
    for (std::int64_t j = 0; j < count; ++j) carry[j] = graph::apply<Op::Add>(carry[j], running[j]);
  }
}

template <class T>
void cumsum(const T* from, T* to, const Lines& lines, int threads) {
  constexpr std::int64_t kWidth = 128;
  const std::int64_t groups = ceil_div(lines.inner, kWidth);
  const std::int64_t grain = grain_for(lines.length * std::max(kScalarCost, 4 * std::min(lines.inner, kWidth)));
  for_each_range(lines.outer * groups, grain, threads, [&](std::int64_t begin, std::int64_t end, int /*worker*/) {
    for (std::int64_t item = begin; item < end; ++item) {
      const std::int64_t column = item % groups * kWidth;
      const std::int64_t start = item / groups * lines.length * lines.inner + column;
      const auto function = lines.inner == 1 ? scan<1, T> : scan<kWidth, T>;
      function(from + start, to + start, lines.length, lines.inner, std::min(kWidth, lines.inner - column));
    }
  });
}

// An integer that orders elements as graph::ordered_before does.
template <class T>
std::uint64_t order_key(T value) {
  if constexpr (std::is_floating_point_v<T>) {
    using Bits = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;
    constexpr int kSignBit = 8 * sizeof(T) - 1;
    const auto bits = std::bit_cast<Bits>(value);
    const Bits flip = (Bits{0} - (bits >> kSignBit)) | (Bits{1} << kSignBit);
    return (bits ^ flip) | (Bits{0} - Bits{std::isnan(value)});
  } else {
    return static_cast<std::uint64_t>(value) - static_cast<std::uint64_t>(std::numeric_limits<T>::lowest());
  }
}

struct SortEntry {
  std::uint64_t key;
  std::int64_t index;
};

constexpr auto kSortsBefore = [](const SortEntry& a, const SortEntry& b) {
  return a.key != b.key ? a.key < b.key : a.index < b.index;
};

// Sorts stably by key, and returns which of the two arrays then holds the entries.
const SortEntry* sort_entries(SortEntry* entries, SortEntry* spare, std::int64_t count) {
  constexpr std::int64_t kShortestRadixSort = 96;
  if (count < kShortestRadixSort) {
    std::sort(entries, entries + count, kSortsBefore);
    return entries;
  }
  std::uint64_t varying = 0;
  for (std::int64_t i = 1; i < count; ++i) varying |= entries[i].key ^ entries[0].key;
  for (int shift = 0; shift < 64; shift += 8) {
    const auto digit = [shift](std::uint64_t key) { return static_cast<std::uint8_t>(key >> shift); };
    if (digit(varying) == 0) continue;
    std::array<std::int64_t, 256> next{};
    for (std::int64_t i = 0; i < count; ++i) ++next[digit(entries[i].key)];
    std::exclusive_scan(next.begin(), next.end(), next.begin(), std::int64_t{0});
    for (std::int64_t i = 0; i < count; ++i) spare[next[digit(entries[i].key)]++] = entries[i];
    std::swap(entries, spare);
  }
  return entries;
}

std::int64_t sort_grain(const Lines& lines) { return grain_for(lines.length * 8 * kScalarCost); }

// TopK gathers candidates for a line, and keeps the best k whenever it has this many.
std::int64_t candidate_room(std::int64_t k, std::int64_t length) { return std::min(2 * k + 32, length); }

std::int64_t topk_grain(std::int64_t length) { return grain_for(std::max<std::int64_t>(length, 1) * kScalarCost); }

// Leaves the line's first `k` elements at the start of `entries`, in order. Most elements cost one comparison, with the
// worst of the candidates that were last kept.
template <class T>
void select_first(const T* line, std::int64_t stride, std::int64_t length, std::int64_t k, bool descending,
                  SortEntry* entries) {
  const std::uint64_t flip = descending ? ~std::uint64_t{0} : 0;
  const auto entry = [&](std::int64_t i) { return SortEntry{order_key<T>(line[i * stride] + T{0}) ^ flip, i}; };
  const std::int64_t room = candidate_room(k, length);
  std::int64_t count = 0;
  for (; count < room; ++count) entries[count] = entry(count);
  for (std::int64_t i = room; i < length;) {
    std::nth_element(entries, entries + k - 1, entries + count, kSortsBefore);
    const SortEntry worst = entries[k - 1];
    const T bound = line[worst.index * stride];
    for (count = k; i < length && count < room; ++i) {
      if (descending ? line[i * stride] <= bound : line[i * stride] >= bound) continue;
      if (const SortEntry next = entry(i); next.key < worst.key) entries[count++] = next;
    }
  }
  std::nth_element(entries, entries + k - 1, entries + count, kSortsBefore);
  std::sort(entries, entries + k, kSortsBefore);
}

}  // namespace

void run_cumsum(const KernelCall& call, const Launch& launch) {
  const ArrayRef& input = call.inputs[0];
  const bool contiguous = is_contiguous(input.shape, input.strides);
  if (!contiguous) copy_array(input, call.output.data, call.output.strides, launch.threads);
  visit_dtype(input.dtype, [&]<class T>(T) {
    if constexpr (graph::accepts(Op::Cumsum, dtype_of<T>())) {
      cumsum((contiguous ? input : call.output).as<T>(), call.output.as<T>(), Lines(call), launch.threads);
    }
  });
}

std::size_t argsort_workspace_bytes(const KernelCall& call, int threads) {
  const Lines lines(call);
  return sizeof(SortEntry) * 2 * lines.length * threads_for(lines.outer * lines.inner, sort_grain(lines), threads);
}

void run_argsort(const KernelCall& call, const Launch& launch) {
  const ArrayRef& input = call.inputs[0];
  const Lines lines(call);
  const std::int64_t stride = input.strides[lines.axis];
  const std::uint64_t flip = call.attrs[1] != 0 ? ~std::uint64_t{0} : 0;
  LocalShape starts(input.shape);
  starts[lines.axis] = 1;

  const auto sort_range = [&](std::int64_t begin, std::int64_t end, int worker) {
    SortEntry* entries = reinterpret_cast<SortEntry*>(launch.workspace) + 2 * lines.length * worker;
    for (std::int64_t line = begin; line < end; ++line) {
      visit_dtype(input.dtype, [&]<class T>(T) {
        const T* from = input.as<T>() + offset_of(line, starts.view(), input.strides);
        for (std::int64_t i = 0; i < lines.length; ++i) entries[i] = {order_key(from[i * stride]) ^ flip, i};
      });
      const SortEntry* sorted = sort_entries(entries, entries + lines.length, lines.length);
      auto* to = call.output.as<std::int64_t>() + line / lines.inner * lines.length * lines.inner + line % lines.inner;
      for (std::int64_t i = 0; i < lines.length; ++i) to[i * lines.inner] = sorted[i].index;
    }
  };
  for_each_range(lines.outer * lines.inner, sort_grain(lines), launch.threads, sort_range);
}

std::size_t topk_workspace_bytes(const KernelCall& call, int threads) {
  const Lines lines(call);
  const std::int64_t length = call.inputs[0].shape[lines.axis];
  return sizeof(SortEntry) * candidate_room(lines.length, length) *
         threads_for(lines.outer * lines.inner, topk_grain(length), threads);
}

void run_topk(const KernelCall& call, const Launch& launch) {
  const ArrayRef& input = call.inputs[0];
  const Lines lines(call);
  const std::int64_t k = lines.length;
  const std::int64_t length = input.shape[lines.axis];
  if (k == 0) return;
  LocalShape starts(input.shape);
  starts[lines.axis] = 1;

  const auto select_range = [&](std::int64_t begin, std::int64_t end, int worker) {
    SortEntry* entries = reinterpret_cast<SortEntry*>(launch.workspace) + candidate_room(k, length) * worker;
    for (std::int64_t line = begin; line < end; ++line) {
      visit_dtype(input.dtype, [&]<class T>(T) {
        select_first(input.as<T>() + offset_of(line, starts.view(), input.strides), input.strides[lines.axis], length,
                     k, call.attrs[1] != 0, entries);
      });
      auto* to = call.output.as<std::int64_t>() + line / lines.inner * k * lines.inner + line % lines.inner;
      for (std::int64_t i = 0; i < k; ++i) to[i * lines.inner] = entries[i].index;
    }
  };
  for_each_range(lines.outer * lines.inner, topk_grain(length), launch.threads, select_range);
}

}  // namespace samebits::cpu
