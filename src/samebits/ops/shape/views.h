#pragma once

// Ops whose results share their input's elements, exactly where PyTorch's do.

#include <cstdint>
#include <optional>
#include <vector>

#include "samebits/tensor/tensor.h"

namespace samebits {

// One size may be -1. `view` throws where `reshape` would copy.
Tensor view(const Tensor& input, const Shape& shape);
Tensor reshape(const Tensor& input, const Shape& shape);
Tensor contiguous(const Tensor& input);
Tensor flatten(const Tensor& input, std::int64_t start_dim = 0, std::int64_t end_dim = -1);
Tensor unflatten(const Tensor& input, std::int64_t dim, const Shape& sizes);
Tensor squeeze(const Tensor& input);
Tensor squeeze(const Tensor& input, const Shape& dims);
Tensor unsqueeze(const Tensor& input, std::int64_t dim);

Tensor permute(const Tensor& input, const Shape& dims);
Tensor transpose(const Tensor& input, std::int64_t dim0, std::int64_t dim1);
Tensor t(const Tensor& input);
Tensor movedim(const Tensor& input, const Shape& source, const Shape& destination);
// -1 keeps a size.
Tensor expand(const Tensor& input, const Shape& shape);
std::vector<Tensor> broadcast_tensors(const std::vector<Tensor>& tensors);

// Python's slice, with a positive step.
Tensor slice(const Tensor& input, std::int64_t dim, std::optional<std::int64_t> start, std::optional<std::int64_t> stop,
             std::int64_t step = 1);
Tensor narrow(const Tensor& input, std::int64_t dim, std::int64_t start, std::int64_t length);
Tensor select(const Tensor& input, std::int64_t dim, std::int64_t index);
Tensor diagonal(const Tensor& input, std::int64_t offset = 0, std::int64_t dim1 = 0, std::int64_t dim2 = 1);

std::vector<Tensor> split(const Tensor& input, std::int64_t split_size, std::int64_t dim = 0);
std::vector<Tensor> split_with_sizes(const Tensor& input, const Shape& sizes, std::int64_t dim = 0);
std::vector<Tensor> chunk(const Tensor& input, std::int64_t chunks, std::int64_t dim = 0);
std::vector<Tensor> unbind(const Tensor& input, std::int64_t dim = 0);

}  // namespace samebits
