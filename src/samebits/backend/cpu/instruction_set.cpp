#include "samebits/backend/cpu/instruction_set.h"

#include "samebits/backend/cpu/kernels/shared/shared_kernels.h"
#include "samebits/backend/reference/evaluate.h"

namespace samebits::cpu {
namespace {

void run_plain_loops(const KernelCall& call, const Launch& /*launch*/) {
  reference::evaluate(call.op, call.attrs, call.args, call.inputs, call.output);
}

}  // namespace

Kernel find_kernel(const InstructionSet& isa, graph::Op op, DType dtype) {
  using graph::Op;
  switch (op) {
    case Op::Concat:
      return {.run = run_concat};
    case Op::Update:
      return {.run = run_update};
    case Op::Gather:
      return {.run = run_gather};
    case Op::Scatter:
    case Op::ScatterAdd:
    case Op::ScatterReduce:
      return {.run = run_scatter};
    case Op::Cumsum:
      return {.run = run_cumsum};
    case Op::ArgSort:
      return {.workspace_bytes = argsort_workspace_bytes, .run = run_argsort};
    case Op::TopK:
      return {.workspace_bytes = topk_workspace_bytes, .run = run_topk};
    default:
      break;
  }
  if (op == Op::Matmul && !is_floating(dtype)) return {.run = run_plain_loops};
  for (const auto family : isa.families) {
    if (const Kernel kernel = family(op, dtype); kernel.run != nullptr) return kernel;
  }
  return {};
}

}  // namespace samebits::cpu
