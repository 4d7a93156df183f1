#include "samebits/ops/internal/host_loops.h"

#include <algorithm>
#include <array>
#include <vector>

#include "samebits/core/check.h"
#include "samebits/core/float_environment.h"
#include "samebits/core/thread_pool.h"
#include "samebits/graph/build.h"
#include "samebits/ops/internal/operands.h"
#include "samebits/ops/shape/views.h"
#include "samebits/runtime/settings.h"
#include "samebits/tensor/gate.h"
#include "samebits/tensor/impl.h"

namespace samebits::internal {

HostArray::HostArray(const Shape& shape, DType dtype) : shape_(shape), dtype_(dtype) {
  check_fits_memory("tensor", dtype, shape);
  buffer_ = std::make_shared<Buffer>(static_cast<std::size_t>(numel(shape)) * size_of(dtype));
}

HostArray::HostArray(const Tensor& tensor) : HostArray(tensor.shape(), tensor.dtype()) {
  tensor.copy_to({buffer_->data(), buffer_->size()});
}

Tensor HostArray::as_tensor() const { return wrap(graph::input(dtype_, shape_, buffer_)); }

void for_each_range(std::int64_t count, std::int64_t grain, FunctionRef<void(std::int64_t, std::int64_t)> body) {
  const int threads = get_num_threads();
  in_default_float_environment([&] {
    run_tasks(threads, (count + grain - 1) / grain,
              [&](std::int64_t task, int /*worker*/) { body(task * grain, std::min(count, (task + 1) * grain)); });
    return true;
  });
}

Tensor map_on_host(std::initializer_list<Tensor> operands, DType dtype, ElementFunction function) {
  constexpr std::size_t kMostOperands = 3;
  constexpr std::int64_t kGrain = 512;
  SAMEBITS_CHECK(operands.size() <= kMostOperands, "map_on_host: got {} operands", operands.size());
  Shape shape;
  for (const Tensor& operand : operands) shape = broadcast_shape("map_on_host", shape, operand.shape());
  std::vector<HostArray> arrays;
  std::array<std::int64_t, kMostOperands> steps{};
  for (const Tensor& operand : operands) {
    steps[arrays.size()] = operand.numel() == 1 ? 0 : 1;
    arrays.emplace_back(operand.numel() == 1 ? operand : expand(operand, shape));
  }
  const Tensor& first = *operands.begin();
  const bool reads_doubles = first.dtype() == DType::Float64;
  const HostArray result = first.shape() == shape && first.dtype() == dtype ? arrays[0] : HostArray(shape, dtype);
  for_each_range(numel(shape), kGrain, [&](std::int64_t begin, std::int64_t end) {
    std::array<double, kMostOperands> arguments{};
    for (std::int64_t i = begin; i < end; ++i) {
      for (std::size_t k = 0; k < arrays.size(); ++k) {
        arguments[k] = reads_doubles ? arrays[k].data<double>()[i * steps[k]] : arrays[k].data<float>()[i * steps[k]];
      }
      const double found = function(arguments.data(), i);
      const double value = __builtin_isnan(found) != 0 ? kNan : found;
      if (dtype == DType::Float64) {
        result.data<double>()[i] = value;
      } else {
        result.data<float>()[i] = static_cast<float>(value);
      }
    }
  });
  return result.as_tensor();
}

}  // namespace samebits::internal
