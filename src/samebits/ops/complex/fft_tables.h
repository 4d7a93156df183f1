#pragma once

// The constants of Fourier transforms. Each is computed once for a length, dtype and device, and kept in a bounded
// cache.

#include <cstdint>

#include "samebits/core/function_ref.h"
#include "samebits/graph/node.h"
#include "samebits/tensor/tensor.h"

namespace samebits::internal {

enum class FftTable : std::uint8_t { Roots, Fold, InverseFold, Chirp, ChirpSpectrum };

// The table, evaluated on the default device. `make` is called if it is not in the cache.
graph::NodePtr cached_fft_table(FftTable kind, std::int64_t n, DType dtype, FunctionRef<Tensor()> make);

// What graph::FftMatrix describes, in a real dtype.
graph::NodePtr roots_table(std::int64_t n, DType dtype);
// FftFold's factors for `n` real numbers, as pairs of a real dtype.
graph::NodePtr fold_table(std::int64_t n, bool is_inverse, DType dtype);
// exp(-pi i k^2 / n) for k below n, as complex128.
graph::NodePtr chirp_table(std::int64_t n);

// Empties the cache.
void forget_fft_tables();

}  // namespace samebits::internal
