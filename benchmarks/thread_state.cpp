// What the thread state costs, beside the same state kept in a thread-local variable for each part.

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <memory>
#include <new>
#include <string_view>
#include <utility>

#include "samebits/autograd/saved_tensors.h"
#include "samebits/ops/elementwise/arithmetic.h"
#include "samebits/ops/shape/creation.h"
#include "samebits/runtime/op_callback.h"
#include "samebits/runtime/parallel.h"
#include "samebits/runtime/pending.h"

namespace {
thread_local std::size_t allocations = 0;
}

[[gnu::noinline]] void* operator new(std::size_t bytes) {
  ++allocations;
  if (void* memory = std::malloc(std::max<std::size_t>(bytes, 1))) return memory;
  throw std::bad_alloc();
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, std::size_t /*bytes*/) noexcept { std::free(memory); }

// The peer. Like the library's, its variables have external linkage and its snapshots are taken by a call.
namespace separate {

using Part = std::shared_ptr<const int>;
constinit thread_local bool grad = true;
constinit thread_local bool inference = false;
constinit thread_local bool forward_grad = true;
constinit thread_local std::uint8_t included = 1;
constinit thread_local std::uint8_t excluded = 0;
thread_local Part tags;
thread_local Part callbacks;
thread_local Part hooks;

struct Snapshot {
  bool grad, inference, forward_grad;
  std::uint8_t included, excluded;
  Part tags, callbacks, hooks;
};

[[gnu::noinline]] Snapshot capture() {
  return {grad, inference, forward_grad, included, excluded, tags, callbacks, hooks};
}

[[gnu::noinline]] void exchange_with(Snapshot& other) {
  std::swap(grad, other.grad);
  std::swap(inference, other.inference);
  std::swap(forward_grad, other.forward_grad);
  std::swap(included, other.included);
  std::swap(excluded, other.excluded);
  tags.swap(other.tags);
  callbacks.swap(other.callbacks);
  hooks.swap(other.hooks);
}

}  // namespace separate

namespace {

using namespace samebits;

// Makes the compiler compute `value`, and forget what it knows of memory.
void keep(bool value) { asm volatile("" ::"r"(value) : "memory"); }

// The fastest of many rounds, and the allocations of one call.
template <class Work>
std::string measure(const Work& work, int calls = 200'000) {
  double best = 1e30;
  const std::size_t before = allocations;
  constexpr int kRounds = 25;
  for (int round = 0; round < kRounds; ++round) {
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < calls; ++i) work();
    best = std::min(best, std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start).count());
  }
  return fmt::format("{:.1f} ns, {:.0f}", best / calls, static_cast<double>(allocations - before) / kRounds / calls);
}

template <class Packed, class Separate>
void compare(std::string_view what, const Packed& packed, const Separate& peer) {
  fmt::print("| {} | {} | {} |\n", what, measure(packed), measure(peer));
}

void compare_snapshots(std::string_view what) {
  compare(
      what,
      [] {
        const ThreadLocalState snapshot = ThreadLocalState::capture();
        const ThreadLocalStateGuard guard(snapshot);
        keep(true);
      },
      [] {
        const separate::Snapshot snapshot = separate::capture();
        separate::Snapshot own = snapshot;
        separate::exchange_with(own);
        keep(true);
        separate::exchange_with(own);
      });
}

void measure_modes() {
  compare(
      "check whether an op is recorded", [] { keep(thread_modes().tracks_gradients()); },
      [] { keep(separate::grad && !separate::inference && (separate::included & ~separate::excluded & 1) != 0); });
  compare(
      "no-grad guard",
      [] {
        const NoGradGuard guard;
        keep(true);
      },
      [] {
        const bool previous = std::exchange(separate::grad, false);
        keep(true);
        separate::grad = previous;
      });
  compare(
      "inference guard",
      [] {
        const InferenceModeGuard guard;
        keep(true);
      },
      [] {
        const bool grad = std::exchange(separate::grad, false);
        const bool inference = std::exchange(separate::inference, true);
        const bool forward_grad = std::exchange(separate::forward_grad, false);
        keep(true);
        separate::grad = grad;
        separate::inference = inference;
        separate::forward_grad = forward_grad;
      });
  compare_snapshots("capture, install and restore");

  const DebugTagGuard tag("tag");
  const OpCallbackGuard callback(std::make_shared<OpCallback>());
  const autograd::SavedTensorHooksGuard hooks({[](const Tensor& x) { return [x] { return x; }; }});
  for (separate::Part* part : {&separate::tags, &separate::callbacks, &separate::hooks})
    *part = std::make_shared<int>();
  compare_snapshots("the same, with a tag, a callback and hooks");
}

void measure_ops() {
  const Tensor x = ones({4}).requires_grad_();
  samebits::sync();
  const auto report = [&](std::string_view mode) {
    fmt::print("| record `x * x` under {} | {} | |\n", mode, measure([&] { keep((x * x).defined()); }, 20'000));
  };
  report("grad mode");
  const NoGradGuard no_grad;
  report("no-grad");
  const InferenceModeGuard inference;
  report("inference mode");
}

}  // namespace

int main() try {
  launch([] {}).get();  // reference counts turn atomic once a process has had a second thread
  fmt::print("| Time, and allocations | Packed state | Separate thread-locals |\n|---|---|---|\n");
  measure_modes();
  measure_ops();
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 1;
}
