#include "samebits/ops/nn/attention.h"

#include <algorithm>
#include <cmath>

#include "samebits/core/check.h"
#include "samebits/core/float_environment.h"
#include "samebits/graph/build.h"
#include "samebits/ops/internal/composites.h"
#include "samebits/ops/internal/operands.h"
#include "samebits/ops/nn/attention_parts.h"
#include "samebits/ops/shape/arrange.h"
#include "samebits/ops/shape/views.h"
#include "samebits/ops/table/table.h"
#include "samebits/tensor/gate.h"
#include "samebits/tensor/impl.h"
#include "samebits/tensor/tracing.h"
#include "samebits/tensor/widening.h"

namespace samebits {
namespace {

using graph::NodePtr;
using graph::Op;
using internal::kKept;
using internal::kKeptScale;
using internal::kKey;
using internal::kMask;
using internal::kQuery;
using internal::kScale;
using internal::kValue;

constexpr std::string_view kAttention = "scaled_dot_product_attention";

// The op's tensors, with any batch dimensions, as the operands of a node over [B, H, rows, columns].
class Problem {
 public:
  Problem(const Tensor& query, const Tensor& key, const Tensor& value) : queries_(query.size(-2)), keys_(key.size(-2)) {
    for (const Tensor* tensor : {&query, &key, &value}) {
      batch_ = internal::broadcast_shape(kAttention, batch_, Shape(tensor->shape().begin(), tensor->shape().end() - 2));
    }
  }

  Shape batched(std::int64_t rows, std::int64_t columns) const {
    Shape shape = batch_;
    shape.push_back(rows);
    shape.push_back(columns);
    check_shape(kAttention, shape);
    return shape;
  }
  Shape batched_like(const Tensor& tensor) const { return batched(tensor.size(-2), tensor.size(-1)); }
  Shape scores_shape() const { return batched(queries_, keys_); }

  // `shape` is the result's, with the batch dimensions, or one of a single dimension.
  Tensor run(Op op, Inputs in, bool causal, const Tensor& gradient, const Shape& shape) const {
    std::vector<NodePtr> operands;
    for (const Tensor& tensor : in.first(3)) operands.push_back(operand(tensor, batched_like(tensor)));
    operands.push_back(node_of(in[kScale]));
    if (in[kMask].defined()) operands.push_back(operand(in[kMask], scores_shape()));
    if (in[kKept].defined()) {
      operands.push_back(operand(in[kKept], scores_shape()));
      operands.push_back(node_of(in[kKeptScale]));
    }
    if (gradient.defined()) operands.push_back(operand(gradient, gradient.shape()));
    const graph::AttentionOptions options{causal, in[kMask].defined(), in[kKept].defined()};
    return wrap(graph::make(op, in[kQuery].dtype(), shape.size() == 1 ? shape : folded(shape), std::move(operands),
                            options.attrs()),
                Layout::contiguous(shape));
  }

 private:
  static Shape folded(Shape shape) {
    while (shape.size() < 4) shape.insert_at(0, 1);
    for (; shape.size() > 4; shape.erase_at(0)) shape[1] *= shape[0];
    return shape;
  }
  static NodePtr operand(const Tensor& tensor, const Shape& shape) {
    return node_of(reshape(expand(tensor.detach(), shape), folded(shape)));
  }

  Shape batch_;
  std::int64_t queries_;
  std::int64_t keys_;
};

// Grouped-query attention: each head of `tensor` serves several of the query's.
Tensor share_heads(const Tensor& tensor, const Tensor& query) {
  SAMEBITS_CHECK(query.dim() >= 3 && tensor.dim() >= 3 && tensor.size(-3) > 0 && query.size(-3) % tensor.size(-3) == 0,
                 "{}: with enable_gqa, expected a number of heads that divides the query's, got shapes {} and {}",
                 kAttention, to_string(tensor.shape()), to_string(query.shape()));
  const std::int64_t repeats = query.size(-3) / tensor.size(-3);
  return repeats == 1 ? tensor : repeat_interleave(widened(tensor), repeats, -3);
}

Tensor run_gradient(Op op, Inputs inputs, bool causal, const Tensor& gradient, const Shape& shape) {
  std::vector<Tensor> all(inputs.begin(), inputs.end());
  all.push_back(gradient);
  return run_op({info(op).name, all, internal::Causality{causal}}, [&] {
    return Problem(inputs[kQuery], inputs[kKey], inputs[kValue]).run(op, inputs, causal, gradient, shape);
  });
}

}  // namespace

std::string internal::Causality::text(const Tensor& /*result*/) const {
  return tracing::format_arguments("is_causal={}", is_causal);
}

std::array<Tensor, 3> internal::attention_grads(Inputs inputs, bool causal, const Tensor& gradient) {
  const Problem problem(inputs[kQuery], inputs[kKey], inputs[kValue]);
  Shape sizes;
  for (const Tensor& tensor : inputs.first(3)) sizes.push_back(numel(problem.batched_like(tensor)));
  const std::vector<Tensor> parts = split_with_sizes(
      run_gradient(Op::AttentionGrad, inputs, causal, gradient, {sizes[0] + sizes[1] + sizes[2]}), sizes);
  const auto shaped = [&](std::size_t i) { return reshape(parts[i], problem.batched_like(inputs[i])); };
  return {shaped(kQuery), shaped(kKey), shaped(kValue)};
}

Tensor internal::attention_mask_grad(Inputs inputs, bool causal, const Tensor& gradient) {
  return run_gradient(Op::AttentionMaskGrad, inputs, causal, gradient,
                      Problem(inputs[kQuery], inputs[kKey], inputs[kValue]).scores_shape());
}

Tensor scaled_dot_product_attention(const Tensor& query, const Tensor& key, const Tensor& value,
                                    const AttentionOptions& options, const Generator& generator) {
  internal::check_floating(kAttention, query);
  internal::check_same_dtype(kAttention, "a key", key, query);
  internal::check_same_dtype(kAttention, "a value", value, query);
  internal::check_probability(kAttention, options.dropout_p);
  SAMEBITS_CHECK(std::min({query.dim(), key.dim(), value.dim()}) >= 2 && query.size(-1) == key.size(-1) &&
                     key.size(-2) == value.size(-2),
                 "{}: expected query [..., L, D], key [..., S, D] and value [..., S, Dv], got {}, {} and {}",
                 kAttention, to_string(query.shape()), to_string(key.shape()), to_string(value.shape()));

  std::array<Tensor, internal::kAttentionInputs> inputs{query, options.enable_gqa ? share_heads(key, query) : key,
                                                        options.enable_gqa ? share_heads(value, query) : value};
  const Problem problem(query, inputs[kKey], inputs[kValue]);
  const Shape shape = problem.batched(query.size(-2), value.size(-1));
  check_fits_memory(kAttention, query.dtype(), shape);
  if (const Tensor& mask = options.attn_mask; mask.defined()) {
    SAMEBITS_CHECK(mask.dtype() == DType::Bool || mask.dtype() == query.dtype(),
                   "{}: expected a mask of dtype bool or {}, got {}", kAttention, to_string(query.dtype()),
                   to_string(mask.dtype()));
    internal::check_broadcasts_to(kAttention, "a mask", mask.shape(), problem.scores_shape());
    inputs[kMask] = mask;
  }
  const double scale = options.scale.value_or(in_default_float_environment(
      [&] { return 1 / std::sqrt(static_cast<double>(std::max<std::int64_t>(query.size(-1), 1))); }));
  inputs[kScale] = internal::as_tensor(scale, query.dtype());
  if (options.dropout_p > 0) {
    check_fits_memory(kAttention, DType::Bool, problem.scores_shape());
    const DeviceGuard placed(query.device());
    inputs[kKept] = internal::dropout_mask(problem.scores_shape(), options.dropout_p, generator);
    inputs[kKeptScale] = internal::as_tensor(internal::dropout_scale(options.dropout_p), query.dtype());
  }
  const internal::Causality causality{options.is_causal};
  const OpCall call{.name = kAttention, .inputs = inputs, .attributes = causality, .dtype = query.dtype()};
  return run_op(call, [&] { return problem.run(Op::Attention, inputs, options.is_causal, {}, shape); });
}

}  // namespace samebits

namespace samebits::table {
namespace {

void attention_gradients(C c, std::span<Tensor> gradients) {
  std::array<Tensor, internal::kAttentionInputs> inputs;
  for (std::size_t i = 0; i < inputs.size(); ++i) inputs[i] = c.input(i);
  const bool causal = c.attributes<internal::Causality>().is_causal;
  if (c.needs(internal::kQuery) || c.needs(internal::kKey) || c.needs(internal::kValue)) {
    const std::array<Tensor, 3> three = internal::attention_grads(inputs, causal, c.grad());
    std::copy(three.begin(), three.end(), gradients.begin());
  }
  if (c.needs(internal::kMask)) gradients[internal::kMask] = internal::attention_mask_grad(inputs, causal, c.grad());
}

Tensor attend(T query, T key, T value, const OptionalTensor& mask, double dropout_p, bool is_causal,
              std::optional<double> scale, bool enable_gqa) {
  return scaled_dot_product_attention(query, key, value, {mask, dropout_p, is_causal, scale, enable_gqa});
}

}  // namespace

void declare_attention(Table& ops) {
  ops.add(kFunctional,
          "scaled_dot_product_attention(query, key, value, attn_mask=None, dropout_p=0.0, is_causal=False, *, "
          "scale=None, enable_gqa=False)",
          attend)
      .doc(
          "Attention, in [the contract's order](numerics.md#attention). Masked keys change no bit, wherever they "
          "stand.")
      .derivative(joint_rule(kAllInputs, attention_gradients))
      .traced("query key value scale attn_mask kept kept_scale");
}

}  // namespace samebits::table
