// Shares a batch of products among threads, and keeps the contract's order of chunks. Matrix products and
// convolutions differ only in how they fetch the operands of a block.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "samebits/backend/cpu/kernel.h"
#include "samebits/backend/cpu/kernels/matmul/driver/row_share.h"
#include "samebits/backend/cpu/kernels/matmul/matmul_tile.h"

SAMEBITS_BEGIN_KERNELS
namespace samebits::cpu::SAMEBITS_ISA {

// As one run where the rows touch.
inline Region region_of(std::int64_t begin, std::int64_t length, std::int64_t rows, std::int64_t stride) {
  return length == stride ? Region{begin, rows * length} : Region{begin, length, rows, stride};
}

// One chunk of one rectangle of one product.
template <class T>
struct ProductBlock {
  std::int64_t batch;
  std::int64_t row;
  std::int64_t column;
  std::int64_t k;
  ProductSize size;
  Join join;
  Rows<T> result;
  int worker;
  const Epilogue* epilogue;   // null unless this chunk finishes the rectangle
  std::int64_t position;      // of the rectangle's first element in the whole result
  RowShare* share = nullptr;  // null unless other workers may take rows away

  // How many rows from `first` on, up to `most`, are this worker's to compute. Rows are claimed in order.
  std::int64_t claim(std::int64_t first, std::int64_t most) const {
    return share != nullptr ? share->claim(most) : std::min(most, size.rows - first);
  }

  // Tells the epilogue, if there is one, of the rectangle's rows [first, first + count).
  void report(std::int64_t first, std::int64_t count) const {
    if (epilogue == nullptr) return;
    (*epilogue)(region_of(position + first * result.stride, size.columns, count, result.stride), worker);
  }
};

// How many of `available` threads that many vector fmas keep busy.
int threads_for_work(double vector_fmas, int available);

template <class T>
int threads_for_product(std::int64_t batches, ProductSize size, int available) {
  // Fetching an operand costs about as much as a few more rows would.
  const auto vectors = static_cast<double>(batches * (size.rows + kFewRows) * ceil_div(size.columns, kVectorWidth<T>));
  return threads_for_work(vectors * static_cast<double>(size.depth + 1), available);
}

// Adds `count` runs of `length` elements, which lie `stride` apart and end in whole vectors, to `total` or else to +0.
template <class T>
void add_in_order(const T* parts, std::int64_t count, std::int64_t stride, std::int64_t length, bool fresh, T* total);

template <class T>
class ProductGrid {
 public:
  // Must compute the block and report all its rows. `next` is the worker's likely next block, which has no rows if
  // there is none, and `scratch` is the worker's own.
  using Compute = FunctionRef<void(const ProductBlock<T>& block, const ProductBlock<T>& next, std::byte* scratch)>;

  // Every size but the depth is positive. A block has at most `max_rows` rows. With `claims_rows`, Compute promises to
  // claim each row first, which lets a worker that is done take over rows of another. With `may_split_depth`, chunks
  // may be computed apart and then added.
  ProductGrid(std::int64_t batches, ProductSize size, int threads, std::int64_t max_rows = 512,
              bool claims_rows = false, bool may_split_depth = true);

  // No block is larger in any direction.
  ProductSize block_size() const { return block_; }
  std::int64_t workspace_bytes(std::int64_t scratch_bytes) const;
  // Fills the contiguous `result`.
  void run(T* result, std::byte* workspace, std::int64_t scratch_bytes, const Epilogue* epilogue,
           Compute compute) const;

 private:
  std::int64_t rectangles() const { return batches_ * row_blocks_ * column_blocks_; }
  std::int64_t chunks() const { return ceil_div(size_.depth, graph::kMatmulChunk); }
  std::int64_t result_size() const { return batches_ * size_.rows * size_.columns; }
  void cut(std::int64_t row_blocks, std::int64_t column_blocks);
  ProductBlock<T> block_at(std::int64_t rectangle, std::int64_t chunk, T* result, int worker) const;
  std::int64_t first_column(std::int64_t column_block) const;
  void run_sharing_rows(T* result, std::byte* workspace, std::int64_t scratch_bytes, const Epilogue* epilogue,
                        Compute compute) const;
  void run_in_waves(T* result, std::byte* workspace, std::int64_t scratch_bytes, Compute compute) const;

  std::int64_t batches_;
  ProductSize size_;
  ProductSize block_;
  std::int64_t row_blocks_ = 1;
  std::int64_t column_blocks_ = 1;
  std::int64_t column_unit_ = 0;  // of which the blocks get unequal numbers; 0 if they are equal
  std::int64_t wave_ = 0;         // chunks that are computed side by side and then added in order; 0 if they never are
  int threads_;
  bool shares_rows_ = false;
};

// The Kernel of a class that is made from (call, threads) and has workspace_bytes() and run(launch).
template <class Job>
Kernel kernel_of_job(bool has_epilogue) {
  return {[](const KernelCall& call, int threads) {
            return static_cast<std::size_t>(Job(call, threads).workspace_bytes());
          },
          [](const KernelCall& call, const Launch& launch) { Job(call, launch.threads).run(launch); }, has_epilogue};
}

// Empty unless `dtype` is floating.
template <template <class> class Job>
Kernel floating_kernel(DType dtype, bool has_epilogue) {
  if (!is_floating(dtype)) return {};
  return dtype == DType::Float32 ? kernel_of_job<Job<float>>(has_epilogue) : kernel_of_job<Job<double>>(has_epilogue);
}

}  // namespace samebits::cpu::SAMEBITS_ISA
SAMEBITS_END_KERNELS
