#pragma once

// The one product kernel that matmul, convolution and attention use.

#include <optional>

#include "samebits/backend/cuda/builder.h"

namespace samebits::cuda {

// What makes a product a masked one: see kernels/product.cuh. The three arrays are indexed by position.
struct Masking {
  std::int64_t chunk = graph::kChainChunk;
  bool resumes = false;
  bool pauses = false;
  Address start;
  Address open_chains;
  Address open_counts;

  static Masking in_one_launch(DType dtype, std::int64_t chunk = graph::kChainChunk) {
    return {chunk, false, false, null_address(dtype), null_address(dtype), null_address(DType::Int32)};
  }
};

struct Product {
  DType dtype = DType::Float32;
  Fields a, b;  // see kernels/operands.cuh
  std::int64_t depth = 0;
  // These hold the positions that the program is run at, not addresses.
  Array batches;
  std::int64_t rows = 0;
  std::int64_t row_stride = 0;
  Array columns;
  Fields program;

  // Whether the positions are all of [0, size), so that the chunks can be added by a later launch.
  bool is_dense = false;
  std::optional<Masking> masking;
  Band band = Band::Whole;
  std::int64_t shift = 0;
};

// The most positions that a product's epilogue should take at once.
inline constexpr int kProductBatch = 8;

// An operand whose batches and steps have any layout.
Fields matrix_operand(const Array& batches, std::int64_t row_stride, const Array& steps);

// a [batch..., M, K] times b [batch..., K, N], at the positions that `output` has relative to its address.
Product matrix_product(const Array& a, const Array& b, const Array& output, Fields program);

// The epilogue of a masked product, which stores to `output` after scaling and dividing; each address may be null.
Fields rescale_program(const Array& output, const Address& scale, const Address& totals);

void launch_product(Builder& builder, const Product& product);

}  // namespace samebits::cuda
