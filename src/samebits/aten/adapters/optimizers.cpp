// The fused optimizers, and the gradient scaler and clipping that can come before them. Each step is one pass over a
// parameter.

#include <cstring>

#include "samebits/aten/kernel.h"
#include "samebits/core/check.h"
#include "samebits/core/float_environment.h"
#include "samebits/nn/utils.h"
#include "samebits/ops/elementwise/arithmetic.h"
#include "samebits/ops/elementwise/functions.h"
#include "samebits/ops/elementwise/logic.h"
#include "samebits/ops/reduction/reduction.h"
#include "samebits/ops/shape/arrange.h"
#include "samebits/ops/shape/creation.h"
#include "samebits/ops/shape/views.h"
#include "samebits/optim/rules.h"
#include "samebits/tensor/widening.h"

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

  optim::AdamValues old_adam(std::size_t i) const { return {old(0, i), old(2, i), old(3, i), old(4, i)}; }
  void set_adam(std::size_t i, const optim::AdamValues& next) {
    set(0, i, next.param);
    set(2, i, next.exp_avg);
    set(3, i, next.exp_avg_sq);
    set(4, i, next.max_exp_avg_sq);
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
    step.set_adam(i, optim::adam_formula(step.old_adam(i), step.gradient(i), number_in(steps.at(i)), options));
  }
  return step.take_results();
}

// As fused_adam for parameters at one step, whose factors are the elements of a tensor.
Tensors adam_by_factors(const Tensors& params, const Tensors& grads, const Tensors& exp_avgs,
                        const Tensors& exp_avg_sqs, const Tensors& max_exp_avg_sqs, T factors, bool decays,
                        bool amsgrad, bool maximize, bool decouples_decay) {
  const optim::AdamOptions flags{0, {0, 0}, 0, decays ? 1.0 : 0.0, amsgrad, maximize, decouples_decay};
  const Tensors f = unbind(factors, 0);
  const optim::AdamFactors<Operand> now{f[0], f[1], f[2], f[3], f[4], f[5], f[6], f[7], f[8]};
  FusedStep step({&params, &grads, &exp_avgs, &exp_avg_sqs, &max_exp_avg_sqs}, {});
  for (std::size_t i = 0; i < step.count(); ++i) {
    step.set_adam(i, optim::adam_formula(step.old_adam(i), step.gradient(i), now, flags));
  }
  return step.take_results();
}

std::optional<float> float_in(const TensorRef& tensor) {
  if (tensor.type.native() != DType::Float32 || numel(tensor.shape) != 1 || tensor.data == nullptr) return {};
  float value = 0;
  std::memcpy(&value, tensor.data, sizeof(value));
  return value;
}

// The count that every parameter has, if they agree and all compute in float32.
std::optional<float> common_step(const Argument& parameters, const Argument& counts) {
  const auto* params = std::get_if<std::vector<TensorRef>>(&parameters);
  const auto* steps = std::get_if<std::vector<TensorRef>>(&counts);
  if (params == nullptr || steps == nullptr || params->size() != steps->size()) return {};
  const std::optional<float> step = float_in(steps->front());
  for (std::size_t i = 0; i < params->size(); ++i) {
    const std::optional<DType> dtype = (*params)[i].type.native();
    if (!dtype || compute_type(*dtype) != DType::Float32 || float_in((*steps)[i]) != step) return {};
  }
  return step;
}

// The factors change with every step, which would keep the call out of the call cache. In a tensor they don't.
template <bool kDecouplesDecay>
bool cached_adam(Arguments in, Caller& caller) {
  enum : std::uint8_t { kSteps = 5, kRate, kBeta1, kBeta2, kDecay, kEps, kAmsgrad, kMaximize, kGradScale, kFoundInf };
  static const auto* const kernel =
      new Kernel(*new Overload{kPlain, adam_by_factors}, {.input_count = 10, .written = {0, 1, 2, 3, 4}});
  const auto is_number = [](const Argument& argument) { return std::holds_alternative<Scalar>(argument); };
  const std::optional<float> step = common_step(in[0], in[kSteps]);
  const bool is_scaled = in[kGradScale].index() != 0 || in[kFoundInf].index() != 0;
  if (!step || is_scaled || !std::all_of(&in[kRate], &in[kGradScale], is_number)) return false;
  const auto number = [&](std::size_t i) { return std::get<Scalar>(in[i]).to_double(); };
  const optim::AdamFactors<double> now =
      optim::adam_factors(*step, {number(kRate), {number(kBeta1), number(kBeta2)}, number(kEps), number(kDecay)});
  std::array<float, sizeof(now) / sizeof(double)> factors = in_default_float_environment([&] {
    const auto wide = std::bit_cast<std::array<double, sizeof(now) / sizeof(double)>>(now);
    std::array<float, wide.size()> narrow{};
    std::transform(wide.begin(), wide.end(), narrow.begin(), [](double x) { return static_cast<float>(x); });
    return narrow;
  });
  const TensorRef held{reinterpret_cast<std::byte*>(factors.data()),
                       ScalarType::of(DType::Float32),
                       Device::Cpu,
                       {std::ssize(factors)},
                       {1}};
  const std::array<Argument, 10> arguments{in[0],
                                           in[1],
                                           in[2],
                                           in[3],
                                           in[4],
                                           held,
                                           Scalar(number(kDecay) != 0),
                                           in[kAmsgrad],
                                           in[kMaximize],
                                           Scalar(kDecouplesDecay)};
  kernel->run(arguments, caller);
  return true;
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

Tensors counted(const Tensors& counts) {
  Tensors next;
  for (T count : counts) next.push_back(count + 1);
  return next;
}

// Each product is taken in the type that its gradient computes in.
Tensors scaled(const Tensors& gradients, T factor) {
  Tensors products;
  for (T gradient : gradients) products.push_back(widened(gradient) * to(factor, compute_type(gradient.dtype())));
  return products;
}

// Most steps need no clipping, and then nothing is read or written.
bool scales_by_one(Arguments arguments, Caller& /*caller*/) {
  const auto* factor = std::get_if<TensorRef>(&arguments[1]);
  return factor != nullptr && float_in(*factor) == 1.0F;
}

}  // namespace

void add_optimizer_adapters(Overloads& all) {
  all.add("_fused_adam_ _fused_adam_.tensor_lr",
          {.traits = kPlain, .function = fused_adam<false>, .shortcut = cached_adam<false>});
  all.add("_fused_adamw_ _fused_adamw_.tensor_lr",
          {.traits = kPlain, .function = fused_adam<true>, .shortcut = cached_adam<true>});
  all.add("_fused_sgd_ _fused_sgd_.tensor_lr", kPlain, fused_sgd);
  all.add("_fused_adagrad_ _fused_adagrad_.tensor_lr", kPlain, fused_adagrad);
  all.add("_amp_foreach_non_finite_check_and_unscale_", kPlain, unscaled_and_checked);
  all.add("_amp_update_scale_", kPlain, updated_scale);
  all.add("samebits::count_step_", kStored, counted);
  all.add("samebits::scale_", {.traits = kStored, .function = scaled, .shortcut = scales_by_one});
  all.add("samebits::total_norm", kStored, nn::utils::detail::joint_norm);
  all.add("samebits::clip_factor", kStored, nn::utils::detail::clip_factor);
}

}  // namespace samebits::aten
