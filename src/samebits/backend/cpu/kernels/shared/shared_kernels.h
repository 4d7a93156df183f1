#pragma once

// Kernels that wait for memory or for branches, so that one build serves every instruction set.

#include "samebits/backend/cpu/kernel.h"

namespace samebits::cpu {

void run_concat(const KernelCall& call, const Launch& launch);
void run_update(const KernelCall& call, const Launch& launch);
void run_gather(const KernelCall& call, const Launch& launch);
// Scatter, ScatterAdd and ScatterReduce.
void run_scatter(const KernelCall& call, const Launch& launch);

void run_cumsum(const KernelCall& call, const Launch& launch);

std::size_t argsort_workspace_bytes(const KernelCall& call, int threads);
void run_argsort(const KernelCall& call, const Launch& launch);

std::size_t topk_workspace_bytes(const KernelCall& call, int threads);
void run_topk(const KernelCall& call, const Launch& launch);

}  // namespace samebits::cpu
