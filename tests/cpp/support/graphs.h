#pragma once

// Runs graphs on back ends directly, below the runtime and its cache.

#include <gtest/gtest.h>

#include <cmath>
#include <cstring>
#include <limits>
#include <random>
#include <vector>

#include "samebits/backend/cpu/backend.h"
#include "samebits/backend/reference/backend.h"
#include "samebits/core/convert.h"
#include "samebits/graph/build.h"
#include "samebits/graph/key.h"

namespace samebits::testing {

inline constexpr DType kFloatTypes[] = {DType::Float32, DType::Float64};

// An input whose element i is `element(i)`.
template <class T, class Element>
graph::NodePtr make_input(const Shape& shape, const Element& element) {
  auto buffer = std::make_shared<Buffer>(static_cast<std::size_t>(numel(shape)) * sizeof(T));
  for (std::int64_t i = 0; i < numel(shape); ++i) reinterpret_cast<T*>(buffer->data())[i] = static_cast<T>(element(i));
  return graph::input(dtype_of<T>(), shape, buffer);
}

// Floats of mixed sign and magnitude, small integers, or bools. A `special_share` of the floats are NaN, infinities,
// signed zeros or subnormals.
inline graph::NodePtr random_input(const Shape& shape, DType dtype, std::mt19937_64& random, double special_share = 0) {
  if (is_half(dtype)) {
    const graph::NodePtr wide = random_input(shape, DType::Float32, random, special_share);
    const auto narrowed = [values = reinterpret_cast<const float*>(wide->data()), &shape]<class T>(T) {
      return make_input<T>(shape, [&](std::int64_t i) { return convert<T>(values[i]); });
    };
    return dtype == DType::Float16 ? narrowed(Float16{}) : narrowed(BFloat16{});
  }
  return visit_dtype(dtype, [&]<class T>(T) {
    return make_input<T>(shape, [&](std::int64_t) {
      const std::uint64_t bits = random();
      if constexpr (std::is_floating_point_v<T>) {
        using Limits = std::numeric_limits<T>;
        const T specials[] = {Limits::quiet_NaN(),  Limits::infinity(), -Limits::infinity(), T{0}, -T{0},
                              Limits::denorm_min(), -Limits::min() / 2};
        if (static_cast<double>(bits % 65536) < special_share * 65536) return specials[(bits >> 16) % 7];
        return static_cast<T>(
            std::ldexp(static_cast<double>(static_cast<std::int64_t>(bits)), -62 - static_cast<int>((bits >> 16) % 4)));
      } else {
        return static_cast<T>(std::is_same_v<T, bool> ? bits % 2 : bits % 19 - 9);
      }
    });
  });
}

// int64 indices below `limit`.
inline graph::NodePtr random_indices(const Shape& shape, std::int64_t limit, std::mt19937_64& random) {
  return make_input<std::int64_t>(shape, [&](std::int64_t) { return random() % static_cast<std::uint64_t>(limit); });
}

// Runs on copies of the inputs that may be overwritten, so the graph stays pending and can be run again.
inline std::vector<BufferPtr> run_capture(const graph::Capture& capture, const backend::Backend& backend, int threads) {
  graph::Graph graph = decode(capture.key);
  std::vector<backend::Argument> arguments;
  for (const graph::NodePtr& node : capture.nodes) {
    BufferPtr buffer = node->buffer();
    if (graph.values[arguments.size()].overwritable) {
      buffer = std::make_shared<Buffer>(node->bytes());
      std::memcpy(buffer->data(), node->data(), node->bytes());
    }
    arguments.push_back({buffer, node->args});
  }
  const auto executable = backend.compile(reorder(std::move(graph), capture.creation_order()));
  return executable->run(arguments, {threads, [] { return false; }}).value();
}

// Equal bits, with all NaNs as one value.
inline ::testing::AssertionResult same_bits(const void* actual, const void* expected, DType dtype, std::int64_t count) {
  const auto compare = [&]<class T>(T) {
    using Wide = std::conditional_t<Half<T>, float, T>;
    for (std::int64_t i = 0; i < count; ++i) {
      const auto a = convert<Wide>(static_cast<const T*>(actual)[i]);
      const auto b = convert<Wide>(static_cast<const T*>(expected)[i]);
      const bool same = a == b ? std::signbit(a) == std::signbit(b) : std::isnan(a) && std::isnan(b);
      if (!same) {
        return ::testing::AssertionFailure() << "element " << i << " of " << count << " is " << +a << ", expected "
                                             << +b << " (off by " << a - b << ")";
      }
    }
    return ::testing::AssertionSuccess();
  };
  if (is_half(dtype)) return dtype == DType::Float16 ? compare(Float16{}) : compare(BFloat16{});
  return visit_dtype(dtype, compare);
}

// Every instruction set, at each thread count, gives the reference's bits for the pending `roots`, and for any other
// pending node of their graph that the test still holds.
inline ::testing::AssertionResult matches_reference(const std::vector<graph::NodePtr>& roots,
                                                    const std::vector<int>& thread_counts = {1, 3}) {
  const graph::Capture capture = graph::capture(roots);
  if (capture.outputs.empty()) return ::testing::AssertionFailure() << "nothing is pending";
  const std::vector<BufferPtr> expected = run_capture(capture, reference::backend(), 1);
  for (const backend::Backend* backend : cpu::backends()) {
    for (const int threads : thread_counts) {
      const std::vector<BufferPtr> actual = run_capture(capture, *backend, threads);
      for (std::size_t i = 0; i < actual.size(); ++i) {
        const graph::Node& node = *capture.nodes[capture.outputs[i]];
        if (auto same = same_bits(actual[i]->data(), expected[i]->data(), node.dtype, numel(node.shape)); !same) {
          return same << " in " << info(node.op).name << to_string(node.shape) << " on " << backend->name() << " with "
                      << threads << " threads";
        }
      }
    }
  }
  return ::testing::AssertionSuccess();
}

}  // namespace samebits::testing
