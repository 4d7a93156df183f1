// Convolutions of bfloat16 that take two steps of their chains at once, with simd/pair_step.h. Their scratch memory
// holds two neighbouring terms in each float, the earlier one in its upper half.
#pragma once

#include <algorithm>
#include <cstdint>

#include "samebits/backend/cpu/kernel.h"
#include "samebits/backend/cpu/simd/pair_step.h"

SAMEBITS_BEGIN_KERNELS
namespace samebits::cpu::SAMEBITS_ISA {

// Whether the processor gains from pairs, and the call's first two operands are dense arrays of bfloat16.
bool could_use_pairs(const KernelCall& call);

// Reads those operands, to see whether pairs give the contract's bits. If so, they are also finite, and so a term of
// +0 may be left out of a chain or put into it.
bool pairs_are_exact(const KernelCall& call, int threads);

// Runs a Job that is made from (call, threads, in_pairs), and has a static `suits_pairs(call)`.
template <class Job>
class InPairsIfExact {
 public:
  InPairsIfExact(const KernelCall& call, int threads)
      : call_(call), threads_(threads), may_pair_(could_use_pairs(call) && Job::suits_pairs(call)) {}

  std::int64_t workspace_bytes() const {
    const std::int64_t plain = Job(call_, threads_, false).workspace_bytes();
    return may_pair_ ? std::max(plain, Job(call_, threads_, true).workspace_bytes()) : plain;
  }
  void run(const Launch& launch) const {
    Job(call_, threads_, may_pair_ && pairs_are_exact(call_, threads_)).run(launch);
  }

 private:
  const KernelCall& call_;
  int threads_;
  bool may_pair_;
};

}  // namespace samebits::cpu::SAMEBITS_ISA
SAMEBITS_END_KERNELS
