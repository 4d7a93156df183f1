#include <bit>
#include <cmath>

#include "samebits/aten/gradients.h"
#include "samebits/aten/layouts.h"
#include "samebits/aten/overloads.h"
#include "samebits/core/check.h"
#include "samebits/ops/elementwise/arithmetic.h"
#include "samebits/ops/elementwise/logic.h"
#include "samebits/ops/internal/operands.h"
#include "samebits/ops/linalg/matmul.h"
#include "samebits/ops/nn/attention.h"
#include "samebits/ops/reduction/reduction.h"
#include "samebits/ops/shape/arrange.h"
#include "samebits/ops/shape/creation.h"
#include "samebits/ops/shape/views.h"
#include "samebits/tensor/widening.h"

namespace samebits::aten {
namespace {

using StateBytes = std::array<std::byte, sizeof(Generator::State)>;

// If [batch, heads, rows, width] has the heads of a row together in `model`, as after a projection, so does the result.
Tensor like_heads(T result, T model) {
  const bool heads_inside = result.dim() == 4 && model.dim() == 4 && model.strides()[1] < model.strides()[2];
  return heads_inside ? arranged(result, {0, 2, 1, 3}) : with_strides(result, contiguous_strides(result.shape()));
}

// In decoding, the heads that share a key and a value can be rows of one head, which spares copies of the cache. A
// row's result does not depend on the other rows.
bool suits_heads_as_rows(T q, T k, T v, T mask) {
  if (q.dim() != 4 || k.dim() != 4 || v.dim() != 4 || q.size(2) != 1 || k.size(1) != v.size(1)) return false;
  const bool is_mask_shared = !mask.defined() || (mask.dim() == 4 && mask.size(1) == 1 && mask.size(2) == 1);
  return is_mask_shared && k.size(1) > 0 && q.size(1) > k.size(1) && q.size(1) % k.size(1) == 0;
}

// A mask that is added may be float32, whatever the query's dtype.
Tensor mask_for(T query, T mask) {
  return mask.defined() && mask.is_floating_point() && query.dtype() == DType::Float64 ? to(mask, DType::Float64)
                                                                                       : widened(mask);
}

// Also returns the state that the dropout was drawn from. The layout is that of PyTorch's choice of kernel.
Tensors attention_forward(T q, T k, T v, Optional mask, double p, bool causal, std::optional<double> scale,
                          bool shares_heads) {
  if (shares_heads && !causal && p == 0 && suits_heads_as_rows(q, k, v, mask)) {
    const Tensor rows = reshape(q, {q.size(0), k.size(1), q.size(1) / k.size(1), q.size(3)});
    Tensors results = attention_forward(rows, k, v, mask, 0, false, scale, false);
    results[0] = like_heads(reshape(results[0], {results[0].size(0), q.size(1), 1, v.size(3)}), q);
    return results;
  }
  const auto attend = [&](const Generator& generator) {
    const AttentionOptions options{mask_for(q, mask), p, causal, scale, shares_heads};
    return to(scaled_dot_product_attention(widened(q), widened(k), widened(v), options, generator), q.dtype());
  };
  const Shape state_shape{sizeof(StateBytes)};
  if (p == 0) return {like_heads(attend(default_generator()), q), zeros(state_shape, DType::UInt8)};
  const Generator generator = caller().draw();
  const Tensor state = from_bytes(std::bit_cast<StateBytes>(generator.get_state()), state_shape, DType::UInt8);
  return {contiguous(attend(generator)), state};
}

Tensors attention_derivative(const Tensors& operands, std::int64_t order, const Shape& needed, T state, double p,
                             bool causal, std::optional<double> scale, bool shares_heads) {
  const Generator generator;
  if (p > 0) {
    StateBytes bytes;
    state.copy_to(bytes);
    generator.set_state(std::bit_cast<Generator::State>(bytes));
  }
  const auto forward = [&](const Tensors& in) {
    SAMEBITS_CHECK(in.size() == 4, "attention: expected a query, a key, a value and a mask, got {} tensors", in.size());
    const Tensor mask = mask_for(in[0], in[3]);
    return scaled_dot_product_attention(widened(in[0]), widened(in[1]), widened(in[2]),
                                        {mask, p, causal, scale, shares_heads}, generator);
  };
  Tensors found = derivative(forward, order, operands, needed);
  for (std::size_t i = 0, next = 0; i < needed.size(); ++i) {
    if (needed[i] == 0 || !operands[i].defined()) continue;
    found[next] = like_heads(found[next], operands[i]);
    ++next;
  }
  return found;
}

// PyTorch's own kernel, which programs seldom call, also gives the logsumexp of each row of scores.
Tensors flash_forward(T q, T k, T v, double p, bool causal, Optional mask, std::optional<double> scale) {
  if (p > 0) throw NotCovered("with dropout");
  const Tensor result = attention_forward(q, k, v, mask, 0, causal, scale, true)[0];
  const Tensor keys = repeat_interleave(widened(k), q.size(1) / k.size(1), 1);
  Tensor scores =
      matmul(widened(q), transpose(keys, -2, -1)) * scale.value_or(1 / std::sqrt(static_cast<double>(q.size(-1))));
  if (mask.defined()) scores = scores + mask;
  if (causal) scores = where(tril(ones({q.size(-2), k.size(-2)}, DType::Bool)), scores, -internal::kInfinity);
  const Tensor totals = logsumexp(scores, {-1});
  return {result, arranged(where(eq(totals, -internal::kInfinity), 0, totals), {0, 2, 1})};
}

Tensors flash_backward(T g, T q, T k, T v, Ignored /*result*/, Ignored /*totals*/, double p, bool causal, Optional mask,
                       std::optional<double> scale) {
  if (p > 0) throw NotCovered("with dropout");
  return attention_derivative({q, k, v, mask, g}, 1, {1, 1, 1, 0}, {}, 0, causal, scale, true);
}

}  // namespace

void add_attention_adapters(Overloads& all) {
  all.add("samebits::attention", kMoving, attention_forward);
  all.add("samebits::attention_derivative", kMoving, attention_derivative);
  all.add("_scaled_dot_product_flash_attention_for_cpu", kMoving, flash_forward);
  all.add("_scaled_dot_product_flash_attention_for_cpu_backward", kArranged, flash_backward);
}

}  // namespace samebits::aten
