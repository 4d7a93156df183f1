// Matmul, MatmulSum and MaskedChain.

#include <algorithm>
#include <optional>
#include <type_traits>
#include <utility>

#include "samebits/backend/cpu/kernels/matmul/matmul_halves.h"
#include "samebits/backend/cpu/kernels/matmul/matmul_sum.h"
#include "samebits/backend/cpu/kernels/matmul/matmul_thin.h"
#include "samebits/core/read_ahead.h"
#include "samebits/core/thread_pool.h"

SAMEBITS_BEGIN_KERNELS
namespace samebits::cpu::SAMEBITS_ISA {
namespace {

// The products of a call, recast into the fastest form that has the same result in the same memory.
struct Products {
  explicit Products(const KernelCall& call) {
    const ArrayRef& a = call.inputs[0];
    const ArrayRef& b = call.inputs[1];
    std::size_t rank = a.shape.size() - 2;
    size = {a.shape[rank], b.shape[rank + 1], a.shape[rank + 1]};
    row_stride = a.strides[rank];
    // Batches that share their right operand are more rows.
    for (; rank > 0; --rank) {
      const std::size_t d = rank - 1;
      if (a.shape[d] == 1) continue;
      if (b.strides[d] != 0 || (size.rows != 1 && a.strides[d] != size.rows * row_stride)) break;
      if (size.rows == 1) row_stride = a.strides[d];
      size.rows *= a.shape[d];
      merged *= a.shape[d];
    }
    count = numel(a.shape.first(rank));
    // One column would fill one lane, so it is computed as a row.
    swapped = size.columns == 1;
    if (swapped) std::swap(size.rows, size.columns);
  }

  std::int64_t count;
  ProductSize size;
  std::int64_t row_stride;
  std::int64_t merged = 1;
  bool swapped;
};

// Weights that recur only after more than the caches hold would just push the caller's code and data out of them. Only
// on AMD's processors does the hint for that still fill the second-level cache, which fetching a whole tile ahead
// needs.
Reuse reuse_after([[maybe_unused]] std::int64_t bytes, [[maybe_unused]] int threads) {
#if defined(__x86_64__)
  constexpr std::int64_t kMostCacheForAThread = 32 << 20;
  if (bytes > threads * kMostCacheForAThread && __builtin_cpu_is("amd") != 0) return Reuse::None;
#endif
  return Reuse::Likely;
}

template <class Stored>
using Scratch = std::conditional_t<Half<Stored>, HalfScratch, BlockScratch<Computed<Stored>>>;

// The operands are of the type Stored, and the result of T.
template <class Stored, class T>
class MatmulJob {
 public:
  MatmulJob(const KernelCall& call, int threads) : call_(call), products_(call) {
    const auto [a, b] = operands(0);
    if (products_.count == 1 && ThinProduct<Stored>::suits(products_.size, b)) {
      thin_.emplace(products_.size, a, b, threads);
    } else {
      grid_.emplace(products_.count, products_.size, threads, /*max_rows=*/1024, /*claims_rows=*/true);
    }
  }

  std::int64_t workspace_bytes() const {
    return thin_ ? thin_->workspace_bytes() : grid_->workspace_bytes(scratch_bytes());
  }

  void run(const Launch& launch) const {
    const std::int64_t read_since = note_weights();
    if (thin_) return thin_->run(call_.output.as<T>(), launch, reuse_after(read_since, launch.threads));
    grid_->run(call_.output.as<T>(), launch.workspace, scratch_bytes(), launch.epilogue,
               [&](const ProductBlock<T>& block, const ProductBlock<T>& next, std::byte* memory) {
                 compute(block, next, memory);
               });
  }

 private:
  using Operands = std::pair<Matrix<Stored>, Matrix<Stored>>;

  std::int64_t scratch_bytes() const { return measure<Scratch<Stored>>(grid_->block_size()); }

  // With few rows, waiting for a large right operand is much of a product's time. Returns as note_streamed.
  std::int64_t note_weights() const {
    constexpr std::int64_t kMostRows = 256;
    constexpr std::int64_t kLeastBytes = 128 << 10;
    const auto [rows, columns, depth] = products_.size;
    const std::int64_t bytes = depth * columns * std::int64_t{sizeof(Stored)};
    if (products_.count != 1 || rows > kMostRows || bytes < kLeastBytes) return 0;
    const Matrix<Stored> b = operands(0).second;
    const bool is_dense =
        (b.row_stride == 1 && b.column_stride == depth) || (b.column_stride == 1 && b.row_stride == columns);
    return is_dense ? note_streamed(b.data, bytes) : 0;
  }

  Operands operands(std::int64_t batch) const {
    Matrix<Stored> a = matrix_of<Stored>(call_.inputs[0], batch * products_.merged);
    Matrix<Stored> b = matrix_of<Stored>(call_.inputs[1], batch * products_.merged);
    a.row_stride = products_.row_stride;
    if (products_.swapped) b = std::exchange(a, b.transposed()).transposed();
    return {a, b};
  }

  Operands operands(const ProductBlock<T>& block) const {
    const auto [a, b] = operands(block.batch);
    return {a.from(block.row, block.k), b.from(block.k, block.column)};
  }

  void compute(const ProductBlock<T>& block, const ProductBlock<T>& next, std::byte* memory) const {
    Upcoming upcoming;
    if (const auto [rows, columns, depth] = next.size; rows > 2 * kTileRows) {
      const auto [a, b] = operands(next);
      upcoming = {{b, depth, columns}, {a, std::min(kBandRows, rows), depth}, first_band_of(next)};
    }
    const auto [a, b] = operands(block);
    WorkspaceCutter cutter(memory);
    multiply_block(a, b, block, upcoming, Scratch<Stored>(cutter, grid_->block_size()));
  }

  const KernelCall& call_;
  Products products_;
  std::optional<ThinProduct<Stored>> thin_;
  std::optional<ProductGrid<T>> grid_;  // if it is not thin
};

// The grid adds up chunks in order, and here a group of products takes the place of one. Halves go one at a time.
template <class Stored, class T>
class MatmulSumJob {
 public:
  MatmulSumJob(const KernelCall& call, int threads)
      : call_(call),
        count_(call.inputs[0].shape[0]),
        depth_(call.inputs[0].shape[2]),
        group_(Half<Stored> ? 1 : graph::kMatmulChunk / std::max<std::int64_t>(depth_, 1)),
        grid_(1, {call.output.shape[0], call.output.shape[1], ceil_div(count_, group_) * graph::kMatmulChunk}, threads,
              /*max_rows=*/Half<Stored> ? 4 * kBandRows : 512, /*claims_rows=*/false, /*may_split_depth=*/group_ == 1) {
  }

  std::int64_t workspace_bytes() const { return grid_.workspace_bytes(scratch_bytes()); }

  void run(const Launch& launch) const {
    grid_.run(call_.output.as<T>(), launch.workspace, scratch_bytes(), launch.epilogue,
              [&](const ProductBlock<T>& block, const ProductBlock<T>& next, std::byte* memory) {
                compute(block, next, memory);
              });
  }

 private:
  std::int64_t scratch_bytes() const { return measure<Scratch<Stored>>(grid_.block_size()); }
  std::int64_t first_product(const ProductBlock<T>& block) const { return block.k / graph::kMatmulChunk * group_; }

  Stack<Stored> operand(std::size_t i, const ProductBlock<T>& block) const {
    const Matrix<Stored> whole = matrix_of<Stored>(call_.inputs[i], first_product(block));
    return {i == 0 ? whole.from(block.row, 0) : whole.from(0, block.column), call_.inputs[i].strides[0]};
  }

  void compute(ProductBlock<T> block, [[maybe_unused]] const ProductBlock<T>& next, std::byte* memory) const {
    block.size.depth = depth_;
    WorkspaceCutter cutter(memory);
    const Scratch<Stored> scratch(cutter, grid_.block_size());
    if constexpr (Half<Stored>) {
      Upcoming upcoming;
      if (next.size.rows > 0) {
        upcoming.right = {operand(1, next).first, depth_, next.size.columns};
        upcoming.left = {operand(0, next).first, std::min(kBandRows, next.size.rows), depth_};
      }
      multiply_block(operand(0, block).first, operand(1, block).first, block, upcoming, scratch);
    } else {
      add_products(operand(0, block), operand(1, block), std::min(group_, count_ - first_product(block)), block,
                   scratch);
    }
  }

  const KernelCall& call_;
  std::int64_t count_;
  std::int64_t depth_;
  std::int64_t group_;
  ProductGrid<T> grid_;
};

// Only derivatives of attention's gradient and of its mask come here, so it goes row by row and is not tiled.
template <class T>
class MaskedChainJob {
 public:
  MaskedChainJob(const KernelCall& call, int threads) : call_(call) {
    const ShapeView shape = call.output.shape;
    size_ = {shape[shape.size() - 2], shape.back(), call.inputs[0].shape.back()};
    batches_ = numel(shape.first(shape.size() - 2));
    const auto vectors = static_cast<double>(batches_ * size_.rows * ceil_div(size_.columns, kVectorWidth<T>));
    threads_ = threads_for_work(vectors * static_cast<double>(size_.depth), threads);
  }

  std::int64_t workspace_bytes() const { return threads_ * kScratch * std::int64_t{sizeof(T)}; }

  void run(const Launch& launch) const {
    const std::int64_t bands = ceil_div(size_.rows, kBandRows);
    run_tasks(threads_, batches_ * bands, [&](std::int64_t task, int worker) {
      compute(task / bands, task % bands * kBandRows, reinterpret_cast<T*>(launch.workspace) + worker * kScratch);
    });
  }

 private:
  static constexpr std::int64_t kDepthStep = 128;
  static constexpr std::int64_t kPackedSize = kDepthStep * kPanelWidth<T>;
  static constexpr std::int64_t kScratch = kPackedSize + kBandRows * kPanelWidth<T>;

  void compute(std::int64_t batch, std::int64_t row, T* scratch) const {
    const Rows<T> result{call_.output.as<T>() + (batch * size_.rows + row) * size_.columns, size_.columns};
    const Rows<T> chains{scratch + kPackedSize, kPanelWidth<T>};
    const std::int64_t rows = std::min(kBandRows, size_.rows - row);
    const auto a = matrix_of<T>(call_.inputs[0], batch).from(row, 0);
    const auto b = matrix_of<T>(call_.inputs[1], batch);
    const auto keep = matrix_of<std::uint8_t>(call_.inputs[2], batch).from(row, 0);
    clear_matrix(rows, size_.columns, result);
    for (std::int64_t column = 0; column < size_.columns; column += kPanelWidth<T>) {
      const std::int64_t columns = std::min(kPanelWidth<T>, size_.columns - column);
      std::int64_t counts[kBandRows] = {};
      const auto end_chunk = [&](std::int64_t r) {
        add_in_order(chains.at(r), 1, 0, columns, /*fresh=*/false, result.at(r, column));
        std::fill_n(chains.at(r), kPanelWidth<T>, T{0});
        counts[r] = 0;
      };
      clear_matrix(rows, kPanelWidth<T>, chains);
      for (std::int64_t first = 0; first < size_.depth; first += kDepthStep) {
        const std::int64_t last = std::min(first + kDepthStep, size_.depth);
        const Panels<T> packed = pack_panels(b.from(first, column), last - first, columns, scratch);
        for (std::int64_t r = 0; r < rows; ++r) {
          for (std::int64_t begin = first, end = first; begin < last; begin = end) {
            for (; end < last && counts[r] != call_.attrs[0]; ++end) {
              counts[r] += *keep.at(r, end) != 0 && *a.at(r, end) != T{0} ? 1 : 0;
            }
            multiply_kept(a.from(r, begin), keep.from(r, begin), packed.below(begin - first), {1, columns, end - begin},
                          Join::Resume, chains.from(r, 0));
            if (counts[r] == call_.attrs[0]) end_chunk(r);
          }
        }
      }
      for (std::int64_t r = 0; r < rows; ++r) end_chunk(r);
    }
  }

  const KernelCall& call_;
  ProductSize size_;
  std::int64_t batches_;
  int threads_;
};

template <template <class, class> class Job>
Kernel kernel_for_stored(DType dtype) {
  if (dtype == DType::BFloat16) return kernel_of_job<Job<BFloat16, float>>(/*has_epilogue=*/true);
  if (dtype == DType::Float16) return kernel_of_job<Job<Float16, float>>(/*has_epilogue=*/true);
  if (dtype == DType::Float32) return kernel_of_job<Job<float, float>>(/*has_epilogue=*/true);
  return dtype == DType::Float64 ? kernel_of_job<Job<double, double>>(/*has_epilogue=*/true) : Kernel{};
}

}  // namespace

Kernel matmul_kernel(graph::Op op, DType dtype) {
  if (op == graph::Op::Matmul) return kernel_for_stored<MatmulJob>(dtype);
  if (op == graph::Op::MatmulSum) return kernel_for_stored<MatmulSumJob>(dtype);
  if (op == graph::Op::MaskedChain) return floating_kernel<MaskedChainJob>(dtype, /*has_epilogue=*/false);
  return {};
}

}  // namespace samebits::cpu::SAMEBITS_ISA
SAMEBITS_END_KERNELS
