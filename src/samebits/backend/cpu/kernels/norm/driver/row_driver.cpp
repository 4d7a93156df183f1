#include "samebits/backend/cpu/kernels/norm/driver/row_driver.h"

#include <algorithm>
#include <array>

#include "samebits/backend/cpu/execution/batches.h"

namespace samebits::cpu {
namespace {

using graph::kSumBlock;
using graph::kSumLanes;
using graph::Op;

bool normalizes(const KernelCall& call) { return call.op == Op::Normalize || call.op == Op::NormalizeGrad; }
std::int64_t row_length(const KernelCall& call) { return call.output.shape.empty() ? 1 : call.output.shape.back(); }

Batches rows_of(const KernelCall& call) {
  constexpr std::int64_t kElementCost = 16;
  constexpr std::int64_t kRowCost = 512;
  const std::int64_t length = row_length(call);
  return {call, call.inputs.size() - (normalizes(call) ? 1 : 0), numel(call.output.shape) / length,
          length * kElementCost + kRowCost};
}

// The next batch of each array that is read or written in order.
void find_upcoming(const KernelCall& call, const Launch& launch, const Batch& batch, std::span<const void*> upcoming) {
  const auto width = static_cast<std::int64_t>(size_of(call.output.dtype));
  const std::int64_t bytes = batch.items * row_length(call) * width;
  const std::int64_t offset = batch.out - call.output.data;
  auto next = upcoming.begin();
  if (offset + 2 * bytes <= numel(call.output.shape) * width) {
    for (std::size_t i = 0; i < batch.operands.size() && batch.operands[i] != nullptr; ++i) {
      if (is_contiguous(call.inputs[i].shape, call.inputs[i].strides)) *next++ = batch.operands[i] + bytes;
    }
    *next++ = batch.out + bytes;
    for (std::size_t i = 0; launch.epilogue != nullptr && i < launch.epilogue->streams.size(); ++i) {
      const Epilogue::Stream& stream = launch.epilogue->streams[i];
      if (stream.element_bytes == width && next != upcoming.end()) *next++ = stream.data + offset + bytes;
    }
  }
  std::fill(next, upcoming.end(), batch.out);
}

// Sums [begin, end) in parts of `part` elements, a power of kSumBlock. There are at most kSumBlock parts.
template <class T>
T sum_of_parts(std::int64_t begin, std::int64_t end, std::int64_t part,
               FunctionRef<T(std::int64_t, std::int64_t)> block_sum) {
  std::array<T, kSumLanes> lanes{};
  for (std::int64_t i = 0; begin < end; ++i, begin += part) {
    const std::int64_t stop = std::min(end, begin + part);
    lanes[i % kSumLanes] +=
        part == kSumBlock ? block_sum(begin, stop) : sum_of_parts(begin, stop, part / kSumBlock, block_sum);
  }
  for (std::int64_t half = kSumLanes / 2; half > 0; half /= 2) {
    for (std::int64_t j = 0; j < half; ++j) lanes[j] += lanes[j + half];
  }
  return lanes[0];
}

}  // namespace

std::size_t row_workspace_bytes(const KernelCall& call, int threads) { return rows_of(call).workspace_bytes(threads); }

void run_rows(const KernelCall& call, const Launch& launch, RowFunction function) {
  const void* epsilon = normalizes(call) ? call.inputs.back().data : nullptr;
  const bool centered = normalizes(call) && call.attrs[0] != 0;
  const std::int64_t length = row_length(call);

  rows_of(call).run(launch, [&](const Batch& batch) {
    RowBatch rows{{batch.operands[0], batch.operands[1]}, batch.out, batch.items, length, epsilon, centered, {}};
    find_upcoming(call, launch, batch, rows.upcoming);
    function(rows);
  });
}

template <class T>
T sum_of_blocks(std::int64_t length, FunctionRef<T(std::int64_t, std::int64_t)> block_sum) {
  std::int64_t part = kSumBlock;
  while (ceil_div(length, part) > kSumBlock) part *= kSumBlock;
  return sum_of_parts(0, length, part, block_sum);
}

template float sum_of_blocks(std::int64_t, FunctionRef<float(std::int64_t, std::int64_t)>);
template double sum_of_blocks(std::int64_t, FunctionRef<double(std::int64_t, std::int64_t)>);

}  // namespace samebits::cpu
