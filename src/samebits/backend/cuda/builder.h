#pragma once

#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "samebits/backend/cuda/kernels/constants.h"
#include "samebits/backend/cuda/tasks.h"

namespace samebits::cuda {

// A function template of kernels/, and the name of its file without the extension.
struct KernelName {
  std::string_view file;
  std::string_view function;
  // Roughly how many times as long as a plain elementwise kernel it takes to compile.
  int compile_cost = 1;
};

// Collects the tasks of a plan, one step after another.
class Builder {
 public:
  Builder(const plan::Plan& plan, const Tuning& tuning);

  void begin_step(std::size_t number);
  Tasks finish() && { return std::move(result_); }

  const Tuning& tuning() const { return tuning_; }
  const plan::Step& step() const { return plan_.steps[step_]; }
  const plan::Call& call() const { return *step().call; }  // NOLINT(bugprone-unchecked-optional-access)
  const plan::Slot& slot(int index) const { return result_.slots[index]; }
  bool outlives_step(int slot) const { return last_read_[slot] > step_; }

  Address address(int slot, DType dtype);
  Array array(const plan::Access& access);
  Array input(std::size_t i) { return array(call().inputs[i]); }
  Array output() { return array(call().output); }
  // Contiguous and uninitialised, until the end of the step.
  Array temporary(DType dtype, const Shape& shape);
  // The step's later launches need indices up to this. The functions above say so for what they return.
  void reach(std::int64_t index);

  // Launches enough blocks for `items`, of which a block takes `per_block`.
  void launch(KernelName kernel, const Fields& fields, std::int64_t items, std::int64_t per_block = kBlockThreads);

  struct Piece {
    Fields fields;
    std::int64_t items;
  };
  // The same in one launch for pieces that do not depend on each other, and whose fields differ only in value.
  void launch_together(KernelName kernel, const std::vector<Piece>& pieces, std::int64_t per_block);

 private:
  const plan::Plan& plan_;
  const Tuning& tuning_;
  std::vector<std::size_t> last_read_;   // by slot
  std::vector<std::size_t> last_write_;  // by slot, among the steps so far
  std::unordered_map<std::string, std::size_t> kernel_numbers_;
  Tasks result_;
  std::size_t step_ = 0;
  bool is_wide_ = false;
};

}  // namespace samebits::cuda
