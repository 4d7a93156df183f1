#include "samebits/tensor/widening.h"

#include <array>
#include <limits>
#include <utility>

#include "samebits/core/check.h"
#include "samebits/core/convert.h"
#include "samebits/core/thread_state.h"
#include "samebits/graph/build.h"
#include "samebits/tensor/impl.h"
#include "samebits/tensor/op_traits.h"
#include "samebits/tensor/tracing.h"

namespace samebits {
namespace {

constinit thread_local bool within_widened_op = false;

class WidenedScope : ScopeGuard {
 public:
  WidenedScope() { within_widened_op = true; }
  ~WidenedScope() { within_widened_op = false; }
};

// Also refuses complex inputs to an op that does not take them.
bool involves_storage_type(const OpCall& call) {
  bool found = call.dtype && is_half(*call.dtype);
  for (const Tensor& input : call.inputs) {
    const DType dtype = input.defined() ? input.dtype() : DType::Bool;
    found = found || is_half(dtype);
    SAMEBITS_CHECK(!is_complex(dtype) || traits_of(call.name).on_complex != OnComplex::Refused,
                   "{}: not defined for {}, expected real numbers", call.name, to_string(dtype));
  }
  return found;
}

// Promotion among the floating-point tensors, where those without dimensions count only if all are such.
DType promoted_float_type(Inputs inputs) {
  std::array<DType, 2> by_rank{DType::Bool, DType::Bool};
  for (const Tensor& input : inputs) {
    if (!input.defined() || !input.is_floating_point() || input.impl().is_number) continue;
    DType& slot = by_rank[input.dim() > 0 ? 0 : 1];
    slot = promote_types(slot, input.dtype());
  }
  return is_floating(by_rank[0]) ? by_rank[0] : by_rank[1];
}

}  // namespace

DType apparent_type(DType dtype) { return is_half(dtype) && within_widened_op ? DType::Float32 : dtype; }

Tensor widened(const Tensor& tensor) {
  if (!tensor.defined() || !is_half(tensor.dtype())) return tensor;
  return run_op({"to", {&tensor, 1}}, [&] {
    const Layout& layout = tensor.impl().layout;
    const graph::NodePtr& stored = tensor.impl().storage->value();
    return tensor.numel() < numel(stored->shape) ? wrap(graph::cast(node_of(tensor), DType::Float32))
                                                 : wrap(graph::cast(stored, DType::Float32), layout);
  });
}

double largest_finite(DType dtype) {
  if (dtype == DType::Float16) return convert<double>(Float16{Float16::kInfinityBits - 1});
  if (dtype == DType::BFloat16) return convert<double>(BFloat16{BFloat16::kInfinityBits - 1});
  return real_type(dtype) == DType::Float32 ? std::numeric_limits<float>::max() : std::numeric_limits<double>::max();
}

Widening::Widening(const OpCall& call) : call_(call) {
  if (!involves_storage_type(call) || within_widened_op || traits_of(call.name).moves_only) return;
  result_type_ = call.dtype ? *call.dtype : promoted_float_type(call.inputs);
  is_recorded_ = is_recorded(call.inputs);
}

Tensor Widening::compute(FunctionRef<Tensor()> body) {
  if (!result_type_) return body();
  Tensor result = [&] {
    const WidenedScope scope;
    return body();
  }();
  if (!result.is_floating_point()) return result;
  // The body may have passed an input on as it is stored.
  graph::NodePtr value = graph::cast(result.impl().storage->value(), compute_type(result.dtype()));
  if (is_half(*result_type_) && value->dtype == DType::Float32) {
    if (is_recorded_) unrounded_ = value;
    value = graph::cast(std::move(value), *result_type_);
  }
  return wrap(std::move(value), result.impl().layout);
}

void Widening::record(const Tensor& result) {
  if (unrounded_ == nullptr) return autograd_layer().record(call_, {&result, 1});
  // The rounding's node has the op's as its only input and is its only use, so the order of the tape's nodes is kept.
  const Tensor exact = wrap(std::move(unrounded_), result.impl().layout);
  if (tracing::is_on()) {
    std::vector<tracing::Memo> operands{tracing::recall(result)};
    for (const Tensor& input : call_.inputs) {
      if (input.defined() && !input.impl().is_number) operands.push_back(tracing::recall(input));
    }
    tracing::record("unrounded", {}, operands, {&exact, 1});
  }
  autograd_layer().record(call_, {&exact, 1});
  autograd_layer().record({"to", {&exact, 1}}, {&result, 1});
  if (const std::shared_ptr<TapeNode>& rounding = result.impl().history.node) {
    rounding->name = call_.name;
    rounding->origin = exact.impl().history.node->origin;
  }
}

}  // namespace samebits
