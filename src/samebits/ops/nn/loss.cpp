#include "samebits/ops/nn/loss.h"

#include "samebits/core/check.h"
#include "samebits/core/float_environment.h"
#include "samebits/ops/elementwise/activation.h"
#include "samebits/ops/elementwise/arithmetic.h"
#include "samebits/ops/elementwise/functions.h"
#include "samebits/ops/elementwise/logic.h"
#include "samebits/ops/indexing/indexing.h"
#include "samebits/ops/internal/moments.h"
#include "samebits/ops/internal/operands.h"
#include "samebits/ops/internal/placement.h"
#include "samebits/ops/nn/loss_reduction.h"
#include "samebits/ops/reduction/reduction.h"
#include "samebits/ops/shape/creation.h"
#include "samebits/ops/shape/views.h"
#include "samebits/ops/table/table.h"
#include "samebits/tensor/gate.h"
#include "samebits/tensor/tracing.h"

namespace samebits {

Tensor internal::reduced_loss(const Tensor& losses, Reduction reduction) {
  if (reduction == Reduction::None) return losses;
  return reduction == Reduction::Mean ? precise_mean(losses) : precise_sum(losses);
}

std::string_view internal::name_of(Reduction reduction) {
  return reduction == Reduction::None ? "none" : (reduction == Reduction::Mean ? "mean" : "sum");
}

namespace {

using internal::name_of;
using internal::reduced_loss;

Tensor weighted(const Tensor& losses, const Tensor& weight) { return weight.defined() ? losses * weight : losses; }

std::int64_t class_axis(const Tensor& input) { return input.dim() == 1 ? 0 : 1; }

// Class weights in the shape that broadcasts against the input.
Tensor per_class(const Tensor& weight, const Tensor& input) {
  if (!weight.defined()) return weight;
  Shape shape(input.shape().size(), 1);
  shape[class_axis(input)] = weight.numel();
  return reshape(weight, shape);
}

// Returns the number of classes.
std::int64_t check_scores(std::string_view op, const Tensor& input, const Tensor& weight) {
  internal::check_floating(op, input);
  SAMEBITS_CHECK_AS(ValueError, input.dim() >= 1 && input.size(class_axis(input)) > 0,
                    "{}: expected an input of [C] or [N, C, ...] with at least one class, got shape {}", op,
                    to_string(input.shape()));
  const std::int64_t classes = input.size(class_axis(input));
  internal::check_same_dtype(op, "a weight", weight, input);
  SAMEBITS_CHECK(!weight.defined() || weight.shape() == Shape{classes},
                 "{}: expected one weight for each of the {} classes, got shape {}", op, classes,
                 to_string(weight.shape()));
  return classes;
}

Tensor checked_labels(std::string_view op, const Tensor& input, const Tensor& target, const ClassLossOptions& options) {
  const std::int64_t classes = check_scores(op, input, options.weight);
  Shape shape = input.shape();
  shape.erase_at(class_axis(input));
  SAMEBITS_CHECK_AS(ValueError, target.shape() == shape || (shape.empty() && target.numel() == 1),
                    "{}: expected a target of shape {} for an input of {}, got {}", op, to_string(shape),
                    to_string(input.shape()), to_string(target.shape()));
  const Tensor labels = target.dtype() == DType::UInt8 ? to(target, DType::Int64) : target;
  return reshape(internal::checked_indices(op, "target", labels, classes, options.ignore_index), shape);
}

struct LabelLoss {
  std::int64_t ignore_index;
  Reduction reduction;
  double smoothing;

  Tensor run(std::string_view op, const Tensor& input, const Tensor& target, const ClassLossOptions& options,
             const Formula& formula) const {
    const Tensor labels = checked_labels(op, input, target, options);
    tracing::arguments("ignore_index={}, reduction='{}', label_smoothing={}", ignore_index, name_of(reduction),
                       smoothing);
    return run_formula(op, {input, labels, options.weight}, formula);
  }

  Tensor operator()(const Tensor& log_probabilities, const Tensor& labels, const Tensor& weight) const {
    const std::int64_t axis = class_axis(log_probabilities);
    const Tensor counted = ne(labels, ignore_index);
    const Tensor index = unsqueeze(where(counted, labels, 0), axis);
    const auto pick = [&](const Tensor& by_class) {
      return squeeze(internal::take(expand(by_class, log_probabilities.shape()), axis, index), {axis});
    };
    const Tensor class_weight = per_class(weight, log_probabilities);
    const Tensor label_weight = weight.defined() ? pick(class_weight) : Tensor();

    Tensor losses = -weighted(pick(log_probabilities), label_weight);
    if (smoothing > 0) {
      const Tensor uniform = -mean(weighted(log_probabilities, class_weight), {axis});
      losses = losses * in_default_float_environment([&] { return 1 - smoothing; }) + uniform * smoothing;
    }
    losses = where(counted, losses, 0);
    if (reduction != Reduction::Mean) return reduced_loss(losses, reduction);
    const Tensor shares = weight.defined() ? where(counted, label_weight, 0) : to(counted, losses.dtype());
    return internal::precise_sum(losses) / internal::precise_sum(shares);
  }
};

Tensor soft_cross_entropy(const Tensor& input, const Tensor& target, const ClassLossOptions& options,
                          double smoothing) {
  const std::int64_t classes = check_scores("cross_entropy", input, options.weight);
  SAMEBITS_CHECK(options.ignore_index < 0, "cross_entropy: ignore_index needs class indices, but the target is {}",
                 to_string(target.dtype()));
  const double kept = in_default_float_environment([&] { return 1 - smoothing; });
  const double spread = in_default_float_environment([&] { return smoothing / static_cast<double>(classes); });
  return run_formula("cross_entropy", {input, target, options.weight}, [=, reduction = options.reduction](Inputs in) {
    const std::int64_t axis = class_axis(in[0]);
    const Tensor probabilities = smoothing > 0 ? in[1] * kept + spread : in[1];
    return reduced_loss(-sum(weighted(log_softmax(in[0], axis) * probabilities, per_class(in[2], in[0])), {axis}),
                        reduction);
  });
}

// A loss that is `penalty(input - target)` for each element. `knee` is where that changes from square to linear, or 0.
template <class Penalty>
Tensor distance_loss(std::string_view op, const Tensor& input, const Tensor& target, Reduction reduction, double knee,
                     Penalty penalty) {
  SAMEBITS_CHECK(is_floating(result_type(input, target)), "{}: expected floating-point tensors, got {} and {}", op,
                 to_string(input.dtype()), to_string(target.dtype()));
  internal::broadcast_shape(op, input.shape(), target.shape());
  if (knee > 0) {
    tracing::arguments("reduction='{}', {}={}", name_of(reduction),
                       std::string_view(op == "huber_loss" ? "delta" : "beta"), knee);
  } else {
    tracing::arguments("reduction='{}'", name_of(reduction));
  }
  return run_formula(op, {input, target}, [=](Inputs in) {
    const DType dtype = result_type(in[0], in[1]);  // a target may be a mask, which cannot be subtracted as it is
    const auto number = [&](const Tensor& x) { return x.dtype() == DType::Bool ? to(x, dtype) : x; };
    return reduced_loss(penalty(number(in[0]) - number(in[1])), reduction);
  });
}

void check_binary(std::string_view op, const Tensor& input, const Tensor& target, const Tensor& weight) {
  internal::check_floating(op, input);
  internal::check_floating(op, target);
  SAMEBITS_CHECK_AS(ValueError, target.shape() == input.shape(),
                    "{}: expected a target of the input's shape {}, got {}", op, to_string(input.shape()),
                    to_string(target.shape()));
  if (weight.defined()) internal::check_broadcasts_to(op, "a weight", weight.shape(), input.shape());
}

void check_unit_interval(std::string_view what, const Tensor& values) {
  const tracing::Pause own_check;
  const Tensor inside = all(bitwise_and(ge(values, 0), le(values, 1)));
  SAMEBITS_CHECK(inside.item().to_int() != 0, "binary_cross_entropy: expected {} from 0 to 1, got values from {} to {}",
                 what, min(values).item().to_string(), max(values).item().to_string());
}

}  // namespace

Tensor nll_loss(const Tensor& input, const Tensor& target, const ClassLossOptions& options) {
  const LabelLoss loss{options.ignore_index, options.reduction, 0};
  return loss.run("nll_loss", input, target, options, [=](Inputs in) { return loss(in[0], in[1], in[2]); });
}

Tensor cross_entropy(const Tensor& input, const Tensor& target, const ClassLossOptions& options,
                     double label_smoothing) {
  SAMEBITS_CHECK(label_smoothing >= 0 && label_smoothing <= 1,
                 "cross_entropy: expected label_smoothing from 0 to 1, got {}", label_smoothing);
  if (target.is_floating_point() && target.shape() == input.shape()) {
    return soft_cross_entropy(input, target, options, label_smoothing);
  }
  const LabelLoss loss{options.ignore_index, options.reduction, label_smoothing};
  return loss.run("cross_entropy", input, target, options,
                  [=](Inputs in) { return loss(log_softmax(in[0], class_axis(in[0])), in[1], in[2]); });
}

Tensor mse_loss(const Tensor& input, const Tensor& target, Reduction reduction) {
  return distance_loss("mse_loss", input, target, reduction, 0, [](const Tensor& d) { return square(d); });
}

Tensor l1_loss(const Tensor& input, const Tensor& target, Reduction reduction) {
  return distance_loss("l1_loss", input, target, reduction, 0, [](const Tensor& d) { return abs(d); });
}

Tensor smooth_l1_loss(const Tensor& input, const Tensor& target, Reduction reduction, double beta) {
  SAMEBITS_CHECK(beta >= 0, "smooth_l1_loss: expected a beta of at least 0, got {}", beta);
  if (beta == 0) return l1_loss(input, target, reduction);
  const double half = in_default_float_environment([&] { return beta / 2; });
  return distance_loss("smooth_l1_loss", input, target, reduction, beta, [=](const Tensor& d) {
    const Tensor size = abs(d);
    const Tensor near = lt(size, beta);
    return where(near, square(where(near, d, 0)) * 0.5 / beta, size - half);
  });
}

Tensor huber_loss(const Tensor& input, const Tensor& target, Reduction reduction, double delta) {
  SAMEBITS_CHECK(delta > 0, "huber_loss: expected a delta greater than 0, got {}", delta);
  const double half = in_default_float_environment([&] { return delta / 2; });
  return distance_loss("huber_loss", input, target, reduction, delta, [=](const Tensor& d) {
    const Tensor size = abs(d);
    const Tensor near = lt(size, delta);
    return where(near, square(where(near, d, 0)) * 0.5, (size - half) * delta);
  });
}

Tensor binary_cross_entropy(const Tensor& input, const Tensor& target, const Tensor& weight, Reduction reduction) {
  check_binary("binary_cross_entropy", input, target, weight);
  internal::check_same_dtype("binary_cross_entropy", "a target", target, input);
  check_unit_interval("an input", input);
  check_unit_interval("a target", target);
  return run_formula("binary_cross_entropy", {input, target, weight}, [=](Inputs in) {
    const Tensor& x = in[0];
    const Tensor& y = in[1];
    const Tensor losses = run_op("binary_cross_entropy_terms", {x, y},
                                 [&] { return (y - 1) * maximum(log1p(-x), -100) - y * maximum(log(x), -100); });
    return reduced_loss(weighted(losses, in[2]), reduction);
  });
}

Tensor binary_cross_entropy_with_logits(const Tensor& input, const Tensor& target, const Tensor& weight,
                                        Reduction reduction, const Tensor& pos_weight) {
  constexpr std::string_view kOp = "binary_cross_entropy_with_logits";
  check_binary(kOp, input, target, weight);
  if (pos_weight.defined()) internal::check_broadcasts_to(kOp, "a pos_weight", pos_weight.shape(), input.shape());
  return run_formula(kOp, {input, target, weight, pos_weight}, [=](Inputs in) {
    const Tensor losses = run_op("binary_cross_entropy_with_logits_terms", {in[0], in[1], in[3]}, [&] {
      const Tensor emphasis = in[3].defined() ? (in[3] - 1) * in[1] + 1 : Tensor();
      return (1 - in[1]) * in[0] - weighted(logsigmoid(in[0]), emphasis);
    });
    return reduced_loss(weighted(losses, in[2]), reduction);
  });
}

}  // namespace samebits

namespace samebits::table {

Reduction Unbox<Reduction>::from(const Value& value) {
  if (const auto* name = std::get_if<std::string_view>(&value)) {
    return choose<Reduction, ValueError>("reduction", *name, {"none", "mean", "sum"});
  }
  const std::int64_t code = Unbox<std::int64_t>::from(value);
  SAMEBITS_CHECK_AS(ValueError, code >= 0 && code <= 2, "expected a reduction of 0, 1 or 2, got {}", code);
  return static_cast<Reduction>(code);
}

namespace {

using Weight = const OptionalTensor&;

Tensor binary_cross_entropy_input_gradient(C c) {
  const Tensor& x = c.input(0);
  return c.grad() * (x - c.input(1)) / maximum((1 - x) * x, 1e-12);
}

// Inputs: the logits, the target, and perhaps the weight of positive examples.
void logits_loss_gradients(C c, std::span<Tensor> gradients) {
  const Tensor& x = c.input(0);
  const Tensor& target = c.input(1);
  const Tensor& emphasis = c.input(2);
  // Each class has a term of its own, so that nothing cancels where the prediction is confident and right.
  const Tensor positive = emphasis.defined() ? target * emphasis : target;
  if (c.needs(0)) gradients[0] = c.grad() * ((1 - target) * sigmoid(x) - positive * sigmoid(-x));
  if (c.needs(1)) gradients[1] = -c.grad() * (emphasis.defined() ? x + (emphasis - 1) * logsigmoid(x) : x);
  if (c.needs(2)) gradients[2] = -c.grad() * (target * logsigmoid(x));
}

Tensor label_loss(T input, T target, Weight weight, Reduction reduction, std::int64_t ignored) {
  return nll_loss(input, target, {weight, ignored, reduction});
}

// PyTorch's kernel also gives the total weight of the labels that count.
std::vector<Tensor> label_loss_and_weight(T input, T target, Weight weight, Reduction reduction, std::int64_t ignored) {
  SAMEBITS_CHECK(target.dtype() == DType::Int64 || target.dtype() == DType::UInt8,
                 "nll_loss: expected a target of int64 or uint8, got {}", to_string(target.dtype()));
  const Tensor loss = label_loss(input, target, weight, reduction, ignored);
  if (reduction == Reduction::None && input.dim() > 1) return {loss, zeros({}, input.dtype())};
  const Tensor labels = flatten(to(target, DType::Int64));
  const Tensor counted = ne(labels, ignored);
  const Tensor shares = weight.defined() ? where(counted, internal::take(weight, 0, where(counted, labels, 0)), 0)
                                         : to(counted, input.dtype());
  return {loss, internal::precise_sum(shares)};
}

void declare_class_losses(Table& ops) {
  ops.add(kFunctional, "nll_loss(input, target, weight=None, *, ignore_index=-100, reduction='mean')",
          [](T input, T target, Weight weight, std::int64_t ignored, Reduction reduction) {
            return label_loss(input, target, weight, reduction, ignored);
          })
      .doc("The negative log-likelihood of class indices.",
           "`-(x[label] * weight[label])`, or 0 if ignored. The mean is the `sum64` of these over the `sum64` of the "
           "counted labels' weights")
      .aten("nll_loss_forward nll_loss2d_forward", kPlain, label_loss_and_weight)
      .aten_backward("nll_loss_backward nll_loss2d_backward", kPlain, label_loss);
  ops.add(kFunctional,
          "cross_entropy(input, target, weight=None, *, ignore_index=-100, reduction='mean', label_smoothing=0.0)",
          [](T input, T target, Weight weight, std::int64_t ignored, Reduction reduction, double smoothing) {
            return cross_entropy(input, target, {weight, ignored, reduction}, smoothing);
          })
      .doc("The cross entropy of logits, against class indices or probabilities.",
           "`nll_loss` of `l = log_softmax(x)`, where smoothing `s` makes a term `term * {1 - s} + -mean(l * weight) * "
           "s`. Against probabilities, `-sum(l * t * weight)`, where smoothing makes `t = target * {1 - s} + {s / "
           "classes}`");

  ops.add("binary_cross_entropy_terms")
      .derivative({{{kFirst | kSecond, binary_cross_entropy_input_gradient},
                    {kFirst, [](C c) { return c.grad() * (log1p(-c.input(0)) - log(c.input(0))); }}}});
  ops.add(kFunctional, "binary_cross_entropy(input, target, weight=None, *, reduction='mean')",
          [](T input, T target, Weight weight, Reduction reduction) {
            return binary_cross_entropy(input, target, weight, reduction);
          })
      .doc("The cross entropy of probabilities for two classes.",
           "`(t - 1) * maximum(log1p(-x), -100) - t * maximum(log(x), -100)`",
           "`g * (x - t) / maximum((1 - x) * x, 1e-12)`, and `g * (log1p(-x) - log(x))`")
      .aten("binary_cross_entropy", kPlain,
            [](T input, T target, Weight weight, Reduction reduction) {  // a wider weight does not widen PyTorch's loss
              return to(binary_cross_entropy(input, target, weight, reduction), input.dtype());
            })
      .aten_backward("binary_cross_entropy_backward", kPlain);
  ops.add("binary_cross_entropy_with_logits_terms").derivative(joint_rule(kAllInputs, logits_loss_gradients));
  ops.add(kFunctional,
          "binary_cross_entropy_with_logits(input, target, weight=None, *, reduction='mean', pos_weight=None)",
          [](T input, T target, Weight weight, Reduction reduction, Weight pos_weight) {
            return binary_cross_entropy_with_logits(input, target, weight, reduction, pos_weight);
          })
      .doc("`binary_cross_entropy` of `sigmoid`, without its loss of precision.",
           "`(1 - t) * x - logsigmoid(x) * ((pos_weight - 1) * t + 1)`",
           "`g * ((1 - t) * sigmoid(x) - t * pos_weight * sigmoid(-x))`, and `-g * (x + (pos_weight - 1) * "
           "logsigmoid(x))`");
}

}  // namespace

// PyTorch has the deprecated `size_average` and `reduce` where the keywords begin.
void declare_losses(Table& ops) {
  declare_class_losses(ops);
  ops.add(kFunctional, "mse_loss(input, target, *, reduction='mean')", mse_loss)
      .doc("The squared error.", "`d * d` with `d = x - target`")
      .aten("mse_loss", kPointwise);
  ops.add(kFunctional, "l1_loss(input, target, *, reduction='mean')", l1_loss).doc("The absolute error.");
  ops.add(kFunctional, "smooth_l1_loss(input, target, *, reduction='mean', beta=1.0)", smooth_l1_loss)
      .doc("`l1_loss`, rounded off near 0.", "`d * d * 0.5 / beta` if `abs(d) < beta`, else `abs(d) - {beta / 2}`")
      .aten("smooth_l1_loss", kPointwise);
  ops.add(kFunctional, "huber_loss(input, target, reduction='mean', delta=1.0)", huber_loss)
      .doc("`smooth_l1_loss` times its `beta`.",
           "`d * d * 0.5` if `abs(d) < delta`, else `(abs(d) - {delta / 2}) * delta`")
      .aten("huber_loss", kPointwise);
}

}  // namespace samebits::table
