#include "samebits/selftest/case.h"

#include <fmt/format.h>

#include "samebits/autograd/backward.h"
#include "samebits/ops/random/generator.h"
#include "samebits/runtime/pending.h"

namespace samebits::selftest {

std::string Case::name() const {
  constexpr std::string_view kValueNames[] = {"real", "positive", "unit", "wild", "mask", "indices"};
  std::string text(expression.text);
  std::string_view separator = " of ";
  for (const Input& input : inputs) {
    text += fmt::format("{}{}{}", separator, kValueNames[static_cast<int>(input.values)], to_string(input.shape));
    separator = ", ";
  }
  return text;
}

std::vector<Tensor> Case::sample_inputs(DType dtype) const {
  std::vector<Tensor> tensors;
  tensors.reserve(inputs.size());
  for (const Input& input : inputs) {
    const Tensor& tensor = tensors.emplace_back(sample(input, dtype, tensors.size()));
    if (input.takes_gradient && is_inexact(dtype)) tensor.requires_grad_();
  }
  return tensors;
}

Evaluation evaluate(const Case& subject, DType dtype, const std::vector<Tensor>& inputs) {
  std::vector<Tensor> x = inputs;
  x.resize(5);
  manual_seed(kSeed);
  Evaluation evaluation;
  evaluation.results = subject.expression.compute(x[0], x[1], x[2], x[3], x[4], dtype).tensors;

  std::vector<Tensor> roots;
  for (const Tensor& result : evaluation.results) {
    if (!result.requires_grad()) continue;
    evaluation.weights.push_back(sample(real(result.shape()), result.dtype(), x.size() + roots.size()));
    roots.push_back(result);
  }
  if (!roots.empty()) {
    std::erase_if(x, [](const Tensor& input) { return !input.defined() || !input.requires_grad(); });
    evaluation.gradients = autograd::grad(roots, x, evaluation.weights);
  }
  samebits::sync();
  return evaluation;
}

void CaseList::add(std::span<const DType> dtypes, std::initializer_list<std::initializer_list<Input>> input_sets,
                   std::initializer_list<Expression> expressions) {
  for (const Expression& expression : expressions) {
    for (const auto& inputs : input_sets) cases.push_back({expression, inputs, dtypes});
  }
}

const std::vector<Case>& all_cases() {
  static const CaseList list = [] {
    CaseList made;
    for (const auto add : {add_elementwise_cases, add_function_cases, add_movement_cases, add_reduction_cases,
                           add_linalg_cases, add_network_cases, add_window_cases, add_complex_cases, add_random_cases,
                           add_irregular_cases, add_training_cases, add_job_cases}) {
      add(made);
    }
    return made;
  }();
  return list.cases;
}

}  // namespace samebits::selftest
