#pragma once

// The three Fourier transforms along one axis that all of samebits.fft is made of. `axis` is not negative.

#include <cstdint>

#include "samebits/tensor/tensor.h"

namespace samebits::internal {

// What a transform of length n is divided by. The numbers are PyTorch's.
enum class FftScale : std::uint8_t { None, ByRoot, ByLength };

Tensor complex_fft(const Tensor& z, std::int64_t axis, bool is_inverse, FftScale scale);
// Of float32 or float64: the bins from 0 to n / 2.
Tensor real_fft(const Tensor& x, std::int64_t axis, FftScale scale);
// From the n / 2 + 1 bins of `n` real numbers. The imaginary parts that those cannot have are ignored.
Tensor inverse_real_fft(const Tensor& z, std::int64_t axis, std::int64_t n, FftScale scale);

// Cut to `length` along the axis, or filled up with zeros.
Tensor with_length(const Tensor& x, std::int64_t axis, std::int64_t length);

}  // namespace samebits::internal
