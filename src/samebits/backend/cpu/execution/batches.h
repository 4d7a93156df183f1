#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "samebits/backend/cpu/execution/memory.h"
#include "samebits/backend/cpu/kernel.h"

namespace samebits::cpu {

// Consecutive items of a result and of its operands, all contiguous.
struct Batch {
  std::array<const std::byte*, 2> operands;
  std::byte* out;
  std::int64_t items;
};

// Runs a kernel whose result falls into independent items, such as rows or planes, a few of them at a time. It sees to
// the threads, to strided operands and to the epilogue.
class Batches {
 public:
  // The output and the first `operands` inputs each consist of `items` items. Costs are those of parallel.h.
  Batches(const KernelCall& call, std::size_t operands, std::int64_t items, std::int64_t item_cost);

  std::size_t workspace_bytes(int threads) const;
  void run(const Launch& launch, FunctionRef<void(const Batch&)> compute) const;

 private:
  struct Operand {
    std::int64_t item_length = 0;
    bool strided = false;
    std::size_t copy = 0;  // the offset in a worker's memory
  };

  const KernelCall& call_;
  std::size_t operand_count_;
  std::int64_t items_;
  std::int64_t grain_;
  std::int64_t batch_ = 1;
  std::array<Operand, 2> operands_;
  WorkspaceLayout worker_;
};

}  // namespace samebits::cpu
