#include "samebits/backend/cuda/executable.h"

#include <algorithm>
#include <array>
#include <chrono>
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
  std::vector<BufferPtr> by_slot;  // for inputs and outputs
  std::vector<std::byte*> starts;  // by slot
  BufferPtr arena;
  BufferPtr scalars;
  std::vector<BufferPtr> indirect_parameters;
};

// Gives the profiler each step's time, as if the steps had run in their order. Steps that share a launch share its
// time by their numbers of blocks. Without `times` it does nothing.
class StepTimer {
  using Clock = std::chrono::steady_clock;

 public:
  StepTimer(Clock::time_point* times, std::size_t steps) : times_(times) {
    if (times_ == nullptr) return;
    durations_.resize(steps);
    synchronize();
    times_[0] = last_ = Clock::now();
  }

  // Waits for the launch, which has just been queued.
  void charge(const Launch& launch) {
    if (times_ == nullptr) return;
    synchronize();
    const Clock::time_point start = std::exchange(last_, Clock::now());
    for (const Launch::Share& share : launch.shares) {
      const double fraction = static_cast<double>(share.blocks) / static_cast<double>(launch.blocks);
      durations_[share.step] += std::chrono::duration_cast<Clock::duration>((last_ - start) * fraction);
    }
  }

  void finish() const {
    for (std::size_t step = 0; step < durations_.size(); ++step) times_[step + 1] = times_[step] + durations_[step];
  }

 private:
  Clock::time_point* times_;
  Clock::time_point last_;
  std::vector<Clock::duration> durations_;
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

    const BufferPtr* next_indirect = memory.indirect_parameters.data();
    StepTimer timer(options.times, kernel_count());
    for (std::size_t i = 0; i < work_.launches.size(); ++i) {
      if (i <= work_.point_of_no_return && options.interrupted()) return std::nullopt;
      const Launch& each = work_.launches[i];
      queue(each, memory, arguments, each.is_indirect ? (*next_indirect++)->data() : nullptr);
      timer.charge(each);
    }
    timer.finish();
    return outputs;
  }

  std::size_t footprint() const override {
    std::size_t bytes = sizeof(*this) + plan::footprint(plan()) + work_.launches.capacity() * sizeof(Launch) +
                        work_.slots.capacity() * sizeof(plan::Slot) + kernels_.capacity() * sizeof(KernelPtr);
    for (const Launch& each : work_.launches) {
      bytes += each.parameters.footprint() + each.shares.capacity() * sizeof(Launch::Share);
    }
    return bytes;
  }

 private:
  RunMemory obtain_memory(Arguments arguments, std::span<const BufferPtr> places) const {
    const std::vector<plan::Slot>& slots = work_.slots;
    RunMemory memory;
    memory.by_slot.resize(slots.size());
    memory.starts.resize(slots.size());
    for (std::size_t i = 0; i < plan().outputs.size(); ++i) {
      const int slot = plan().outputs[i];
      if (slots[slot].home != Home::Fresh) continue;
      const bool has_place = !places.empty() && places[i] != nullptr && places[i]->gpu() == gpu_;
      memory.by_slot[slot] = has_place ? places[i] : allocate(slots[slot].bytes);
    }
    if (work_.arena_bytes > 0) memory.arena = allocate(work_.arena_bytes);
    for (std::size_t i = 0; i < slots.size(); ++i) {
      if (slots[i].home == Home::Input) {
        const BufferPtr& given = arguments[slots[i].args.source].buffer;
        memory.by_slot[i] = given->gpu() == gpu_ ? given : upload(*given);
      }
      if (memory.by_slot[i] != nullptr) memory.starts[i] = memory.by_slot[i]->data();
      if (slots[i].home == Home::Arena && memory.arena != nullptr) {
        memory.starts[i] = memory.arena->data() + slots[i].arena_offset;
      }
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
      memory.starts[work_.scalars[i]] = memory.scalars->data() + i * kWord;
    }
  }

  // Does whatever could fail before the first launch.
  void prepare_launches(Arguments arguments, RunMemory& memory) const {
    constexpr std::int64_t kMostBlocks = std::numeric_limits<std::int32_t>::max();
    for (const Launch& each : work_.launches) {
      SAMEBITS_CHECK(each.blocks <= kMostBlocks, "cuda: an op needs {} blocks of threads, and a GPU runs at most {}",
                     each.blocks, kMostBlocks);
      if (!each.is_indirect) continue;
      const Buffer bytes(each.parameters.bytes());
      each.parameters.complete(bytes.data(), memory.starts, arguments);
      memory.indirect_parameters.push_back(upload(bytes));
    }
  }

  void queue(const Launch& each, const RunMemory& memory, Arguments arguments, std::byte* indirect) const {
    const Grid grid{{static_cast<std::uint32_t>(each.blocks), 1, 1}, kBlockThreads};
    if (indirect != nullptr) {
      const std::array<std::uint64_t, 2> words{each.shares.size(), reinterpret_cast<std::uintptr_t>(indirect)};
      return launch(*kernels_[each.source], grid, std::as_bytes(std::span(words)));
    }
    alignas(std::uint64_t) std::array<std::byte, kMostParameterBytes> bytes;
    each.parameters.complete(bytes.data(), memory.starts, arguments);
    std::memset(bytes.data() + each.parameters.bytes(), 0, each.unused_bytes);
    launch(*kernels_[each.source], grid, std::span(bytes).first(each.parameters.bytes() + each.unused_bytes));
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
