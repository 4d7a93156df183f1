#include "samebits/backend/cuda/launches.h"

#include <algorithm>
#include <utility>

#include "samebits/backend/cuda/steps.h"
#include "samebits/backend/cuda/stored_caches.h"
#include "samebits/core/check.h"

namespace samebits::cuda {
namespace {

using graph::Op;
using AddCall = void (*)(Builder& builder);

// Null for a composite that is left to its decomposition.
AddCall family_of(Op op) {
  switch (op) {
    case Op::Matmul:
      return add_matmul;
    case Op::MaskedChain:
      return add_masked_chain;
    case Op::Concat:
      return add_concat;
    case Op::Update:
      return add_update;
    case Op::Gather:
      return add_gather;
    case Op::Scatter:
    case Op::ScatterAdd:
    case Op::ScatterReduce:
      return add_scatter;
    case Op::Cumsum:
      return add_cumsum;
    case Op::ArgSort:
      return add_argsort;
    case Op::Softmax:
    case Op::SoftmaxGrad:
    case Op::LogSoftmax:
    case Op::LogSoftmaxGrad:
    case Op::Normalize:
    case Op::NormalizeGrad:
      return add_rows;
    case Op::Conv:
    case Op::ConvInputGrad:
    case Op::ConvWeightGrad:
      return add_conv;
    case Op::MaxPool:
    case Op::MaxPoolIndex:
    case Op::MaxPoolGrad:
      return add_pool;
    case Op::Attention:
    case Op::AttentionGrad:
      return add_attention;
    default:
      return nullptr;
  }
}

bool has_kernel(const graph::Graph& graph, const graph::Value& composite) {
  const AddCall family = family_of(composite.op);
  // A longer row is too much for one warp, and its decomposition spreads it over many.
  if (family == add_rows && composite.shape.back() > graph::kSumBlock) return false;
  return family != nullptr && std::none_of(composite.operands.begin(), composite.operands.end(),
                                           [&](int operand) { return numel(graph.values[operand].shape) == 0; });
}

bool has_epilogue(Op op, DType /*dtype*/) {
  const AddCall family = family_of(op);
  return family == add_matmul || family == add_conv || family == add_rows;
}

}  // namespace

plan::Plan make_plan(graph::Graph graph) {
  plan::Target target;
  target.has_kernel = has_kernel;
  target.has_epilogue = has_epilogue;
  // Compiling takes more than linear time, and a long chain of ops usually repeats itself.
  target.longest_program = 96;
  graph = read_caches_as_stored(expand_composites(std::move(graph), target.has_kernel));
  return plan::make_plan(std::move(graph), target);
}

Launches make_launches(const plan::Plan& plan, const Tuning& tuning) {
  Builder builder(plan, tuning);
  for (std::size_t i = 0; i < plan.steps.size(); ++i) {
    const plan::Step& step = plan.steps[i];
    builder.begin_step(i);
    if (step.call) {
      const AddCall add = family_of(step.call->op);
      SAMEBITS_CHECK(add != nullptr, "{}: no CUDA kernel", info(step.call->op).name);
      add(builder);
    } else if (step.program && step.reduction) {
      add_reduction(builder, *step.program, *step.reduction);
    } else if (step.program) {
      add_program(builder, *step.program);
    }
  }
  return merge_tasks(std::move(builder).finish(), tuning);
}

}  // namespace samebits::cuda
