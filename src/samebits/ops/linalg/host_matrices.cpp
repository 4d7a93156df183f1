#include "samebits/ops/linalg/host_matrices.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "samebits/backend/backend.h"
#include "samebits/core/check.h"
#include "samebits/core/float_environment.h"
#include "samebits/graph/build.h"
#include "samebits/ops/linalg/error.h"
#include "samebits/runtime/host.h"
#include "samebits/runtime/pending.h"
#include "samebits/runtime/settings.h"
#include "samebits/tensor/device.h"
#include "samebits/tensor/impl.h"
#include "samebits/tensor/tracing.h"

namespace samebits::table {
namespace {

Shape joined(Shape batch, ShapeView item) {
  for (const std::int64_t size : item) batch.push_back(size);
  return batch;
}

// Which NaN an operation gives depends on the processor.
template <class Element>
void make_nans_canonical(const Buffer& buffer) {
  auto* elements = reinterpret_cast<Element*>(buffer.data());
  std::transform(elements, elements + buffer.size() / sizeof(Element), elements,
                 [](Element x) { return std::isnan(x) ? std::numeric_limits<Element>::quiet_NaN() : x; });
}

}  // namespace

HostMatrices::HostMatrices(DType dtype, Layout layout, std::size_t item_rank)
    : dtype_(dtype), layout_(std::move(layout)), batch_rank_(layout_.shape.size() - item_rank), item_{nullptr, 1, 1} {
  if (item_rank >= 1) {
    item_.rows = layout_.shape[batch_rank_];
    item_.row_stride = layout_.strides[batch_rank_];
  }
  if (item_rank == 2) {
    item_.columns = layout_.shape.back();
    item_.column_stride = layout_.strides.back();
  }
}

HostMatrices HostMatrices::read(T x, const Shape& batch, std::size_t item_rank) {
  const Layout& own = x.impl().layout;
  HostMatrices array(x.dtype(), own.broadcast_to(joined(batch, ShapeView(own.shape).last(item_rank))), item_rank);
  if (numel(array.layout_.shape) == 0) return array;
  array.node_ = x.impl().storage->value();
  runtime::read(array.node_);
  runtime::HostBytes elements = host_elements(*array.node_, own);
  array.data_ = const_cast<std::byte*>(elements.data);
  array.buffer_ = std::move(elements.copy);
  return array;
}

HostMatrices HostMatrices::allocate(DType dtype, const Shape& batch, const Shape& item) {
  const Shape shape = joined(batch, item);
  check_fits_memory("linalg", dtype, shape);
  Layout layout = Layout::contiguous(shape);
  if (item.size() == 2) {
    layout.strides[batch.size()] = 1;
    layout.strides.back() = std::max<std::int64_t>(item[0], 1);
  }
  HostMatrices array(dtype, std::move(layout), item.size());
  array.buffer_ = std::make_shared<Buffer>(static_cast<std::size_t>(numel(shape)) * size_of(dtype));
  if (array.buffer_->size() > 0) array.data_ = array.buffer_->data();
  return array;
}

std::int64_t HostMatrices::offset_of_item(std::int64_t position) const {
  return offset_of(position, ShapeView(layout_.shape).first(batch_rank_),
                   ShapeView(layout_.strides).first(batch_rank_));
}

Tensor HostMatrices::finish() const {
  if (real_type(dtype_) == DType::Float32) make_nans_canonical<float>(*buffer_);
  if (real_type(dtype_) == DType::Float64) make_nans_canonical<double>(*buffer_);
  Shape stored = layout_.shape;
  if (stored.size() == batch_rank_ + 2) std::swap(stored[batch_rank_], stored.back());
  const DeviceGuard placed(Device::Cpu);
  return wrap(graph::input(dtype_, stored, buffer_), layout_);
}

TensorList compute_each(const Shape& batch, T model, std::initializer_list<HostMatrices> results,
                        FunctionRef<void(std::int64_t position, host::Context&)> body) {
  constexpr double kCallCost = 256;
  constexpr double kBriefCost = 1 << 18;  // not worth letting the host's other threads run
  const auto rows = static_cast<double>(model.size(-2));
  const auto columns = static_cast<double>(model.size(-1));
  const double cost = rows * columns * std::max(rows, columns) + kCallCost;
  const bool has_work =
      std::any_of(results.begin(), results.end(), [](const HostMatrices& x) { return !x.is_empty(); });
  const std::int64_t count = has_work ? numel(batch) : 0;
  const auto work = [&] {
    const FloatEnvironmentGuard environment;
    host::Context(runtime::current_backend().name(), get_num_threads()).for_each(count, cost, body);
  };
  if (cost * static_cast<double>(count) <= kBriefCost) {
    work();
  } else {
    runtime::host().run_blocking(work);
  }
  TensorList tensors;
  for (const HostMatrices& result : results) tensors.push_back(result.finish());
  return tensors;
}

TensorList run_without_history(const OpCall& call, FunctionRef<TensorList()> compute) {
  tracing::OpScope traced(call);
  const Device device = may_involve_gpu() ? device_of(call) : Device::Cpu;
  TensorList results;
  run_as_one_op(call.name, [&] {
    const DeviceGuard placed(device);
    results = compute();
    for (Tensor& result : results) result = snapshot(placed_on(result, device));
  });
  traced.end(results);
  runtime::after_op();
  return results;
}

TensorList with_history(const OpCall& call, TensorList values) {
  for (Tensor& value : values) value = snapshot(value);
  if (is_recorded(call.inputs)) autograd_layer().record(call, values);
  return values;
}

Rule no_derivative() {
  return joint_rule(kNothing, [](C c, std::span<Tensor>) {
    fail<NotImplementedError>("{}: the derivative is not implemented", c.node().name);
  });
}

void check_outcomes(std::string_view op, T outcomes) {
  if (const auto failure = first_failure(outcomes)) {
    const bool is_finite = failure->info != static_cast<std::int32_t>(host::Outcome::NotFinite);
    fail<LinAlgError>("linalg.{}: {}The algorithm failed to converge{}.", op, failure->place,
                      is_finite ? "" : " because the input matrix contained non-finite values");
  }
}

std::optional<Failure> first_failure(T info) {
  const tracing::Pause pause;
  const std::vector<std::int32_t> codes = info.to_vector<std::int32_t>();
  const auto found = std::find_if(codes.begin(), codes.end(), [](std::int32_t code) { return code != 0; });
  if (found == codes.end()) return std::nullopt;
  return Failure{*found, info.dim() == 0 ? "" : fmt::format("(Batch element {}): ", found - codes.begin())};
}

}  // namespace samebits::table
