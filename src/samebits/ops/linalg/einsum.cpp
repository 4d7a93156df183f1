#include <algorithm>
#include <map>
#include <string>

#include "samebits/core/check.h"
#include "samebits/ops/elementwise/arithmetic.h"
#include "samebits/ops/linalg/matmul.h"
#include "samebits/ops/reduction/reduction.h"
#include "samebits/ops/shape/views.h"
#include "samebits/tensor/gate.h"
#include "samebits/tensor/tracing.h"

namespace samebits {
namespace {

// A dimension's label is its letter's code. Those under an ellipsis are -1 for the last, -2 before it, and so on.
using Labels = Shape;

struct Equation {
  std::vector<Labels> inputs;
  Labels output;
};

struct Term {
  Tensor tensor;
  Labels labels;
};

std::int64_t position_of(const Labels& labels, std::int64_t label) {
  return std::find(labels.begin(), labels.end(), label) - labels.begin();
}
bool has(const Labels& labels, std::int64_t label) { return std::count(labels.begin(), labels.end(), label) > 0; }

// `ellipsis_rank` gives the number of dimensions under the ellipsis, from the number of letters.
template <class EllipsisRank>
Labels parse_labels(std::string text, const EllipsisRank& ellipsis_rank) {
  const std::size_t ellipsis = text.find("...");
  if (ellipsis != std::string::npos) text.erase(ellipsis, 3);
  for (const char c : text) {
    SAMEBITS_CHECK((c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'),
                   "einsum: expected letters and at most one ellipsis for each operand, got '{}'", text);
  }
  Labels labels(text.begin(), text.end());
  if (ellipsis != std::string::npos) {
    const std::int64_t rank = ellipsis_rank(static_cast<std::int64_t>(text.size()));
    for (std::int64_t label = -1; label >= -rank; --label) labels.insert_at(ellipsis, label);
  }
  return labels;
}

Equation parse(std::string_view source, const std::vector<Tensor>& operands) {
  std::string text(source);
  std::erase(text, ' ');
  const std::size_t arrow = text.find("->");
  const std::string left = text.substr(0, arrow) + ',';
  const auto terms = static_cast<std::size_t>(std::count(left.begin(), left.end(), ','));
  SAMEBITS_CHECK(terms == operands.size(), "einsum: '{}' expects {} operands, got {}", source, terms, operands.size());

  Equation equation;
  std::map<std::int64_t, int> uses;
  std::size_t start = 0;
  for (const Tensor& operand : operands) {
    const std::string term = left.substr(start, left.find(',', start) - start);
    start += term.size() + 1;
    const Labels labels = parse_labels(term, [&](std::int64_t letters) { return operand.dim() - letters; });
    SAMEBITS_CHECK(labels.size() == operand.shape().size(), "einsum: '{}' does not label the dimensions of shape {}",
                   term, to_string(operand.shape()));
    for (const std::int64_t label : labels) ++uses[label];
    equation.inputs.push_back(labels);
  }
  if (arrow == std::string::npos) {
    for (const auto& [label, count] : uses) {
      if (label < 0 || count == 1) equation.output.push_back(label);
    }
    return equation;
  }
  const std::int64_t ellipsis_rank = uses.empty() ? 0 : -uses.begin()->first;
  equation.output = parse_labels(text.substr(arrow + 2), [&](std::int64_t) { return ellipsis_rank; });
  for (const std::int64_t label : equation.output) {
    SAMEBITS_CHECK(uses.erase(label) == 1, "einsum: the output of '{}' repeats a letter or has one that no operand has",
                   source);
  }
  return equation;
}

// Takes the diagonals of repeated labels, and sums over the labels that are not `needed`.
Term simplify(Term term, const Labels& needed) {
  for (std::int64_t axis = 0; axis < term.tensor.dim(); ++axis) {
    const std::int64_t label = term.labels[axis];
    const std::int64_t first = position_of(term.labels, label);
    if (first == axis) continue;
    SAMEBITS_CHECK(term.tensor.size(first) == term.tensor.size(axis),
                   "einsum: a repeated letter needs equal sizes, got {} and {}", term.tensor.size(first),
                   term.tensor.size(axis));
    term.tensor = movedim(diagonal(term.tensor, 0, first, axis), {-1}, {first});
    term.labels.erase_at(axis--);
  }
  Labels kept;
  Shape summed;
  for (std::int64_t axis = 0; axis < term.tensor.dim(); ++axis) {
    has(needed, term.labels[axis]) ? kept.push_back(term.labels[axis]) : summed.push_back(axis);
  }
  return {summed.empty() ? term.tensor : sum(term.tensor, summed), kept};
}

// The term's dimensions in the order of the groups, each group flattened into one.
Tensor arrange(const Term& term, std::initializer_list<Labels> groups,
               const std::map<std::int64_t, std::int64_t>& sizes) {
  Shape order;
  Shape expanded;
  Shape shape;
  for (const Labels& group : groups) {
    shape.push_back(1);
    for (const std::int64_t label : group) {
      order.push_back(position_of(term.labels, label));
      expanded.push_back(sizes.at(label));
    }
  }
  const Tensor tensor = expand(permute(term.tensor, order), expanded);
  std::int64_t* size = shape.begin();
  for (const Labels& group : groups) {
    for (const std::int64_t label : group) *size *= sizes.at(label);
    ++size;
  }
  return reshape(tensor, shape);
}

Term contract(const Term& a, const Term& b, const Labels& needed) {
  std::map<std::int64_t, std::int64_t> sizes;
  for (const Term* term : {&a, &b}) {
    for (std::int64_t axis = 0; axis < term->tensor.dim(); ++axis) {
      const std::int64_t size = term->tensor.size(axis);
      std::int64_t& known = sizes.try_emplace(term->labels[axis], size).first->second;
      SAMEBITS_CHECK(known == size || known == 1 || size == 1, "einsum: sizes {} and {} of one label do not broadcast",
                     known, size);
      if (known == 1) known = size;
    }
  }
  Labels batch;
  Labels rows;
  Labels columns;
  Labels summed;
  for (const std::int64_t label : a.labels) {
    (has(b.labels, label) ? (has(needed, label) ? batch : summed) : rows).push_back(label);
  }
  for (const std::int64_t label : b.labels) {
    if (!has(a.labels, label)) columns.push_back(label);
  }
  const Tensor left = arrange(a, {batch, rows, summed}, sizes);
  const Tensor right = arrange(b, {batch, summed, columns}, sizes);
  Labels labels = batch;
  labels.append(rows.begin(), rows.end());
  labels.append(columns.begin(), columns.end());
  Shape shape;
  for (const std::int64_t label : labels) shape.push_back(sizes.at(label));
  return {reshape(summed.empty() ? left * right : matmul(left, right), shape), labels};
}

Tensor evaluate(const Equation& equation, Inputs operands) {
  const auto needed_after = [&](std::size_t index, const Labels& also) {
    Labels labels = equation.output;
    labels.append(also.begin(), also.end());
    for (std::size_t later = index + 1; later < operands.size(); ++later) {
      labels.append(equation.inputs[later].begin(), equation.inputs[later].end());
    }
    return labels;
  };
  Term result = simplify({operands[0], equation.inputs[0]}, needed_after(0, {}));
  for (std::size_t i = 1; i < operands.size(); ++i) {
    const Term next = simplify({operands[i], equation.inputs[i]}, needed_after(i, result.labels));
    result = contract(result, next, needed_after(i, {}));
  }
  Shape order;
  for (const std::int64_t label : equation.output) order.push_back(position_of(result.labels, label));
  return permute(result.tensor, order);
}

}  // namespace

Tensor einsum(std::string_view equation, const std::vector<Tensor>& operands) {
  const Formula formula = [parsed = parse(equation, operands)](Inputs in) { return evaluate(parsed, in); };
  tracing::arguments("equation='{}'", equation);
  return run_op({"einsum", operands, {}, &formula}, [&] { return formula(operands); });
}

}  // namespace samebits
