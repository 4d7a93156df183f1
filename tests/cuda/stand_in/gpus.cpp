#include "cuda/stand_in/gpus.h"

#include <algorithm>
#include <cfenv>
#include <utility>

#include "cuda/stand_in/memory.h"
#include "samebits/core/float_environment.h"

namespace stand_in {
namespace {

constexpr int kFirstHandle = 40;

struct Machine {
  std::deque<Gpu> gpus;
  bool is_initialized = false;
  Failure fault;
};

Machine& machine() {
  static auto* const instance = new Machine;
  return *instance;
}

}  // namespace

bool Gpu::is_pinned(const void* address) const {
  const auto* byte = static_cast<const char*>(address);
  return std::any_of(pinned.begin(), pinned.end(),
                     [&](const auto& area) { return byte >= area.first && byte < area.first + area.second; });
}

void Gpu::queue_copy(api::Address address, std::size_t bytes, const std::function<void(void*)>& copy) {
  queue.emplace_back([=] {
    require(is_live(address, bytes), kInvalidValue, "a copy of {} bytes is out of bounds or freed", bytes);
    copy(reinterpret_cast<void*>(address));
  });
}

void Gpu::run_queue() {
  if (queue.empty()) return;
  const samebits::FloatEnvironmentGuard environment;
  if (setting("misrounding_gpu") == index) std::fesetround(FE_TOWARDZERO);
  open_memory(index);
  for (; !queue.empty(); queue.pop_front()) {
    try {
      queue.front()();
    } catch (const Failure& failure) {
      if (std::exchange(setting("fault"), 1) == 0) machine().fault = failure;
    }
  }
  std::fesetround(FE_TONEAREST);
  queued_bytes = 0;
  close_memory();
}

void Gpu::wait() {
  if (!queue.empty()) ++counter("waits");
  run_queue();
  throw_any_fault();
}

void initialize() {
  if (std::exchange(machine().is_initialized, true)) return;
  require(setting("gpus") <= kMostGpus, kInvalidValue, "too many GPUs");
  for (int index = 0; index < setting("gpus"); ++index) machine().gpus.emplace_back().index = index;
}

int handle_of_gpu(int index) { return gpu_of_handle(kFirstHandle + index).index + kFirstHandle; }

Gpu& gpu_of_handle(int device) {
  require(device >= kFirstHandle && device - kFirstHandle < std::ssize(machine().gpus), kInvalidValue, "no such GPU");
  return machine().gpus[device - kFirstHandle];
}

Gpu& gpu_of_context(api::Handle context) {
  for (Gpu& gpu : machine().gpus) {
    if (context == &gpu) return gpu;
  }
  throw Failure{kInvalidContext, "not a context"};
}

void check_pool(api::Handle pool) {
  require(std::any_of(machine().gpus.begin(), machine().gpus.end(), [&](const Gpu& gpu) { return pool == &gpu.pool; }),
          kInvalidHandle, "not a pool");
}

std::vector<Gpu*>& pushed_contexts() {
  thread_local auto* const contexts = new std::vector<Gpu*>;  // never destroyed: buffers are freed as a thread ends
  return *contexts;
}

void throw_any_fault() {
  if (setting("fault") != 0) throw Failure(machine().fault);
}

int serve_initialized(const char* symbol, samebits::FunctionRef<void()> body) {
  return serve(symbol, [&] {
    require(machine().is_initialized, kNotInitialized, "cuInit was not called");
    body();
  });
}

int serve_in_context(const char* symbol, samebits::FunctionRef<void(Gpu&)> body) {
  return serve_initialized(symbol, [&] {
    require(!pushed_contexts().empty(), kInvalidContext, "no context is current on this thread");
    ++counter(fmt::format("{} on {}", symbol, pushed_contexts().back()->index));
    body(*pushed_contexts().back());
  });
}

int serve_in_stream(const char* symbol, api::Handle stream, samebits::FunctionRef<void(Gpu&)> body) {
  return serve_in_context(symbol, [&](Gpu& gpu) {
    require(stream == &gpu.stream, kInvalidHandle, "not the stream of the current context");
    body(gpu);
  });
}

}  // namespace stand_in
