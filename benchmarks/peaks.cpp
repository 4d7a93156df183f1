// What this machine can do at best: float32 FMAs, and three ways through memory.
//
//   bench_peaks THREADS
//
// Answers each line of standard input ("fma", "read", "copy" or "update") with a rate in flops or bytes a second. It
// stays alive so that it can take turns with whatever is measured against it.

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdlib>
#include <iostream>
#include <new>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include <sys/mman.h>

namespace {

constexpr std::size_t kBufferBytes = std::size_t{256} << 20;  // far beyond any last-level cache's share
constexpr std::size_t kHugePageBytes = std::size_t{2} << 20;
constexpr std::size_t kStreams = 4;  // a core prefetches several at once

enum class Task { Fma, Read, Copy, Update };

template <class Vector>
[[gnu::always_inline]] inline void keep(const Vector& value) {
  asm volatile("" ::"m"(value) : "memory");
}

// Enough independent chains to hide the latency. This file alone is built with contraction, which makes them FMAs.
template <class Vector, int kChains>
[[gnu::always_inline]] inline std::size_t multiply_and_add() {
  constexpr int kSteps = 12'500;
  const volatile float seed = 0;  // hides the constants from the compiler
  const Vector factor = Vector{} + 0.5f + seed, term = Vector{} + 1.0f + seed;
  Vector chains[kChains];
#pragma GCC unroll 16
  for (int i = 0; i < kChains; ++i) chains[i] = term * static_cast<float>(i);
  for (int step = 0; step < kSteps; ++step) {
#pragma GCC unroll 16
    for (int i = 0; i < kChains; ++i) chains[i] = chains[i] * factor + term;
  }
  Vector total{};
#pragma GCC unroll 16
  for (int i = 0; i < kChains; ++i) total += chains[i];
  keep(total);
  return sizeof(Vector) * 2 * kSteps * kChains / sizeof(float);
}

// Returns the flops done, or the bytes read and written.
template <class Vector, int kChains>
[[gnu::always_inline]] inline std::size_t perform_with(Task task, float* memory, std::size_t bytes) {
  if (task == Task::Fma) return multiply_and_add<Vector, kChains>();
  auto* data = reinterpret_cast<Vector*>(memory);
  const std::size_t length = bytes / sizeof(Vector) / kStreams;
  if (task == Task::Read) {
    Vector total{};
    for (std::size_t i = 0; i < length; ++i)
      total += (data[i] + data[length + i]) + (data[2 * length + i] + data[3 * length + i]);
    keep(total);
  } else if (task == Task::Copy) {
    for (std::size_t i = 0; i < 2 * length; ++i) data[2 * length + i] = -data[i];
  } else {
    for (std::size_t i = 0; i < length; ++i)
      for (std::size_t stream = 0; stream < kStreams; ++stream) data[stream * length + i] *= -1.0f;
  }
  return task == Task::Update ? 2 * bytes : bytes;
}

using Floats4 [[gnu::vector_size(16)]] = float;

#if defined(__x86_64__)
using Floats8 [[gnu::vector_size(32)]] = float;
using Floats16 [[gnu::vector_size(64)]] = float;

[[gnu::target("avx512f")]] std::size_t perform_with_avx512(Task task, float* memory, std::size_t bytes) {
  return perform_with<Floats16, 12>(task, memory, bytes);
}

[[gnu::target("avx2,fma")]] std::size_t perform_with_avx2(Task task, float* memory, std::size_t bytes) {
  return perform_with<Floats8, 12>(task, memory, bytes);
}

std::size_t perform(Task task, float* memory, std::size_t bytes) {
  if (__builtin_cpu_supports("avx512f")) return perform_with_avx512(task, memory, bytes);
  if (__builtin_cpu_supports("avx2")) return perform_with_avx2(task, memory, bytes);
  return perform_with<Floats4, 12>(task, memory, bytes);
}
#else
std::size_t perform(Task task, float* memory, std::size_t bytes) {
  return perform_with<Floats4, 16>(task, memory, bytes);
}
#endif

// The best of several passes, each timed from when all threads start to when the last one ends. The threads take pieces
// as they come, so a core that is slowed by a neighbour does not hold up the others.
double best_rate(Task task, int threads, float* memory) {
  using Clock = std::chrono::steady_clock;
  const int passes = task == Task::Fma ? 8 : 3;
  const std::size_t pieces = std::size_t{32} * threads;
  // Not quite a power of two, so that the streams do not meet in the caches' sets.
  const std::size_t bytes = kBufferBytes / pieces / 4096 * 4096 - kStreams * 1088;
  std::atomic<int> arrivals = 0;
  std::atomic<std::size_t> next = 0, amount = 0;
  double best = 0;
  const auto work = [&](int index) {
    int meetings = 0;
    const auto meet = [&] {
      ++arrivals;
      for (++meetings; arrivals < meetings * threads;) std::this_thread::yield();
    };
    for (int pass = 0; pass < passes; ++pass) {
      const auto start = Clock::now();
      meet();
      for (std::size_t piece = next++; piece < pieces; piece = next++)
        amount += perform(task, memory + piece * bytes / sizeof(float), bytes);
      meet();
      if (index != 0) continue;
      const std::chrono::duration<double> taken = Clock::now() - start;
      best = std::max(best, static_cast<double>(amount.exchange(0)) / taken.count());
      next = 0;
    }
  };
  {
    std::vector<std::jthread> others;
    others.reserve(threads);
    for (int index = 1; index < threads; ++index) others.emplace_back(work, index);
    work(0);
  }
  return best;
}

}  // namespace

int main(int argc, char** argv) {
  const int threads = argc == 2 ? std::atoi(argv[1]) : 0;
  if (threads < 1 || threads > 256) {
    std::cerr << "usage: bench_peaks THREADS, from 1 to 256\n";
    return 2;
  }
  auto* memory = static_cast<float*>(::operator new (kBufferBytes, std::align_val_t{kHugePageBytes}));
  madvise(memory, kBufferBytes, MADV_HUGEPAGE);
  bool filled = false;
  const std::vector<std::string> names = {"fma", "read", "copy", "update"};
  for (std::string line; std::getline(std::cin, line);) {
    const auto name = std::find(names.begin(), names.end(), line);
    if (name == names.end()) {
      std::cerr << "bench_peaks: expected fma, read, copy or update, got '" << line << "'\n";
      return 2;
    }
    const auto task = static_cast<Task>(name - names.begin());
    if (task != Task::Fma && !std::exchange(filled, true)) std::fill_n(memory, kBufferBytes / sizeof(float), 1.0f);
    std::cout << best_rate(task, threads, memory) << '\n' << std::flush;
  }
}
