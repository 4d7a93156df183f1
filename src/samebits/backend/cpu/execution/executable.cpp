#include "samebits/backend/cpu/execution/executable.h"

#include <algorithm>
#include <array>
#include <utility>

#include "samebits/backend/cpu/execution/step.h"
#include "samebits/backend/planned.h"
#include "samebits/core/recycling.h"
#include "samebits/core/thread_pool.h"

namespace samebits::cpu {
namespace {

using Home = plan::Slot::Home;

// The memory that one run needs meanwhile. A little of it lies on the stack.
class Temporary {
 public:
  explicit Temporary(std::size_t bytes) {
    if (bytes > little_.size()) data_ = much_.emplace(bytes).data();
  }
  std::byte* data() const { return data_; }

 private:
  alignas(kBufferAlignment) std::array<std::byte, 4096> little_;
  std::optional<Buffer> much_;
  std::byte* data_ = little_.data();
};

// Inputs that products read, as they do weights, end up in the caches of every core. Those that fit a second-level
// cache are worth keeping there all the same.
void mark_shared_inputs(const plan::Plan& plan, const plan::Step& step, std::vector<bool>& shared) {
  constexpr std::size_t kSmallestShared = std::size_t{3} << 19;
  if (!step.call || step.call->op != graph::Op::Matmul) return;
  for (const plan::Access& input : step.call->inputs) {
    const plan::Slot& slot = plan.slots[input.slot];
    if (slot.home == plan::Slot::Home::Input && slot.bytes >= kSmallestShared) shared[input.slot] = true;
  }
}

class CpuExecutable final : public backend::PlannedExecutable {
 public:
  CpuExecutable(plan::Plan steps, const InstructionSet& isa) : PlannedExecutable(std::move(steps)) {
    steps_.reserve(plan().steps.size());
    std::vector<bool> shared(plan().slots.size());
    for (const plan::Step& step : plan().steps) {
      mark_shared_inputs(plan(), step, shared);
      steps_.emplace_back(step, isa, shared);
    }
  }

  std::optional<std::vector<BufferPtr>> run(std::span<const backend::Argument> arguments,
                                            const backend::RunOptions& options) const override {
    const int threads = std::clamp(options.threads, 1, kMaxThreads);
    std::vector<BufferPtr> outputs;
    outputs.reserve(plan().outputs.size());
    for (const int index : plan().outputs) {
      const plan::Slot& slot = plan().slots[index];
      const BufferPtr place = options.places.empty() ? nullptr : options.places[outputs.size()];
      if (slot.home != Home::Fresh) {
        outputs.push_back(arguments[slot.args.source].buffer);
      } else {
        outputs.push_back(place != nullptr ? place : make_recycled<Buffer>(slot.bytes));
      }
    }

    std::size_t workspace_bytes = 0;
    for (const BoundStep& step : steps_) {
      workspace_bytes = std::max(workspace_bytes, step.workspace_bytes(arguments, threads));
    }
    WorkspaceLayout layout;
    const std::size_t table = layout.add(sizeof(std::byte*) * plan().slots.size());
    const std::size_t arena = layout.add(plan().arena_bytes);
    const std::size_t workspace = layout.bytes();
    Temporary temporary(workspace + workspace_bytes);

    auto** slots = reinterpret_cast<std::byte**>(temporary.data() + table);
    for (std::size_t i = 0; i < plan().slots.size(); ++i) {
      slots[i] = locate(plan().slots[i], arguments, temporary.data() + arena);
    }
    for (std::size_t i = 0; i < outputs.size(); ++i) slots[plan().outputs[i]] = outputs[i]->data();

    const Memory memory{slots, arguments};
    const auto run_step = [&](std::size_t i) { steps_[i].run(memory, temporary.data() + workspace, threads); };
    if (!run_steps(options, run_step)) return std::nullopt;
    return outputs;
  }

  std::size_t footprint() const override {
    std::size_t bytes = sizeof(*this) + plan::footprint(plan()) + heap_bytes(steps_);
    for (const BoundStep& step : steps_) bytes += step.footprint();
    return bytes;
  }

 private:
  // Null for a Fresh slot.
  static std::byte* locate(const plan::Slot& slot, std::span<const backend::Argument> arguments, std::byte* arena) {
    switch (slot.home) {
      case Home::Input:
        return arguments[slot.args.source].buffer->data();
      case Home::Scalar:  // only ever read
        return reinterpret_cast<std::byte*>(const_cast<std::uint64_t*>(backend::resolve(slot.args, arguments).data()));
      case Home::Arena:
        return arena + slot.arena_offset;
      case Home::Fresh:
        break;
    }
    return nullptr;
  }

  std::vector<BoundStep> steps_;
};

}  // namespace

std::unique_ptr<backend::Executable> make_executable(plan::Plan plan, const InstructionSet& isa) {
  return std::make_unique<CpuExecutable>(std::move(plan), isa);
}

}  // namespace samebits::cpu
