#include "samebits/backend/cpu/kernels/norm/driver/row_driver.h"

#include <algorithm>
#include <array>

#include "samebits/backend/cpu/execution/batches.h"
#include "samebits/graph/composite.h"

namespace samebits::cpu {
namespace {

using graph::kSumBlock;
using graph::kSumLanes;
using graph::Op;

bool normalizes(const KernelCall& call) { return call.op == Op::Normalize || call.op == Op::NormalizeGrad; }
bool gives_statistics(const KernelCall& call) { return normalizes(call) && graph::is_only_row_statistics(call.attrs); }
std::int64_t last_size(const ArrayRef& array) { return array.shape.empty() ? 1 : array.shape.back(); }
std::int64_t row_length(const KernelCall& call) { return last_size(call.inputs[0]); }

Batches rows_of(const KernelCall& call) {
  constexpr std::int64_t kElementCost = 16;
  constexpr std::int64_t kRowCost = 512;
  const std::int64_t length = row_length(call);
  return {call, call.inputs.size() - (normalizes(call) ? 1 : 0), numel(call.inputs[0].shape) / length,
          length * kElementCost + kRowCost};
}

// The next batch of each array that is read or written in order.
void find_upcoming(const KernelCall& call, const Launch& launch, const Batch& batch, std::span<const void*> upcoming) {
  const auto width = static_cast<std::int64_t>(size_of(call.output.dtype));
  const std::int64_t bytes = batch.items * row_length(call) * width;
  const std::int64_t offset = (batch.out - call.output.data) / last_size(call.output) * row_length(call);
  auto next = upcoming.begin();
  if (offset + 2 * bytes <= numel(call.inputs[0].shape) * width) {
    for (std::size_t i = 0; i < batch.operands.size() && batch.operands[i] != nullptr; ++i) {
      if (is_contiguous(call.inputs[i].shape, call.inputs[i].strides)) *next++ = batch.operands[i] + bytes;
    }
    if (!gives_statistics(call)) *next++ = batch.out + bytes;
    for (std::size_t i = 0;
         !gives_statistics(call) && launch.epilogue != nullptr && i < launch.epilogue->streams.size(); ++i) {
      const Epilogue::Stream& stream = launch.epilogue->streams[i];
      if (stream.element_bytes == width && next != upcoming.end()) *next++ = stream.data + offset + bytes;
    }
  }
  std::fill(next, upcoming.end(), gives_statistics(call) ? batch.operands[0] : batch.out);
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
  const std::byte* const epsilon = normalizes(call) ? call.inputs.back().data : nullptr;
  const bool has_scales = call.op == Op::NormalizeGrad && gives_statistics(call);
  const std::int64_t scale_stride = has_scales ? call.inputs.back().strides[0] : 0;
  const bool centered = normalizes(call) && call.attrs[0] != 0;
  const std::int64_t length = row_length(call);

  rows_of(call).run(launch, [&](const Batch& batch) {
    const std::byte* const own_epsilon =
        epsilon + (batch.out - call.output.data) / last_size(call.output) * scale_stride;
    RowBatch rows{{batch.operands[0], batch.operands[1]},
                  batch.out,
                  batch.items,
                  length,
                  own_epsilon,
                  scale_stride,
                  centered,
                  gives_statistics(call),
                  {}};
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
