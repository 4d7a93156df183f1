#include "samebits/backend/cpu/execution/batches.h"

#include <algorithm>

#include "samebits/backend/cpu/execution/parallel.h"
#include "samebits/backend/cpu/execution/strided.h"

namespace samebits::cpu {

Batches::Batches(const KernelCall& call, std::size_t operands, std::int64_t items, std::int64_t item_cost)
    : call_(call), operand_count_(operands), items_(items), grain_(grain_for(item_cost)) {
  // Few enough that the epilogue finds them in the first-level cache.
  constexpr std::int64_t kBatchElements = 2048;
  std::int64_t longest = numel(call.output.shape) / items;
  for (std::size_t i = 0; i < operands; ++i) {
    operands_[i].item_length = numel(call.inputs[i].shape) / items;
    operands_[i].strided = !is_contiguous(call.inputs[i].shape, call.inputs[i].strides);
    longest = std::max(longest, operands_[i].item_length);
  }
  batch_ = std::clamp<std::int64_t>(kBatchElements / longest, 1, items);
  for (Operand& operand : operands_) {
    if (operand.strided) operand.copy = worker_.add(batch_ * operand.item_length * size_of(call.output.dtype));
  }
}

std::size_t Batches::workspace_bytes(int threads) const {
  return worker_.bytes() * threads_for(items_, grain_, threads);
}

void Batches::run(const Launch& launch, FunctionRef<void(const Batch&)> compute) const {
  const std::int64_t width = width_of(call_.output.dtype);
  const std::int64_t item_length = numel(call_.output.shape) / items_;
  for_each_range(items_, grain_, launch.threads, [&](std::int64_t begin, std::int64_t end, int worker) {
    for (std::int64_t first = begin; first < end; first += batch_) {
      Batch batch{{}, call_.output.data + first * item_length * width, std::min(batch_, end - first)};
      for (std::size_t i = 0; i < operand_count_; ++i) {
        const Operand& operand = operands_[i];
        if (operand.strided) {
          std::byte* copy = launch.workspace + worker * worker_.bytes() + operand.copy;
          read_elements(call_.inputs[i], first * operand.item_length, batch.items * operand.item_length, copy);
          batch.operands[i] = copy;
        } else {
          batch.operands[i] = call_.inputs[i].data + first * operand.item_length * width;
        }
      }
      compute(batch);
      if (launch.epilogue != nullptr) (*launch.epilogue)({first * item_length, batch.items * item_length}, worker);
    }
  });
}

}  // namespace samebits::cpu
