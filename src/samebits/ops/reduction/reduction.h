#pragma once

// Reductions. Empty `dims` means all dimensions.

#include <cstdint>
#include <optional>

#include "samebits/tensor/tensor.h"

namespace samebits {

struct ValuesAndIndices {
  Tensor values;
  Tensor indices;
};

// Bools and integers are added and multiplied as int64 unless a dtype is given.
Tensor sum(const Tensor& input, const Shape& dims = {}, bool keepdim = false, std::optional<DType> dtype = {});
Tensor prod(const Tensor& input, const Shape& dims = {}, bool keepdim = false, std::optional<DType> dtype = {});
Tensor mean(const Tensor& input, const Shape& dims = {}, bool keepdim = false, std::optional<DType> dtype = {});
Tensor var(const Tensor& input, const Shape& dims = {}, double correction = 1, bool keepdim = false);
// PyTorch's `std`, which C++ cannot spell.
Tensor stddev(const Tensor& input, const Shape& dims = {}, double correction = 1, bool keepdim = false);
Tensor logsumexp(const Tensor& input, const Shape& dims, bool keepdim = false);
// The vector p-norm; p may be 0 or an infinity.
Tensor norm(const Tensor& input, double p = 2, const Shape& dims = {}, bool keepdim = false);

// Ties share the gradient evenly.
Tensor amax(const Tensor& input, const Shape& dims = {}, bool keepdim = false);
Tensor amin(const Tensor& input, const Shape& dims = {}, bool keepdim = false);
inline Tensor max(const Tensor& input) { return amax(input); }
inline Tensor min(const Tensor& input) { return amin(input); }
// The first of equal extremes gives the index and takes the gradient.
ValuesAndIndices max(const Tensor& input, std::int64_t dim, bool keepdim = false);
ValuesAndIndices min(const Tensor& input, std::int64_t dim, bool keepdim = false);
Tensor argmax(const Tensor& input, std::optional<std::int64_t> dim = {}, bool keepdim = false);
Tensor argmin(const Tensor& input, std::optional<std::int64_t> dim = {}, bool keepdim = false);

Tensor all(const Tensor& input, const Shape& dims = {}, bool keepdim = false);
Tensor any(const Tensor& input, const Shape& dims = {}, bool keepdim = false);
Tensor count_nonzero(const Tensor& input, const Shape& dims = {});

// Sums away the dimensions along which `shape` would broadcast to the input's.
Tensor sum_to_size(const Tensor& input, const Shape& shape);

}  // namespace samebits
