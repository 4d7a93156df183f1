#include "samebits/nn/utils.h"

#include <cmath>
#include <unordered_set>

#include "samebits/core/check.h"
#include "samebits/core/float_environment.h"
#include "samebits/core/thread_state.h"
#include "samebits/ops/elementwise/arithmetic.h"
#include "samebits/ops/elementwise/functions.h"
#include "samebits/ops/reduction/ordering.h"
#include "samebits/ops/reduction/reduction.h"
#include "samebits/ops/shape/arrange.h"
#include "samebits/ops/shape/creation.h"
#include "samebits/tensor/tracing.h"
#include "samebits/tensor/widening.h"
#include "samebits/tensor/write.h"

namespace samebits::nn::utils {
namespace {

// Each gradient once, and none without elements.
std::vector<Tensor> gradients_of(const std::vector<Tensor>& parameters) {
  std::vector<Tensor> gradients;
  std::unordered_set<const TensorImpl*> seen;
  for (const Tensor& parameter : parameters) {
    const Tensor grad = parameter.grad();
    if (grad.defined() && grad.numel() > 0 && seen.insert(&grad.impl()).second) gradients.push_back(grad);
  }
  return gradients;
}

// One tensor's share of the norm, before the root.
Tensor share_of(const Tensor& gradient, double p) {
  if (gradient.is_complex()) return share_of(abs(gradient), p);
  if (p == 2) return sum(gradient * gradient);
  if (std::isinf(p)) return amax(abs(gradient));
  return sum(p == 1 ? abs(gradient) : pow(abs(gradient), p));
}

DType joint_type(const std::vector<Tensor>& gradients) {
  DType dtype = gradients.empty() ? DType::Float32 : gradients[0].dtype();
  for (const Tensor& gradient : gradients) dtype = promote_types(dtype, gradient.dtype());
  return real_type(dtype);
}

}  // namespace

Tensor detail::joint_norm(const std::vector<Tensor>& gradients, double p) {
  if (gradients.empty()) return zeros({});
  const DType dtype = compute_type(joint_type(gradients));
  std::vector<Tensor> shares;
  shares.reserve(gradients.size());
  for (const Tensor& gradient : gradients) {
    shares.push_back(to(share_of(widened(gradient), p), gradients[0].device(), dtype));
  }
  if (std::isinf(p)) return amax(stack(shares));
  Tensor total = sum(sort(stack(shares)).values);
  if (p == 1) return total;
  return p == 2 ? sqrt(total) : pow(total, in_default_float_environment([&] { return 1 / p; }));
}

Tensor detail::clip_factor(const Tensor& norm, double max_norm) {
  constexpr double kEpsilon = 1e-6;
  return minimum(max_norm / (widened(norm) + kEpsilon), 1.0);
}

Tensor clip_grad_norm_(const std::vector<Tensor>& parameters, double max_norm, double norm_type,
                       bool error_if_nonfinite) {
  SAMEBITS_CHECK_AS(ValueError, max_norm >= 0, "clip_grad_norm_: expected a max_norm of at least 0, got {}", max_norm);
  SAMEBITS_CHECK_AS(ValueError, norm_type > 0, "clip_grad_norm_: expected a positive norm_type or inf, got {}",
                    norm_type);
  const NoGradGuard untracked;
  Transaction writes;
  const std::vector<Tensor> gradients = gradients_of(parameters);
  const Tensor total = detail::joint_norm(gradients, norm_type);
  SAMEBITS_CHECK(!error_if_nonfinite || std::isfinite(tracing::unrecorded_item(total).to_double()),
                 "clip_grad_norm_: the gradients' norm of order {} is non-finite ({}), so they cannot be clipped",
                 norm_type, total.item().to_string());
  const Tensor scale = detail::clip_factor(total, max_norm);
  for (const Tensor& gradient : gradients) {
    writes.write("clip_grad_norm_", gradient, gradient * to(scale, gradient.device(), compute_type(gradient.dtype())));
  }
  writes.commit();
  return to(total, joint_type(gradients));
}

void clip_grad_value_(const std::vector<Tensor>& parameters, double clip_value) {
  SAMEBITS_CHECK_AS(ValueError, clip_value >= 0, "clip_grad_value_: expected a clip_value of at least 0, got {}",
                    clip_value);
  const NoGradGuard untracked;
  Transaction writes;
  for (const Tensor& gradient : gradients_of(parameters)) {
    writes.write("clip_grad_value_", gradient, clamp(gradient, -clip_value, clip_value));
  }
  writes.commit();
}

}  // namespace samebits::nn::utils
