// Connectionist temporal classification, by Graves's forward recursion.

#include <algorithm>
#include <numeric>

#include "samebits/core/check.h"
#include "samebits/ops/elementwise/arithmetic.h"
#include "samebits/ops/elementwise/functions.h"
#include "samebits/ops/elementwise/logic.h"
#include "samebits/ops/indexing/indexing.h"
#include "samebits/ops/internal/operands.h"
#include "samebits/ops/internal/placement.h"
#include "samebits/ops/nn/loss_reduction.h"
#include "samebits/ops/reduction/ordering.h"
#include "samebits/ops/shape/arrange.h"
#include "samebits/ops/shape/creation.h"
#include "samebits/ops/shape/views.h"
#include "samebits/ops/table/table.h"
#include "samebits/tensor/gate.h"
#include "samebits/tensor/tracing.h"

namespace samebits {
namespace {

// Stands for the logarithm of 0, whose gradients would be NaN.
constexpr double kImpossible = -1e30;

struct CtcLengths {
  Shape frames;  // of each sequence's input
  Shape labels;  // of its target
  std::int64_t blank;
  bool zero_infinity;

  std::string text(const Tensor& /*result*/) const {
    return tracing::format_arguments("input_lengths={}, target_lengths={}, blank={}, zero_infinity={}", frames, labels,
                                     blank, zero_infinity);
  }
};

Tensor as_column(const Shape& values) {
  return tracing::derived("lengths", {}, tensor(std::vector(values.begin(), values.end()), {std::ssize(values), 1}));
}

// Checks the arguments, and returns each sequence's states: its labels with a blank before, between and after them.
Tensor ctc_states(const Tensor& scores, Tensor targets, const CtcLengths& lengths) {
  internal::check_floating("ctc_loss", scores);
  SAMEBITS_CHECK(scores.dim() == 3 && scores.numel() > 0, "ctc_loss: expected scores of [T, N, C], got shape {}",
                 to_string(scores.shape()));
  const std::int64_t batch = scores.size(1);
  SAMEBITS_CHECK(std::ssize(lengths.frames) == batch && std::ssize(lengths.labels) == batch,
                 "ctc_loss: expected two lengths for each of the {} sequences", batch);
  for (std::int64_t i = 0; i < batch; ++i) {
    SAMEBITS_CHECK(lengths.frames[i] >= 0 && lengths.frames[i] <= scores.size(0) && lengths.labels[i] >= 0 &&
                       lengths.labels[i] <= targets.numel(),
                   "ctc_loss: the lengths {} and {} of sequence {} are out of range", lengths.frames[i],
                   lengths.labels[i], i);
  }
  SAMEBITS_CHECK(lengths.blank >= 0 && lengths.blank < scores.size(2), "ctc_loss: expected a blank below {}, got {}",
                 scores.size(2), lengths.blank);
  const DeviceGuard placed(scores.device());
  const std::int64_t longest = *std::max_element(lengths.labels.begin(), lengths.labels.end());
  const Tensor counts = as_column(lengths.labels);
  const Tensor is_label = arange(longest) < counts;
  if (targets.dim() == 1) {
    const std::int64_t total = std::accumulate(lengths.labels.begin(), lengths.labels.end(), std::int64_t{0});
    SAMEBITS_CHECK(targets.numel() == total, "ctc_loss: expected {} targets, got {}", total, targets.numel());
    targets = index(targets, {where(is_label, cumsum(counts, 0) - counts + arange(longest), 0)});
  }
  SAMEBITS_CHECK(targets.dim() == 2 && targets.size(0) == batch && targets.size(1) >= longest,
                 "ctc_loss: expected {} rows of {} targets, got shape {}", batch, longest, to_string(targets.shape()));
  const Tensor states = full({batch, 2 * longest + 1}, lengths.blank);
  index_put_(states, {Slice{}, Slice{.start = 1, .step = 2}},
             where(is_label, to(narrow(targets, 1, 0, longest), DType::Int64), lengths.blank));
  return internal::checked_indices("ctc_loss", "target", states, scores.size(2));
}

struct Alignments {
  Tensor losses;
  std::vector<Tensor> alphas;  // for each frame, the logarithms of the forward variables
};

Alignments align(const Tensor& scores, const Tensor& states, const CtcLengths& lengths) {
  const std::int64_t count = states.size(1);
  const Tensor emitted = internal::take(scores, 2, expand(states, {scores.size(0), -1, -1}));
  const Tensor may_skip = ne(states, narrow(pad(states, {2, 0}, PadMode::Constant, lengths.blank), 1, 0, count));
  const Tensor numbers = arange(count);
  const Tensor ends = as_column(lengths.frames);
  Tensor alpha = expand(to(where(eq(numbers, 0), 0, kImpossible), scores.dtype()), states.shape());
  Alignments found;
  for (const Tensor& frame : unbind(clamp(emitted, kImpossible))) {
    const Tensor earlier = pad(alpha, {2, 0}, PadMode::Constant, kImpossible);
    const Tensor ways =
        stack({alpha, narrow(earlier, 1, 1, count), where(may_skip, narrow(earlier, 1, 0, count), kImpossible)});
    alpha = where(ends > std::ssize(found.alphas), logsumexp(ways, {0}) + frame, alpha);
    found.alphas.push_back(alpha);
  }
  const Tensor last = as_column(lengths.labels) * 2;
  found.losses = -logsumexp(where(eq(numbers, last) | eq(numbers, last - 1), alpha, kImpossible), {1});
  return found;
}

Tensor is_unreachable(const Tensor& losses) { return losses > -kImpossible / 2; }

}  // namespace

Tensor internal::ctc_losses(const Tensor& log_probs, const Tensor& targets, const Shape& input_lengths,
                            const Shape& target_lengths, std::int64_t blank, bool zero_infinity) {
  const CtcLengths lengths{input_lengths, target_lengths, blank, zero_infinity};
  const Tensor states = ctc_states(log_probs, targets, lengths);
  return run_op("ctc_losses", {log_probs, states}, lengths, [&] {
    const Tensor losses = align(log_probs, states, lengths).losses;
    return where(is_unreachable(losses), kInfinity, losses);
  });
}

}  // namespace samebits

namespace samebits::table {
namespace {

// As in PyTorch, it includes a term that the gradient of log_softmax cancels.
void ctc_gradients(C c, std::span<Tensor> gradients) {
  const auto& lengths = c.attributes<CtcLengths>();
  Tensor losses;
  differentiate_formula([&](Inputs in) { return losses = align(in[0], in[1], lengths).losses; }, c, gradients);
  const Tensor& scores = c.input(0);
  const Tensor found = where(unsqueeze(is_unreachable(losses.detach()), 1), lengths.zero_infinity ? 0 : internal::kNan,
                             gradients[0] + exp(scores) * unsqueeze(c.grad(), 1));
  gradients[0] = where(reshape(arange(scores.size(0)), {-1, 1, 1}) < as_column(lengths.frames), found, 0);
}

Shape listed_lengths(T lengths) {
  const std::vector<std::int64_t> values = internal::read_integers("ctc_loss", lengths);
  return {values.begin(), values.end()};
}

Tensor reduced_ctc_loss(T log_probs, T targets, const Shape& input_lengths, const Shape& target_lengths,
                        std::int64_t blank, Reduction reduction, bool zero_infinity) {
  const bool has_batch = log_probs.dim() != 2;
  Tensor losses = internal::ctc_losses(has_batch ? log_probs : unsqueeze(log_probs, 1), targets, input_lengths,
                                       target_lengths, blank, zero_infinity);
  if (zero_infinity) losses = where(isinf(losses), 0, losses);
  if (reduction == Reduction::Mean) {
    const DeviceGuard placed(losses.device());
    losses = losses / maximum(flatten(as_column(target_lengths)), 1);
  }
  return internal::reduced_loss(has_batch ? losses : reshape(losses, {}), reduction);
}

// PyTorch's kernel also gives the forward variables.
std::vector<Tensor> losses_and_alphas(T log_probs, T targets, const Shape& frames, const Shape& labels,
                                      std::int64_t blank) {
  const CtcLengths lengths{frames, labels, blank, false};
  const Alignments found = align(log_probs, ctc_states(log_probs, targets, lengths), lengths);
  const Tensor alphas = stack(found.alphas, 1);
  return {where(is_unreachable(found.losses), internal::kInfinity, found.losses),
          where(alphas < kImpossible / 2, -internal::kInfinity, alphas)};
}

}  // namespace

void declare_ctc_loss(Table& ops) {
  ops.add("ctc_losses")
      .derivative(joint_rule(kAllInputs, ctc_gradients))
      .traced()
      .aten("_ctc_loss", kPlain, losses_and_alphas)
      .aten("_ctc_loss.Tensor", kPlain,
            [](T x, T targets, T frames, T labels, std::int64_t blank) {
              return losses_and_alphas(x, targets, listed_lengths(frames), listed_lengths(labels), blank);
            })
      .aten_backward("_ctc_loss_backward", kPlain,
                     [](T x, T targets, const Shape& frames, const Shape& labels, Ignored, Ignored, std::int64_t blank,
                        bool zeroes) { return internal::ctc_losses(x, targets, frames, labels, blank, zeroes); })
      .aten_backward("_ctc_loss_backward.Tensor", kPlain,
                     [](T x, T targets, T frames, T labels, Ignored, Ignored, std::int64_t blank, bool zeroes) {
                       return internal::ctc_losses(x, targets, listed_lengths(frames), listed_lengths(labels), blank,
                                                   zeroes);
                     });
  const std::string declaration =
      "ctc_loss(log_probs, targets, input_lengths, target_lengths, blank=0, reduction='mean', zero_infinity=False)";
  ops.add(kFunctional, declaration, reduced_ctc_loss)
      .define(kFunctional, declaration,
              [](T x, T targets, T frames, T labels, std::int64_t blank, Reduction reduction, bool zeroes) {
                return reduced_ctc_loss(x, targets, listed_lengths(frames), listed_lengths(labels), blank, reduction,
                                        zeroes);
              })
      .doc("The connectionist temporal classification loss, of the result of `log_softmax`.",
           "the forward recursion, with a `logsumexp` of three terms for each frame and state",
           "that of the recursion, plus `exp(x) * g` as in PyTorch");
}

}  // namespace samebits::table
