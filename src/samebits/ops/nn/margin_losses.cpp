#include "samebits/core/check.h"
#include "samebits/ops/elementwise/activation.h"
#include "samebits/ops/elementwise/arithmetic.h"
#include "samebits/ops/elementwise/logic.h"
#include "samebits/ops/indexing/indexing.h"
#include "samebits/ops/internal/operands.h"
#include "samebits/ops/internal/placement.h"
#include "samebits/ops/internal/slabs.h"
#include "samebits/ops/nn/loss_reduction.h"
#include "samebits/ops/reduction/ordering.h"
#include "samebits/ops/shape/creation.h"
#include "samebits/ops/shape/views.h"
#include "samebits/ops/table/table.h"
#include "samebits/tensor/gate.h"
#include "samebits/tensor/tracing.h"

namespace samebits::table {
namespace {

Tensor as_score_rows(T x) { return x.dim() == 2 ? x : reshape(x, {1, x.numel()}); }

void check_score_rows(std::string_view op, T input) {
  internal::check_floating(op, input);
  SAMEBITS_CHECK(input.dim() <= 2 && (input.dim() == 0 || input.size(-1) > 0),
                 "{}: expected a row of scores or a batch of them, got shape {}", op, to_string(input.shape()));
}

Tensor multi_margin(T input, T target, std::int64_t p, double margin, const OptionalTensor& weight,
                    Reduction reduction) {
  constexpr std::string_view kName = "multi_margin_loss";
  check_score_rows(kName, input);
  internal::check_same_dtype(kName, "a weight", weight, input);
  const Shape shape = as_score_rows(input.detach()).shape();
  SAMEBITS_CHECK(p == 1 || p == 2, "{}: expected a p of 1 or 2, got {}", kName, p);
  SAMEBITS_CHECK(target.dim() <= 1 && target.numel() == shape[0], "{}: expected {} targets, got shape {}", kName,
                 shape[0], to_string(target.shape()));
  SAMEBITS_CHECK(!weight.defined() || weight.numel() == shape[1], "{}: expected {} weights, got shape {}", kName,
                 shape[1], to_string(weight.shape()));
  const Tensor checked = internal::checked_indices(kName, "target", target, shape[1]);
  tracing::arguments("p={}, margin={}, reduction='{}'", p, margin, internal::name_of(reduction));
  return run_formula(kName, {input, checked, weight}, [=](Inputs in) {
    const Tensor rows = as_score_rows(in[0]);
    const Tensor labels = reshape(in[1], {shape[0], 1});
    Tensor terms = relu(where(eq(arange(shape[1]), labels), 0, margin - internal::take(rows, 1, labels) + rows));
    if (p == 2) terms = square(terms);
    if (in[2].defined()) terms = terms * unsqueeze(internal::take(flatten(in[2]), 0, flatten(labels)), 1);
    return internal::reduced_loss(reshape(sum(terms, {1}) / shape[1], in[1].shape()), reduction);
  });
}

// A negative label ends a row's list.
struct LabelLists {
  Tensor is_listed;
  Tensor labels;     // with 0 past the end
  Tensor is_target;  // by class

  static LabelLists of(T target) {
    const Tensor rows = as_score_rows(target);
    const Tensor is_listed = eq(cumsum(rows < 0, 1), 0);
    const Tensor labels = where(is_listed, rows, 0);
    return {is_listed, labels, scatter_add(zeros_like(labels), 1, labels, to(is_listed, labels.dtype())) > 0};
  }
};

Tensor multilabel_margin(T input, T target, Reduction reduction) {
  constexpr std::string_view kName = "multilabel_margin_loss";
  check_score_rows(kName, input);
  SAMEBITS_CHECK(
      target.numel() == input.numel() && (input.dim() < 2 ? target.dim() < 2 : target.shape() == input.shape()),
      "{}: expected a target of shape {}, got {}", kName, to_string(input.shape()), to_string(target.shape()));
  const LabelLists lists = LabelLists::of(target);
  const Tensor labels = to(lists.labels, DType::Int64);
  tracing::arguments("reduction='{}'", internal::name_of(reduction));
  return run_formula(kName, {input, labels, lists.is_listed, lists.is_target}, [reduction](Inputs in) {
    const Tensor rows = as_score_rows(in[0]);
    const double pairs = static_cast<double>(rows.numel()) * static_cast<double>(rows.size(1));
    const Tensor losses =
        internal::in_slabs({rows, in[1], in[2], in[3]}, 0, pairs, [](const std::vector<Tensor>& slab) {
          const Tensor terms = relu(1 - unsqueeze(internal::take(slab[0], 1, slab[1]), 2) + unsqueeze(slab[0], 1));
          return sum(where(unsqueeze(slab[2], 2) & ~unsqueeze(slab[3], 1), terms, 0), {1, 2}) / slab[0].size(1);
        });
    return internal::reduced_loss(in[0].dim() == 2 ? losses : reshape(losses, {}), reduction);
  });
}

}  // namespace

void declare_margin_losses(Table& ops) {
  ops.add(kFunctional, "multi_margin_loss(input, target, p=1, margin=1.0, weight=None, *, reduction='mean')",
          multi_margin)
      .doc("The hinge loss for one right class.",
           "`sum(relu(margin - x[label] + x) ** p * weight[label]) / classes`, over the other classes")
      .aten("multi_margin_loss", kPlain)
      .aten_backward("multi_margin_loss_backward", kPlain);
  ops.add(kFunctional, "multilabel_margin_loss(input, target, *, reduction='mean')", multilabel_margin)
      .doc("The hinge loss for a list of right classes, which a negative label ends.",
           "`sum(relu(1 - x[label] + x)) / classes`, over the labels and the other classes")
      .aten("multilabel_margin_loss_forward", kPlain,
            [](T x, T target, Reduction reduction) {
              const Tensor loss = multilabel_margin(x, target, reduction);
              return std::vector{loss, reshape(to(LabelLists::of(target).is_target, x.dtype()), target.shape())};
            })
      .aten_backward("multilabel_margin_loss_backward", kPlain);
}

}  // namespace samebits::table
