#pragma once

// What the CPU back end asks of its kernels. Each is compiled once for each instruction set, into
// samebits::cpu::portable, ::avx2, ::avx512 or ::neon. Kernels allocate nothing and throw nothing.

#include <cstddef>
#include <cstdint>
#include <span>

#include "samebits/core/array_ref.h"
#include "samebits/core/function_ref.h"
#include "samebits/graph/attrs.h"
#include "samebits/graph/op.h"

namespace samebits::cpu {

// Up to three operands of a tile function. Operand i is `count` consecutive elements or, if bit i of `uniform` is set,
// one element that stands for all of them.
struct TileOperands {
  const void* data[3];
  unsigned uniform;
};

// Computes `count` elements, and touches no memory beyond them. Pointers need only their element's alignment. `out`
// may be the very memory of an operand of the same element size.
using TileFunction = void (*)(void* out, const TileOperands& operands, std::int64_t count);

// Writes the elements [begin, begin + count) of an op of the Source kind.
using SourceFunction = void (*)(void* out, const graph::Args& args, std::int64_t begin, std::int64_t count);

// Reduces each of `rows` consecutive runs of `length` elements, where 0 < length <= kSumBlock, to one element.
using RowReducer = void (*)(void* out, const void* values, std::int64_t rows, std::int64_t length);

// `rows` runs of `length` row-major positions of a result, the first at `begin` and each `stride` after the last.
struct Region {
  std::int64_t begin;
  std::int64_t length;
  std::int64_t rows = 1;
  std::int64_t stride = 0;
};

// Fused work on a finished part of a kernel's result, while that is still in cache. The kernel reports each element
// exactly once, from the task that finished it, and does not read it again: the epilogue may overwrite it. Long runs
// are cheaper than short ones.
struct Epilogue {
  // An array other than the result that it reads or writes in the result's order.
  struct Stream {
    const std::byte* data;
    std::int64_t element_bytes;
  };

  void operator()(const Region& region, int worker) const { run(region, worker); }

  FunctionRef<void(const Region& region, int worker)> run;
  // A hint. A kernel that is bound by arithmetic can fetch a region of these for free while it computes that region.
  std::span<const Stream> streams = {};
};

// One op with its operands, which graph/build.h describes. Inputs have any strides and may be empty; the output is
// contiguous, uninitialised and not empty. When a workspace is being sized, the data pointers are null.
struct KernelCall {
  graph::Op op;
  ShapeView attrs;
  graph::Args args;
  std::span<const ArrayRef> inputs;
  ArrayRef output;
};

struct Launch {
  int threads;               // the most to pass to run_tasks; small work should use fewer
  std::byte* workspace;      // as much as the kernel asked for: 64-byte aligned and uninitialised
  const Epilogue* epilogue;  // null if there is none
};

struct Kernel {
  // Null if the kernel needs no workspace.
  std::size_t (*workspace_bytes)(const KernelCall& call, int threads) = nullptr;
  // Null if there is no such kernel.
  void (*run)(const KernelCall& call, const Launch& launch) = nullptr;
  bool has_epilogue = false;
};

}  // namespace samebits::cpu

// The entry points of one instruction set. A `*_kernel` function returns an empty Kernel for ops outside its family,
// and for dtypes it leaves to the op's decomposition; `dtype` is that of the first operand.
#define SAMEBITS_DECLARE_KERNELS(isa)                                                                       \
  namespace samebits::cpu::isa {                                                                            \
  /* `operand` is the last operand's dtype. A Cast between equal dtypes copies. */                          \
  TileFunction tile_function(graph::Op op, DType operand, DType result);                                    \
  SourceFunction source_function(graph::Op op, DType result);                                               \
  RowReducer row_reducer(graph::Op op, DType dtype);  /* Sum, Prod, Max and Min of floats */                \
  Kernel matmul_kernel(graph::Op op, DType dtype);    /* Matmul, MatmulSum, MaskedChain */                  \
  Kernel conv_kernel(graph::Op op, DType dtype);      /* Conv and its gradients */                          \
  Kernel attention_kernel(graph::Op op, DType dtype); /* Attention, AttentionGrad */                        \
  Kernel row_kernel(graph::Op op, DType dtype);       /* Softmax, LogSoftmax, Normalize, their gradients */ \
  Kernel pool_kernel(graph::Op op, DType dtype);      /* MaxPool, MaxPoolGrad */                            \
  Kernel norm_kernel(graph::Op op, DType dtype);      /* BatchMoments, BatchNormGrad */                     \
  Kernel fft_kernel(graph::Op op, DType dtype);       /* Fft, FftFold */                                    \
  }

SAMEBITS_DECLARE_KERNELS(portable)
SAMEBITS_DECLARE_KERNELS(avx2)
SAMEBITS_DECLARE_KERNELS(avx512)
SAMEBITS_DECLARE_KERNELS(neon)
