#pragma once

// The one product kernel that matmul, convolution and masked chains use.

#include <optional>

#include "samebits/backend/cuda/builder.h"

namespace samebits::cuda {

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
  // For a masked product, the nonzero terms in a chunk: see kernels/product.cuh.
  std::optional<std::int64_t> masked_chunk;
};

// The most positions that a product's epilogue should take at once.
inline constexpr int kProductBatch = 8;

// An operand whose batches and steps have any layout. Threads fetch it along the depth or across, as `along_depth` says
// or else as suits its strides.
Fields matrix_operand(const Array& batches, std::int64_t row_stride, const Array& steps,
                      std::optional<bool> along_depth = {});

// a [batch..., M, K] times b [batch..., K, N], at the positions that `output` has relative to its address.
Product matrix_product(const Array& a, const Array& b, const Array& output, Fields program);

void launch_product(Builder& builder, const Product& product);

// Adds up `chunks` [parts, size] in order, and gives each sum to the epilogue `program`.
void launch_chunk_sums(Builder& builder, const Address& chunks, std::int64_t parts, std::int64_t size,
                       const Fields& program);

}  // namespace samebits::cuda
