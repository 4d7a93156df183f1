// Takes a layer through its steps in blocks: some rows of the batch, and a panel's worth of hidden units. A block's
// products and the elementwise work that follows them need nothing from the same step's other blocks.

#include <algorithm>
#include <array>

#include "samebits/backend/cpu/kernels/recurrent/cells.h"
#include "samebits/backend/cpu/kernels/recurrent/packed_weight.h"
#include "samebits/core/thread_pool.h"

SAMEBITS_BEGIN_KERNELS
namespace samebits::cpu::SAMEBITS_ISA {
namespace {

template <class Gate, class State>
class RecurrenceJob {
 public:
  RecurrenceJob(const Recurrence& layer, int threads)
      : layer_(layer),
        gates_(layer.is_lstm ? 4 : 3),
        depth_(layer.is_backward ? gates_ * layer.width : layer.width),
        panels_(layer.is_backward ? 1 : gates_),
        unit_blocks_(ceil_div(layer.width, kUnits)) {
    // Threads that share a step's units must meet after each step. Those that share the rows never do, but each reads
    // the whole weight. That has to fit a second-level cache, or nearly so where a thread has rows to hide the wait.
    constexpr std::int64_t kCachedWeight = (512 << 10) / sizeof(float);
    constexpr std::int64_t kManyRows = 8;
    const ProductSize step{layer.batch, gates_ * layer.width, layer.width};
    const int for_a_step = threads_for_product<float>(1, step, threads);
    const std::int64_t most_weight = layer.batch >= kManyRows * for_a_step ? 4 * kCachedWeight : kCachedWeight;
    shares_units_ = for_a_step > 1 && (step.columns * step.depth > most_weight || layer.batch < for_a_step);
    threads_ = shares_units_ ? for_a_step : threads_for_product<float>(layer.length, step, threads);
    const std::int64_t row_cuts = shares_units_ ? ceil_div(threads_, unit_blocks_) : threads_;
    block_rows_ = ceil_div(layer.batch, round_up(ceil_div(layer.batch, kBandRows), row_cuts));
    row_blocks_ = ceil_div(layer.batch, block_rows_);
  }

  std::int64_t workspace_bytes() const { return measure<Workspace>(*this); }

  void run(std::byte* memory) const {
    WorkspaceCutter cutter(memory);
    const Workspace workspace(cutter, *this);
    run_tasks(threads_, unit_blocks_, [&](std::int64_t block, int /*worker*/) { pack(block, workspace.weight); });
    const auto advance = [&](std::int64_t turn, std::int64_t row_block, std::int64_t unit_block, int worker) {
      const std::int64_t row = row_block * block_rows_;
      const std::int64_t unit = unit_block * kUnits;
      const Block block{row,
                        std::min(block_rows_, layer_.batch - row),
                        unit,
                        std::min(kUnits, layer_.width - unit),
                        workspace.weight,
                        worker,
                        workspace.products + worker * kProductsSize};
      layer_.is_backward ? backward(layer_.length - 1 - turn, block) : forward(turn, block);
    };
    const std::int64_t turns = layer_.length + (layer_.is_backward ? 1 : 0);
    if (!shares_units_) {
      return run_tasks(threads_, row_blocks_, [&](std::int64_t row_block, int worker) {
        for (std::int64_t turn = 0; turn < turns; ++turn) {
          for (std::int64_t block = 0; block < unit_blocks_; ++block) advance(turn, row_block, block, worker);
        }
      });
    }
    for (std::int64_t turn = 0; turn < turns; ++turn) {
      run_tasks(threads_, unit_blocks_ * row_blocks_,
                [&](std::int64_t task, int worker) { advance(turn, task % row_blocks_, task / row_blocks_, worker); });
    }
  }

 private:
  static constexpr std::int64_t kUnits = kPanelWidth<float>;
  static constexpr std::int64_t kGateStride = kBandRows * kUnits;
  static constexpr std::int64_t kProductsSize = 4 * kGateStride;

  struct Workspace {
    Workspace(WorkspaceCutter& cutter, const RecurrenceJob& job)
        : weight(
              cutter,
              {job.layer_.weight.template at<Gate>(0, 0), job.layer_.weight.step_stride, job.layer_.weight.row_stride},
              job.depth_, job.unit_blocks_ * job.panels_, job.threads_),
          products(cutter.take<float>(job.threads_ * kProductsSize)) {}

    PackedWeight<Gate> weight;
    float* products;
  };

  struct Block {
    std::int64_t row;
    std::int64_t rows;
    std::int64_t unit;
    std::int64_t units;
    const PackedWeight<Gate>& weight;
    int worker;
    float* products;  // the worker's own
  };

  // What a block's cells will touch. Its products fetch that between their fmas.
  class Fetches {
   public:
    Fetches(const Block& block, std::int64_t width) : block_(block), width_(width) {}

    template <class T>
    void add(const StepRows& array, std::int64_t step, std::int64_t gates = 1) {
      for (std::int64_t gate = 0; gate < gates && array.data != nullptr && step >= 0; ++gate) {
        const Matrix<T> part{array.at<T>(step, block_.row) + gate * width_ + block_.unit, array.row_stride, 1};
        list_[count_++] = Lookahead(part, block_.rows, block_.units);
      }
    }
    std::span<Lookahead> span() { return {list_.data(), count_}; }

   private:
    const Block& block_;
    std::int64_t width_;
    std::array<Lookahead, 16> list_;
    std::size_t count_ = 0;
  };

  void pack(std::int64_t block, const PackedWeight<Gate>& weight) const {
    const std::int64_t unit = block * kUnits;
    for (std::int64_t panel = 0; panel < panels_; ++panel)
      weight.pack(block * panels_ + panel, panel * layer_.width + unit, std::min(kUnits, layer_.width - unit));
  }

  template <class T>
  void multiply(const StepRows& left, std::int64_t step, const Block& block, Fetches& fetches) const {
    block.weight.multiply(Matrix<T>{left.at<T>(step, block.row), left.row_stride, 1}, block.rows,
                          block.unit / kUnits * panels_, panels_, block.units, block.products, fetches.span(),
                          block.worker);
  }

  // Calls `visit(cells, their products)`.
  template <class Visit>
  SAMEBITS_NOINLINE void for_each_cells(std::int64_t step, const Block& block, const Visit& visit) const {
    constexpr std::int64_t kWidth = kVectorWidth<float>;
    const Recurrence layer = layer_;  // a copy, which no store can change
    for (std::int64_t r = 0; r < block.rows; ++r) {
      const float* products = block.products + r * kUnits;
      std::int64_t i = 0;
      for (; i + kWidth <= block.units; i += kWidth)
        visit(Cells<Gate, State, true>{layer, step, block.row + r, block.unit + i, kWidth}, products + i);
      if (kWidth == 1 || i == block.units) continue;
      const auto count = static_cast<std::size_t>(block.units - i);
      visit(Cells<Gate, State, false>{layer, step, block.row + r, block.unit + i, count}, products + i);
    }
  }

  void forward(std::int64_t step, const Block& block) const {
    Fetches fetches(block, layer_.width);
    for (const StepRows& gates : {layer_.input_gates, layer_.gates}) fetches.template add<Gate>(gates, step, gates_);
    for (const StepRows& states : {layer_.cells, layer_.hidden}) fetches.template add<State>(states, step);
    multiply<State>(step == 0 ? layer_.first_hidden : layer_.hidden, std::max<std::int64_t>(step - 1, 0), block,
                    fetches);
    if (layer_.is_lstm) {
      for_each_cells(step, block, [](const auto& cells, const float* products) { cells.lstm(products, kGateStride); });
    } else {
      for_each_cells(step, block, [](const auto& cells, const float* products) { cells.gru(products, kGateStride); });
    }
  }

  // Step -1 only takes the gradient through the first step's gates.
  void backward(std::int64_t step, const Block& block) const {
    Fetches fetches(block, layer_.width);
    for (const StepRows& gates : {layer_.gates, layer_.input_gates, layer_.for_gates, layer_.for_input_gates})
      fetches.template add<Gate>(gates, step, gates_);
    for (const StepRows& states : {layer_.for_hidden, layer_.hidden}) fetches.template add<State>(states, step);
    fetches.template add<State>(layer_.cells, step - 1);
    if (step + 1 < layer_.length) multiply<Gate>(layer_.for_gates, step + 1, block, fetches);
    if (step < 0) {
      for_each_cells(0, block, [](const auto& cells, const float* product) { cells.finish_backward(product); });
    } else if (layer_.is_lstm) {
      for_each_cells(step, block, [](const auto& cells, const float* product) { cells.lstm_backward(product); });
    } else {
      for_each_cells(step, block, [](const auto& cells, const float* product) { cells.gru_backward(product); });
    }
  }

  const Recurrence& layer_;
  std::int64_t gates_;
  std::int64_t depth_;
  std::int64_t panels_;  // for each block of units
  std::int64_t unit_blocks_;
  std::int64_t block_rows_;
  std::int64_t row_blocks_;
  int threads_;
  bool shares_units_;
};

template <class Job>
RecurrenceKernel recurrence_kernel_of() {
  return {[](const Recurrence& layer, int threads) { return Job(layer, threads).workspace_bytes(); },
          [](const Recurrence& layer, int threads, std::byte* workspace) { Job(layer, threads).run(workspace); }};
}

}  // namespace

RecurrenceKernel recurrence_kernel(const Recurrence& layer) {
  if (layer.gate_type == DType::Float32) return recurrence_kernel_of<RecurrenceJob<float, float>>();
  return layer.state_type == DType::Float32 ? recurrence_kernel_of<RecurrenceJob<BFloat16, float>>()
                                            : recurrence_kernel_of<RecurrenceJob<BFloat16, BFloat16>>();
}

}  // namespace samebits::cpu::SAMEBITS_ISA
SAMEBITS_END_KERNELS
