#pragma once

// Calls the product kernels directly, so that a test chooses their strides and sees their workspace and epilogue.

#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <numeric>
#include <vector>

#include "samebits/backend/cpu/kernel.h"
#include "support/graphs.h"

namespace samebits::testing {

enum class MatrixLayout { RowMajor, Transposed, SecondLast, Sliced, Flipped, Broadcast };
inline constexpr MatrixLayout kMatrixLayouts[] = {MatrixLayout::RowMajor,   MatrixLayout::Transposed,
                                                  MatrixLayout::SecondLast, MatrixLayout::Sliced,
                                                  MatrixLayout::Flipped,    MatrixLayout::Broadcast};

// Makes random operands of at least two dimensions.
struct RandomOperands {
  DType dtype;
  double special_share = 0;
  std::mt19937_64 random{1};

  std::int64_t between(std::int64_t low, std::int64_t high) {
    return low + static_cast<std::int64_t>(random() % static_cast<std::uint64_t>(high - low + 1));
  }
  MatrixLayout any_layout() { return kMatrixLayouts[random() % std::size(kMatrixLayouts)]; }

  graph::NodePtr make(const Shape& shape, MatrixLayout layout = MatrixLayout::RowMajor) {
    return make(shape, layout, dtype);
  }

  // Transposed swaps the last two dimensions in memory and SecondLast puts the second one last, as channels-last images
  // do. Sliced leaves gaps between rows, Flipped reads every other element backwards, and Broadcast repeats the first.
  graph::NodePtr make(const Shape& shape, MatrixLayout layout, DType type) {
    const std::size_t rank = shape.size();
    std::vector<std::size_t> order(rank);
    std::iota(order.begin(), order.end(), 0);
    if (layout == MatrixLayout::Transposed) std::swap(order[rank - 2], order[rank - 1]);
    if (layout == MatrixLayout::SecondLast) std::rotate(order.begin() + 1, order.begin() + 2, order.end());
    Shape strides(rank, 0);
    std::int64_t size = layout == MatrixLayout::Flipped ? 2 : 1;
    for (std::size_t i = rank; i-- > (layout == MatrixLayout::Broadcast ? 1 : 0);) {
      strides[order[i]] = layout == MatrixLayout::Flipped ? -size : size;
      size *= shape[order[i]] + (layout == MatrixLayout::Sliced && i == rank - 1 ? 3 : 0);
    }
    const std::int64_t offset = layout == MatrixLayout::Flipped ? size - 1 : 0;
    return graph::view(random_input({size}, type, random, special_share), shape, strides, offset);
  }
};

// Heap memory of an exact size, so that a sanitizer sees its bounds, and full of NaNs.
class ExactMemory {
 public:
  explicit ExactMemory(std::size_t size) {
    if (posix_memalign(&data_, 64, std::max<std::size_t>(size, 1)) != 0) throw std::bad_alloc();
    std::memset(data_, 0xFF, size);
  }
  ExactMemory(const ExactMemory&) = delete;
  ExactMemory& operator=(const ExactMemory&) = delete;
  ~ExactMemory() { std::free(data_); }
  std::byte* data() const { return static_cast<std::byte*>(data_); }

 private:
  void* data_ = nullptr;
};

inline cpu::Kernel product_kernel(std::string_view isa, graph::Op op, DType dtype) {
#define SAMEBITS_FIND_IN(name)                                                                                  \
  if (isa == #name) {                                                                                           \
    for (const auto family : {cpu::name::matmul_kernel, cpu::name::conv_kernel, cpu::name::attention_kernel}) { \
      if (const cpu::Kernel kernel = family(op, dtype); kernel.run != nullptr) return kernel;                   \
    }                                                                                                           \
  }
  SAMEBITS_FIND_IN(portable)
#if defined(__x86_64__)
  SAMEBITS_FIND_IN(avx2)
  SAMEBITS_FIND_IN(avx512)
#else
  SAMEBITS_FIND_IN(neon)
#endif
#undef SAMEBITS_FIND_IN
  return {};
}

// The call for a node whose operands are inputs, views of inputs, or scalars.
class DirectCall {
 public:
  explicit DirectCall(const graph::Node& node) : DirectCall(node, node.operands()) {}
  DirectCall(const graph::Node& node, const std::vector<graph::NodePtr>& operands)
      : node_(node), strides_(contiguous_strides(node.shape)) {
    input_strides_.reserve(operands.size());
    for (const graph::NodePtr& operand : operands) {
      const bool view = operand->op == graph::Op::View;
      const graph::Node& base = view ? *operand->operands()[0] : *operand;
      const bool scalar = base.op == graph::Op::Scalar;
      const std::size_t bytes = base.bytes();
      memory_.push_back(std::make_unique<ExactMemory>(bytes));
      std::copy_n(scalar ? reinterpret_cast<const std::byte*>(base.args.data()) : base.data(), bytes,
                  memory_.back()->data());
      input_strides_.push_back(view ? operand->attrs : contiguous_strides(operand->shape));
      const std::size_t offset = view ? operand->args[0] * size_of(base.dtype) : 0;
      inputs_.push_back({memory_.back()->data() + offset, base.dtype, operand->shape, input_strides_.back()});
    }
  }

  cpu::KernelCall writing_to(std::byte* result) const {
    return {node_.op, node_.attrs, node_.args, inputs_, {result, node_.dtype, node_.shape, strides_}};
  }

 private:
  const graph::Node& node_;
  Shape strides_;
  std::vector<std::unique_ptr<ExactMemory>> memory_;
  std::vector<Shape> input_strides_;
  std::vector<ArrayRef> inputs_;
};

// Runs the kernel once. Its epilogue, if it has one, moves each reported element away and spoils the original.
inline ::testing::AssertionResult kernel_gives(const cpu::Kernel& kernel, const DirectCall& direct, int threads,
                                               const graph::Node& node, const std::byte* expected) {
  const ExactMemory result(node.bytes());
  const ExactMemory moved(node.bytes());
  const cpu::KernelCall call = direct.writing_to(result.data());
  const ExactMemory workspace(kernel.workspace_bytes(call, threads));
  const auto size = static_cast<std::int64_t>(size_of(node.dtype));
  std::vector<int> reports(numel(node.shape));
  const auto move_away = [&](const cpu::Region& region, int worker) {
    EXPECT_LT(worker, threads);
    for (std::int64_t row = 0; row < region.rows; ++row) {
      const std::int64_t begin = region.begin + row * region.stride;
      std::memcpy(moved.data() + begin * size, result.data() + begin * size, region.length * size);
      std::memset(result.data() + begin * size, 0xFF, region.length * size);
      for (std::int64_t i = 0; i < region.length; ++i) ++reports[begin + i];
    }
  };
  const cpu::Epilogue epilogue{move_away};
  kernel.run(call, {threads, workspace.data(), kernel.has_epilogue ? &epilogue : nullptr});
  if (kernel.has_epilogue && std::count(reports.begin(), reports.end(), 1) != numel(node.shape)) {
    return ::testing::AssertionFailure() << "an element was not reported exactly once";
  }
  return same_bits((kernel.has_epilogue ? moved : result).data(), expected, node.dtype, numel(node.shape));
}

// Every instruction set has a kernel for the node, and at each thread count it gives the reference's bits.
inline ::testing::AssertionResult kernels_match_reference(const graph::NodePtr& node,
                                                          const std::vector<int>& thread_counts = {1, 3}) {
  const DirectCall direct(*node);
  const BufferPtr expected = run_capture(graph::capture(std::vector{node}), reference::backend(), 1).back();
  for (const backend::Backend* backend : cpu::backends()) {
    const cpu::Kernel kernel = product_kernel(backend->name(), node->op, node->dtype);
    if (kernel.run == nullptr) return ::testing::AssertionFailure() << backend->name() << " has no kernel";
    for (const int threads : thread_counts) {
      auto same = kernel_gives(kernel, direct, threads, *node, expected->data());
      if (same) continue;
      same << " in " << to_string(node->dtype) << " " << info(node->op).name << to_string(node->attrs);
      for (const ArrayRef& input : direct.writing_to(nullptr).inputs) {
        same << ", " << to_string(input.shape) << " by " << to_string(input.strides);
      }
      return same << " on " << backend->name() << " with " << threads << " threads";
    }
  }
  return ::testing::AssertionSuccess();
}

}  // namespace samebits::testing
