// Reductions, scans and sorts.

#include "registry.h"
#include "samebits/ops/activation.h"
#include "samebits/ops/arithmetic.h"
#include "samebits/ops/ordering.h"
#include "samebits/ops/reduction.h"
#include "samebits/ops/views.h"

namespace samebits::python {
namespace {

using OptionalDType = std::optional<DType>;

template <Tensor (*kReduce)(const Tensor&, const Shape&, bool, OptionalDType)>
Tensor accumulate(const Tensor& input, const Dims& dims, bool keepdim, OptionalDType dtype) {
  return kReduce(input, dims, keepdim, dtype);
}

template <Tensor (*kReduce)(const Tensor&, const Shape&, bool)>
Tensor reduce(const Tensor& input, const Dims& dims, bool keepdim) {
  return kReduce(input, dims, keepdim);
}

// For `all` and `any` alone, PyTorch takes an empty list to mean no dimensions.
template <Tensor (*kReduce)(const Tensor&, const Shape&, bool)>
Tensor reduce_truth(const Tensor& input, const std::optional<Shape>& dims, bool keepdim) {
  if (dims && dims->empty()) return kReduce(unsqueeze(input, 0), {0}, false);
  return kReduce(input, dims.value_or(Shape{}), keepdim);
}

template <Tensor (*kNormalize)(const Tensor&, std::int64_t)>
Tensor normalize_as(const Tensor& input, std::int64_t dim, OptionalDType dtype) {
  return kNormalize(dtype ? to(input, *dtype) : input, dim);
}

template <Tensor (*kSpread)(const Tensor&, const Shape&, double, bool)>
void define_spread(Registry& registry, const std::string& name) {
  registry.define(kFunctionAndMethod, name + "(input, dim=None, *, correction=None, keepdim=False)",
                  [](const Tensor& input, const Dims& dims, std::optional<double> correction, bool keepdim) {
                    return kSpread(input, dims, correction.value_or(1), keepdim);
                  });
  registry.define(kFunctionAndMethod, name + "(input, unbiased)",
                  [](const Tensor& input, bool unbiased) { return kSpread(input, {}, unbiased ? 1 : 0, false); });
  registry.define(kFunctionAndMethod, name + "(input, dim=None, unbiased=True, keepdim=False)",
                  [](const Tensor& input, const Dims& dims, bool unbiased, bool keepdim) {
                    return kSpread(input, dims, unbiased ? 1 : 0, keepdim);
                  });
}

template <Tensor (*kOverall)(const Tensor&), Tensor (*kPairwise)(const Operand&, const Operand&),
          ValuesAndIndices (*kAlong)(const Tensor&, std::int64_t, bool)>
void define_extreme(Registry& registry, const std::string& name) {
  registry.define(kFunctionAndMethod, name + "(input)", kOverall);
  registry.define(kFunctionAndMethod, name + "(input, other)",
                  [](const Tensor& a, const Tensor& b) { return kPairwise(a, b); });
  registry.define(kFunctionAndMethod, name + "(input, dim: int, keepdim=False)", kAlong);
}

}  // namespace

void bind_reductions(Registry& registry) {
  registry.define(kFunctionAndMethod, "sum(input, dim=None, keepdim=False, *, dtype=None)", accumulate<sum>);
  registry.define(kFunctionAndMethod, "prod(input, dim=None, keepdim=False, *, dtype=None)", accumulate<prod>);
  registry.define(kFunctionAndMethod, "mean(input, dim=None, keepdim=False, *, dtype=None)", accumulate<mean>);
  define_spread<var>(registry, "var");
  define_spread<stddev>(registry, "std");
  registry.define(kFunctionAndMethod, "logsumexp(input, dim, keepdim=False)", logsumexp);
  registry.define(kFunctionAndMethod, "norm(input, p=None, dim=None, keepdim=False)",
                  [](const Tensor& input, std::optional<double> p, const Dims& dims, bool keepdim) {
                    return norm(input, p.value_or(2), dims, keepdim);
                  });
  registry.define(kFunctionAndMethod, "norm(input, p, dim=None, keepdim=False)",
                  [](const Tensor& input, std::string_view p, const Dims& dims, bool keepdim) {
                    find_choice("p", p, {"fro"}, PyExc_RuntimeError);
                    return norm(input, 2, dims, keepdim);
                  });

  registry.define(kFunctionAndMethod, "amax(input, dim=None, keepdim=False)", reduce<amax>);
  registry.define(kFunctionAndMethod, "amin(input, dim=None, keepdim=False)", reduce<amin>);
  define_extreme<max, maximum, max>(registry, "max");
  define_extreme<min, minimum, min>(registry, "min");
  registry.define(kFunctionAndMethod, "argmax(input, dim=None, keepdim=False)", argmax);
  registry.define(kFunctionAndMethod, "argmin(input, dim=None, keepdim=False)", argmin);

  registry.define(kFunctionAndMethod, "all(input, dim=None, keepdim=False)", reduce_truth<all>);
  registry.define(kFunctionAndMethod, "any(input, dim=None, keepdim=False)", reduce_truth<any>);
  registry.define(kFunctionAndMethod, "count_nonzero(input, dim=None)",
                  [](const Tensor& input, const Dims& dims) { return count_nonzero(input, dims); });
  registry.define(kMethod, "sum_to_size(self, *size)", sum_to_size);

  registry.define(kFunctionAndMethod, "softmax(input, dim, dtype=None)", normalize_as<softmax>);
  registry.define(kFunctionAndMethod, "log_softmax(input, dim, dtype=None)", normalize_as<log_softmax>);
  registry.define(kEveryForm, "cumsum(input, dim, *, dtype=None)", cumsum);

  // A stable, sorted result is also what `stable=False` and `sorted=False` allow.
  registry.define(kFunctionAndMethod, "sort(input, dim=-1, descending=False, *, stable=False)",
                  [](const Tensor& input, std::int64_t dim, bool descending, bool /*stable*/) {
                    return sort(input, dim, descending);
                  });
  registry.define(kFunctionAndMethod, "argsort(input, dim=-1, descending=False, *, stable=False)",
                  [](const Tensor& input, std::int64_t dim, bool descending, bool /*stable*/) {
                    return argsort(input, dim, descending);
                  });
  registry.define(kFunctionAndMethod, "topk(input, k, dim=-1, largest=True, sorted=True)",
                  [](const Tensor& input, std::int64_t k, std::int64_t dim, bool largest, bool /*sorted*/) {
                    return topk(input, k, dim, largest);
                  });
}

}  // namespace samebits::python
