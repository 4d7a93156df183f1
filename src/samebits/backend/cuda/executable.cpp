#include "samebits/backend/cuda/executable.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <limits>
#include <utility>

#include "samebits/backend/cuda/backend.h"
#include "samebits/backend/cuda/kernels/constants.h"
#include "samebits/backend/cuda/launches.h"
#include "samebits/backend/planned.h"
#include "samebits/core/check.h"

namespace samebits::cuda {
namespace {

using Arguments = std::span<const backend::Argument>;
using Home = plan::Slot::Home;

// All the GPU memory of one run. It can be let go as soon as the launches are queued.
struct RunMemory {
  std::vector<BufferPtr> by_slot;   // for inputs and outputs
  std::vector<std::byte*> regions;  // see Address
  BufferPtr temporary;              // the arena, then the workspace
  BufferPtr scalars;
  std::vector<BufferPtr> indirect_parameters;
};

class CudaExecutable final : public backend::PlannedExecutable {
 public:
  CudaExecutable(plan::Plan steps, const Tuning& tuning)
      : PlannedExecutable(std::move(steps)),
        work_(make_launches(plan(), tuning)),
        kernels_(load(std::exchange(work_.sources, {}), kernel_headers())) {}

  std::optional<std::vector<BufferPtr>> run(Arguments arguments, const backend::RunOptions& options) const override {
    const GpuSelection selection(gpu_);
    RunMemory memory = obtain_memory(arguments, options.places);
    prepare_launches(arguments, memory);
    std::vector<BufferPtr> outputs;
    outputs.reserve(plan().outputs.size());
    for (const int slot : plan().outputs) outputs.push_back(memory.by_slot[slot]);

    const auto wait_if_timed = [&] {
      if (options.times != nullptr) synchronize();
    };
    const BufferPtr* next_indirect = memory.indirect_parameters.data();
    const auto run_step = [&](std::size_t step) {
      for (std::size_t i = work_.step_starts[step]; i < work_.step_starts[step + 1]; ++i) {
        const Launch& each = work_.launches[i];
        queue(each, memory, arguments, each.is_indirect() ? (*next_indirect++)->data() : nullptr);
      }
      wait_if_timed();
    };
    wait_if_timed();
    if (!run_steps(options, run_step)) return std::nullopt;
    return outputs;
  }

  std::size_t footprint() const override {
    std::size_t bytes = sizeof(*this) + plan::footprint(plan()) + work_.launches.capacity() * sizeof(Launch) +
                        work_.step_starts.capacity() * sizeof(std::size_t) + kernels_.capacity() * sizeof(KernelPtr);
    for (const Launch& each : work_.launches) bytes += each.parameters.footprint();
    return bytes;
  }

 private:
  RunMemory obtain_memory(Arguments arguments, std::span<const BufferPtr> places) const {
    const std::vector<plan::Slot>& slots = plan().slots;
    RunMemory memory;
    memory.by_slot.resize(slots.size());
    memory.regions.resize(slots.size() + 1);
    for (std::size_t i = 0; i < plan().outputs.size(); ++i) {
      const int slot = plan().outputs[i];
      if (slots[slot].home != Home::Fresh) continue;
      const bool has_place = !places.empty() && places[i] != nullptr && places[i]->gpu() == gpu_;
      memory.by_slot[slot] = has_place ? places[i] : allocate(slots[slot].bytes);
    }
    std::byte* arena = nullptr;
    if (const std::size_t bytes = plan().arena_bytes + work_.workspace_bytes; bytes > 0) {
      memory.temporary = allocate(bytes);
      arena = memory.temporary->data();
      memory.regions.back() = arena + plan().arena_bytes;
    }
    for (std::size_t i = 0; i < slots.size(); ++i) {
      if (slots[i].home == Home::Input) {
        const BufferPtr& given = arguments[slots[i].args.source].buffer;
        memory.by_slot[i] = given->gpu() == gpu_ ? given : upload(*given);
      }
      if (memory.by_slot[i] != nullptr) memory.regions[i] = memory.by_slot[i]->data();
      if (slots[i].home == Home::Arena) memory.regions[i] = arena + slots[i].arena_offset;
    }
    if (!work_.scalars.empty()) upload_scalars(arguments, memory);
    return memory;
  }

  void upload_scalars(Arguments arguments, RunMemory& memory) const {
    constexpr std::size_t kWord = sizeof(std::uint64_t);
    const Buffer words(work_.scalars.size() * kWord);
    for (std::size_t i = 0; i < work_.scalars.size(); ++i) {
      const graph::Args& args = backend::resolve(plan().slots[work_.scalars[i]].args, arguments);
      std::memcpy(words.data() + i * kWord, args.data(), kWord);
    }
    memory.scalars = upload(words);
    for (std::size_t i = 0; i < work_.scalars.size(); ++i) {
      memory.regions[work_.scalars[i]] = memory.scalars->data() + i * kWord;
    }
  }

  // Does whatever could fail before the first launch.
  void prepare_launches(Arguments arguments, RunMemory& memory) const {
    constexpr std::int64_t kMostBlocks = std::numeric_limits<std::int32_t>::max();
    for (const Launch& each : work_.launches) {
      SAMEBITS_CHECK(each.blocks <= kMostBlocks, "cuda: an op needs {} blocks of threads, and a GPU runs at most {}",
                     each.blocks, kMostBlocks);
      if (!each.is_indirect()) continue;
      const Buffer bytes(each.parameters.bytes());
      each.parameters.complete(bytes.data(), memory.regions, arguments);
      memory.indirect_parameters.push_back(upload(bytes));
    }
  }

  void queue(const Launch& each, const RunMemory& memory, Arguments arguments, std::byte* indirect) const {
    const Grid grid{{static_cast<std::uint32_t>(each.blocks), 1, 1}, kBlockThreads};
    if (indirect != nullptr) return launch(*kernels_[each.source], grid, std::as_bytes(std::span(&indirect, 1)));
    alignas(std::uint64_t) std::array<std::byte, kMostParameterBytes> bytes;
    each.parameters.complete(bytes.data(), memory.regions, arguments);
    launch(*kernels_[each.source], grid, std::span(bytes).first(each.parameters.bytes()));
  }

  int gpu_ = selected_gpu();
  Launches work_;
  std::vector<KernelPtr> kernels_;  // by source
};

class CudaBackend final : public backend::Backend {
 public:
  explicit CudaBackend(int gpu) : gpu_(gpu), name_(fmt::format("cuda:{}", gpu)) {}

  std::string_view name() const override { return name_; }
  std::unique_ptr<backend::Executable> compile(graph::Graph graph) const override {
    const GpuSelection selection(gpu_);
    return make_executable(std::move(graph));
  }

 private:
  int gpu_;
  std::string name_;
};

}  // namespace

std::unique_ptr<backend::Executable> make_executable(graph::Graph graph, const Tuning& tuning) {
  return std::make_unique<CudaExecutable>(make_plan(std::move(graph)), tuning);
}

std::unique_ptr<backend::Backend> make_backend(int gpu) { return std::make_unique<CudaBackend>(gpu); }

}  // namespace samebits::cuda
