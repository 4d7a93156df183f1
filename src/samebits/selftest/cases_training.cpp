// Cases for the optimizers, clipping, schedules and the other kinds of derivative.

#include "samebits/autograd/backward.h"
#include "samebits/autograd/forward_ad.h"
#include "samebits/nn/utils.h"
#include "samebits/ops/elementwise/activation.h"
#include "samebits/ops/elementwise/arithmetic.h"
#include "samebits/ops/elementwise/functions.h"
#include "samebits/ops/linalg/matmul.h"
#include "samebits/ops/nn/attention.h"
#include "samebits/ops/nn/normalization.h"
#include "samebits/ops/reduction/reduction.h"
#include "samebits/ops/shape/creation.h"
#include "samebits/ops/shape/views.h"
#include "samebits/optim/lr_scheduler.h"
#include "samebits/optim/optimizer.h"
#include "samebits/selftest/case.h"

namespace samebits::selftest {
namespace {

// `start` after a step for each row of `gradients`.
template <class Options>
Tensor stepped(const Tensor& start, const Tensor& gradients, const Options& options) {
  const Tensor parameter = clone(start).requires_grad_();
  optim::Optimizer<Options> optimizer({parameter}, options);
  for (const Tensor& row : unbind(gradients)) {
    parameter.set_grad(clone(row));
    optimizer.step();
  }
  return parameter.detach();
}
constexpr auto sgd = stepped<optim::SGDOptions>;
constexpr auto adam = stepped<optim::AdamOptions>;
constexpr auto adamw = stepped<optim::AdamWOptions>;

// Two gradients after clipping, and their norm before.
std::vector<Tensor> clipped_by_norm(const Tensor& first, const Tensor& second, double norm_type) {
  const std::vector parameters{zeros_like(first).requires_grad_(), zeros_like(second).requires_grad_()};
  parameters[0].set_grad(clone(first));
  parameters[1].set_grad(clone(second));
  const Tensor total = nn::utils::clip_grad_norm_(parameters, 7.0, norm_type);
  return {parameters[0].grad(), parameters[1].grad(), total};
}

std::vector<Tensor> running_statistics(const Tensor& input, const Tensor& mean, const Tensor& variance) {
  std::vector running{clone(mean), clone(variance)};
  batch_norm(input, running[0], running[1], {}, {}, true, 0.3);
  return running;
}

Tensor scheduled_rates() {
  using namespace optim::lr_scheduler;
  optim::SGD optimizer({zeros({1}).requires_grad_()}, {.lr = 0.3});
  const SequentialLR schedule{{LinearLR{0.1, 0.9, 7}, CosineAnnealingLR{23, 0.01}, StepLR{3, 0.7}}, {9, 31}};
  LRScheduler scheduler(optimizer, schedule);
  std::vector<double> rates(41);
  for (double& rate : rates) {
    rate = scheduler.get_last_lr()[0];
    scheduler.step();
  }
  return tensor(rates);
}

// Of the sum of the output's squares and cubes.
Tensor gradient(const Tensor& output, const Tensor& input) {
  return autograd::grad({sum(square(output) * (output + 1))}, {input}, {}, {.create_graph = true})[0];
}

Tensor tangent_of_gelu_product(const Tensor& left, const Tensor& right) {
  const forward_ad::DualLevelGuard level;
  return forward_ad::unpack_dual(gelu(matmul(forward_ad::make_dual(left, cos(left)), right))).tangent;
}

}  // namespace

void add_training_cases(CaseList& list) {
  list.add(kFloats, {{constant(real({67})), constant(real({5, 67}))}},
           {SAMEBITS_CASE(sgd(a, b, {.lr = 0.1})),
            SAMEBITS_CASE(sgd(a, b, {.lr = 0.1, .momentum = 0.9, .weight_decay = 0.1, .nesterov = true})),
            SAMEBITS_CASE(adam(a, b, {.lr = 0.1, .weight_decay = 0.1, .amsgrad = true})),
            SAMEBITS_CASE(adamw(a, b, {.lr = 0.1})), SAMEBITS_CASE(clipped_by_norm(a, b, 2.0)),
            SAMEBITS_CASE(clipped_by_norm(a, b, 1.5))});
  list.add(kWideFloats, {{constant(real({3, 6, 5})), constant(real({6})), constant(positive({6}))}},
           {SAMEBITS_CASE(running_statistics(a, b, c))});
  list.add(kOnlyFloat32, {{}}, {SAMEBITS_CASE(scheduled_rates())});
  // Their own gradients are second derivatives.
  list.add(kWideFloats, {{real({5, 9}), real({9, 7})}},
           {SAMEBITS_CASE(gradient(softmax(tanh(matmul(a, b)), 1), a)),
            SAMEBITS_CASE(gradient(layer_norm(matmul(a, b), {7}), a)), SAMEBITS_CASE(tangent_of_gelu_product(a, b))});
  list.add(kWideFloats, {{unit({2, 5, 9}), unit({2, 5, 9})}},
           {SAMEBITS_CASE(gradient(scaled_dot_product_attention(a, b, b, {.is_causal = true}), a))});
}

}  // namespace samebits::selftest
