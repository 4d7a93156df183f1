#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "samebits/core/array_ref.h"
#include "samebits/core/thread_state.h"
#include "samebits/tensor/tensor.h"

namespace samebits {

// Without a device, a tensor is made on the thread's default one, and by a *_like function on its input's.

// Copies strided memory, which need not be aligned. Any non-zero byte of a bool array is true.
Tensor from_array(const ArrayRef& array);
// Copies row-major elements; `bytes` must have exactly their size.
Tensor from_bytes(std::span<const std::byte> bytes, const Shape& shape, DType dtype);

template <class T>
Tensor tensor(const std::vector<T>& values, const Shape& shape, std::optional<Device> device = {}) {
  const DeviceGuard placed(device);
  return from_bytes(std::as_bytes(std::span(values)), shape, dtype_of<T>());
}
template <class T>
Tensor tensor(const std::vector<T>& values) {
  return tensor(values, {static_cast<std::int64_t>(values.size())});
}

// Without a dtype, numbers give bool, int64 or float32.
Tensor full(const Shape& shape, Scalar value, std::optional<DType> dtype = {}, std::optional<Device> device = {});
Tensor zeros(const Shape& shape, DType dtype = DType::Float32, std::optional<Device> device = {});
Tensor ones(const Shape& shape, DType dtype = DType::Float32, std::optional<Device> device = {});
// Zeros: uninitialised memory would be a source of different bits.
Tensor empty(const Shape& shape, DType dtype = DType::Float32, std::optional<Device> device = {});

Tensor full_like(const Tensor& input, Scalar value, std::optional<DType> dtype = {}, std::optional<Device> device = {});
Tensor zeros_like(const Tensor& input, std::optional<DType> dtype = {}, std::optional<Device> device = {});
Tensor ones_like(const Tensor& input, std::optional<DType> dtype = {}, std::optional<Device> device = {});
Tensor empty_like(const Tensor& input, std::optional<DType> dtype = {}, std::optional<Device> device = {});

Tensor arange(Scalar end, std::optional<DType> dtype = {}, std::optional<Device> device = {});
Tensor arange(Scalar start, Scalar end, Scalar step = 1, std::optional<DType> dtype = {},
              std::optional<Device> device = {});
Tensor linspace(double start, double end, std::int64_t steps, DType dtype = DType::Float32,
                std::optional<Device> device = {});
Tensor eye(std::int64_t n, std::optional<std::int64_t> m = {}, DType dtype = DType::Float32,
           std::optional<Device> device = {});

}  // namespace samebits
