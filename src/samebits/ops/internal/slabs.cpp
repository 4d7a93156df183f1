#include "samebits/ops/internal/slabs.h"

#include <algorithm>

#include "samebits/ops/shape/arrange.h"
#include "samebits/ops/shape/views.h"

namespace samebits::internal {

Tensor in_slabs(const std::vector<Tensor>& inputs, std::int64_t dim, double elements,
                FunctionRef<Tensor(const std::vector<Tensor>&)> formula) {
  constexpr double kSlabElements = 1 << 20;
  constexpr double kMostSlabs = 16;  // each adds the whole formula to the graph
  const auto count = static_cast<std::int64_t>(std::min(elements / kSlabElements, kMostSlabs));
  if (count < 2 || inputs[0].size(dim) < 2) return formula(inputs);
  std::vector<std::vector<Tensor>> slabs;
  for (const Tensor& input : inputs) {
    const std::vector<Tensor> parts = chunk(input, count, dim);
    slabs.resize(parts.size());
    for (std::size_t i = 0; i < parts.size(); ++i) slabs[i].push_back(parts[i]);
  }
  std::vector<Tensor> results(slabs.size());
  std::transform(slabs.begin(), slabs.end(), results.begin(), formula);
  return cat(results, dim);
}

}  // namespace samebits::internal
