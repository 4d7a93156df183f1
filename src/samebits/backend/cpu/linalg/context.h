#pragma once

// What a factorisation works with: the loops of one instruction set, threads, and scratch memory.

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>
#include <type_traits>
#include <vector>

#include "samebits/backend/cpu/linalg/complex_loops.h"
#include "samebits/core/buffer.h"
#include "samebits/core/function_ref.h"

namespace samebits::cpu::linalg {

// Belongs to one thread. Neither the instruction set nor the number of threads changes any result.
class Context {
 public:
  // Any name but an instruction set's gives the portable loops.
  Context(std::string_view isa, int threads);

  const LoopSet& loop_set() const { return loops_; }
  template <class T>
  const Loops<T>& loops() const {
    if constexpr (kIsComplex<T>) {
      return ComplexLoops<T>::kLoops;
    } else if constexpr (std::is_same_v<T, float>) {
      return loops_.floats;
    } else {
      return loops_.doubles;
    }
  }
  int threads() const { return threads_; }

  // Calls `body(i, context)` for each i below `count`, side by side if `cost` multiplications for each repay that.
  // `body` may throw.
  void for_each(std::int64_t count, double cost, FunctionRef<void(std::int64_t, Context&)> body);

  // Scratch memory is a stack, whose buffers are kept for the next matrix of a batch.
  std::byte* push(std::size_t bytes);
  void pop() { --depth_; }

 private:
  Context(const LoopSet& loops, int threads) : loops_(loops), threads_(threads) {}

  LoopSet loops_;
  int threads_;
  std::vector<std::unique_ptr<Buffer>> stack_;
  std::size_t depth_ = 0;
  std::vector<Context> workers_;
};

// An uninitialised matrix whose columns are runs, for the length of a scope.
template <class T>
class Scratch : public View<T> {
 public:
  // With `padded`, long columns are an odd number of cache lines apart, so that a row spreads over the cache.
  Scratch(Context& context, std::int64_t rows, std::int64_t columns = 1, bool padded = true)
      : View<T>{nullptr, rows, columns, 1, rows}, context_(context) {
    constexpr std::int64_t kLine = kBufferAlignment / sizeof(T);
    if (padded && rows > kLine) this->column_stride = (ceil_div(rows, kLine) | 1) * kLine;
    this->data =
        reinterpret_cast<T*>(context.push(static_cast<std::size_t>(this->column_stride * columns) * sizeof(T)));
  }
  ~Scratch() { context_.pop(); }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

 private:
  Context& context_;
};

}  // namespace samebits::cpu::linalg
