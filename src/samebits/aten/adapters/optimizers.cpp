// The fused optimizers, and the gradient scaler and clipping that can come before them. Each step is one pass over a
// parameter.

#include "samebits/aten/overloads.h"
#include "samebits/core/check.h"
#include "samebits/nn/utils.h"
#include "samebits/ops/elementwise/arithmetic.h"
#include "samebits/ops/elementwise/functions.h"
#include "samebits/ops/elementwise/logic.h"
#include "samebits/ops/reduction/reduction.h"
#include "samebits/ops/shape/creation.h"
#include "samebits/ops/shape/views.h"
#include "samebits/optim/rules.h"

namespace samebits::aten {
namespace {

double number_in(const Operand& x) { return (x.is_tensor() ? x.tensor().item() : x.scalar()).to_double(); }
bool is_set(T flag) { return flag.defined() && flag.item().to_double() != 0; }

// One call's lists, the first two of which are the parameters and their gradients. A list that the options leave
// unused is empty.
class FusedStep {
 public:
  FusedStep(std::initializer_list<const Tensors*> lists, T grad_scale) : lists_(lists), count_(lists_[0]->size()) {
    if (grad_scale.defined()) grad_scale_ = number_in(grad_scale);
    for (const Tensors* list : lists_) {
      SAMEBITS_CHECK(list->empty() || list->size() == count_, "expected lists of {} tensors, got one of {}", count_,
                     list->size());
      starts_.push_back(results_.size());
      results_.resize(results_.size() + list->size());
    }
  }

  std::size_t count() const { return count_; }
  Tensor old(std::size_t list, std::size_t i) const { return lists_[list]->empty() ? Tensor() : (*lists_[list])[i]; }
  void set(std::size_t list, std::size_t i, T value) {
    if (!lists_[list]->empty()) results_[starts_[list] + i] = value;
  }

  // Unscaled, and then also stored as such.
  Tensor gradient(std::size_t i) {
    const Tensor param = old(0, i);
    Tensor g = old(1, i);
    SAMEBITS_CHECK(param.shape() == g.shape() && param.dtype() == g.dtype(), "expected a gradient of {}{}, got {}{}",
                   to_string(param.dtype()), to_string(param.shape()), to_string(g.dtype()), to_string(g.shape()));
    if (grad_scale_) set(1, i, g = g / *grad_scale_);
    return g;
  }

  Tensors take_results() { return std::move(results_); }

 private:
  std::vector<const Tensors*> lists_;
  std::size_t count_;
  std::optional<double> grad_scale_;
  std::vector<std::size_t> starts_;
  Tensors results_;
};

template <bool kDecouplesDecay>
Tensors fused_adam(const Tensors& params, const Tensors& grads, const Tensors& exp_avgs, const Tensors& exp_avg_sqs,
                   const Tensors& max_exp_avg_sqs, const Tensors& steps, const Operand& lr, double beta1, double beta2,
                   double weight_decay, double eps, bool amsgrad, bool maximize, Optional grad_scale,
                   Optional found_inf) {
  if (is_set(found_inf)) return {};
  const optim::AdamOptions options{number_in(lr), {beta1, beta2}, eps, weight_decay, amsgrad,
                                   maximize,      kDecouplesDecay};
  FusedStep step({&params, &grads, &exp_avgs, &exp_avg_sqs, &max_exp_avg_sqs}, grad_scale);
  for (std::size_t i = 0; i < step.count(); ++i) {
    const optim::AdamValues next = optim::adam_formula({params[i], step.old(2, i), step.old(3, i), step.old(4, i)},
                                                       step.gradient(i), number_in(steps.at(i)), options);
    step.set(0, i, next.param);
    step.set(2, i, next.exp_avg);
    step.set(3, i, next.exp_avg_sq);
    step.set(4, i, next.max_exp_avg_sq);
  }
  return step.take_results();
}

Tensors fused_sgd(const Tensors& params, const Tensors& grads, const Tensors& momentum_buffers, double weight_decay,
                  double momentum, const Operand& lr, double dampening, bool nesterov, bool maximize,
                  bool is_first_step, Optional grad_scale, Optional found_inf) {
  if (is_set(found_inf)) return {};
  const optim::SGDOptions options{.lr = number_in(lr),
                                  .momentum = momentum,
                                  .dampening = dampening,
                                  .weight_decay = weight_decay,
                                  .nesterov = nesterov,
                                  .maximize = maximize};
  FusedStep step({&params, &grads, &momentum_buffers}, grad_scale);
  for (std::size_t i = 0; i < step.count(); ++i) {
    const optim::SGDValues next =
        optim::sgd_formula({params[i], step.old(2, i)}, step.gradient(i), is_first_step, options);
    step.set(0, i, next.param);
    step.set(2, i, next.momentum_buffer);
  }
  return step.take_results();
}

Tensors fused_adagrad(const Tensors& params, const Tensors& grads, const Tensors& sums, const Tensors& steps,
                      const Operand& lr, double lr_decay, double weight_decay, double eps, bool maximize,
                      Optional grad_scale, Optional found_inf) {
  if (is_set(found_inf)) return {};
  FusedStep step({&params, &grads, &sums}, grad_scale);
  for (std::size_t i = 0; i < step.count(); ++i) {
    Tensor g = maximize ? -step.gradient(i) : step.gradient(i);
    if (weight_decay != 0) g = fma(weight_decay, params[i], g);
    const Tensor total = fma(g, g, step.old(2, i));
    const double step_size = -number_in(lr) / (1 + (number_in(steps.at(i)) - 1) * lr_decay);
    step.set(0, i, fma(step_size, g / (sqrt(total) + eps), params[i]));
    step.set(2, i, total);
  }
  return step.take_results();
}

Tensors unscaled_and_checked(const Tensors& grads, T found_inf, T inverse_scale) {
  Tensors results;
  Tensor found = found_inf;
  for (T g : grads) {
    found = where(all(isfinite(g)), found, 1);
    results.push_back(g * reshape(inverse_scale, {}));
  }
  results.push_back(found);
  return results;
}

Tensors updated_scale(T scale, T successes, T found_inf, double growth, double backoff, std::int64_t interval) {
  if (is_set(found_inf)) return {scale * backoff, zeros_like(successes)};
  if (successes.item().to_int() + 1 != interval) return {scale, successes + 1};
  return {where(isfinite(scale * growth), scale * growth, scale), zeros_like(successes)};
}

}  // namespace

void add_optimizer_adapters(Overloads& all) {
  all.add("_fused_adam_ _fused_adam_.tensor_lr", kPlain, fused_adam<false>);
  all.add("_fused_adamw_ _fused_adamw_.tensor_lr", kPlain, fused_adam<true>);
  all.add("_fused_sgd_ _fused_sgd_.tensor_lr", kPlain, fused_sgd);
  all.add("_fused_adagrad_ _fused_adagrad_.tensor_lr", kPlain, fused_adagrad);
  all.add("_amp_foreach_non_finite_check_and_unscale_", kPlain, unscaled_and_checked);
  all.add("_amp_update_scale_", kPlain, updated_scale);
  all.add("samebits::total_norm", kStored, nn::utils::detail::joint_norm);
  all.add("samebits::clip_factor", kStored, nn::utils::detail::clip_factor);
}

}  // namespace samebits::aten
