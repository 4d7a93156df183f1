// The derivatives of any elementwise overload, for those whose formula in PyTorch has changed between its versions.

#include "samebits/aten/gradients.h"
#include "samebits/aten/layouts.h"
#include "samebits/aten/overloads.h"
#include "samebits/core/check.h"

namespace samebits::aten {
namespace {

// The overload takes its tensors, and then up to two numbers.
Tensors pointwise_derivative(const Tensors& operands, std::int64_t order, const Shape& needed, std::string_view name,
                             std::optional<Scalar> first, std::optional<Scalar> second) {
  const auto found = overloads().by_name().find(name);
  SAMEBITS_CHECK(found != overloads().by_name().end() && is_pointwise(found->second) && !found->second.is_backward,
                 "{} is no elementwise overload", name);
  const auto forward = [&](const Tensors& inputs) {
    std::vector<table::Value> arguments;
    for (T x : inputs) arguments.push_back(table::box(x));
    arguments.insert(arguments.end(), {table::box(first), table::box(second)});
    return apply(found->second, std::move(arguments), caller())[0];
  };
  Tensors results = derivative(forward, order, operands, needed);
  for (std::size_t i = 0, next = 0; i < needed.size(); ++i) {
    if (needed[i] == 0 || !operands[i].defined()) continue;
    results[next] = like_preserved(results[next], operands[i]);
    ++next;
  }
  return results;
}

}  // namespace

void add_pointwise_adapters(Overloads& all) {
  all.add("samebits::pointwise_derivative", kMoving, pointwise_derivative);
}

}  // namespace samebits::aten
