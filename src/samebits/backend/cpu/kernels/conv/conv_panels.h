// The weights of a direct convolution, packed with the result's channels in the lanes.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <optional>
#include <type_traits>

#include "samebits/backend/cpu/kernels/conv/conv_tile.h"
#include "samebits/backend/cpu/kernels/conv/driver/conv_shape.h"
#include "samebits/backend/cpu/kernels/images/image_copy.h"
#include "samebits/backend/cpu/kernels/matmul/matmul_grid.h"
#include "samebits/core/thread_pool.h"

SAMEBITS_BEGIN_KERNELS
namespace samebits::cpu::SAMEBITS_ISA {

// A term is one summed channel, or with pairs two. Each panel of each group has a row for each tap and term, in the
// order of the sum, and then one for the bias.
template <class T>
struct WeightPanels {
  WeightPanels(const ImageSum& sum, bool in_pairs)
      : sum(sum),
        in_pairs(in_pairs),
        channels(sum.results),
        terms(in_pairs ? ceil_div(sum.summed, 2) : sum.summed),
        depth(sum.taps * terms),
        width(channels.width()) {}

  std::int64_t offset_of(std::int64_t group, std::int64_t panel) const {
    return (group * channels.count() + panel) * (depth + 1) * width;
  }
  std::int64_t size() const { return offset_of(sum.window.groups, 0); }

  // Returns whether leaving out the products with +0 changes nothing, which it does unless all weights are finite.
  bool pack(T* packed, const std::optional<Images>& bias, int threads) const {
    const bool skips_terms = sum.window.padding != graph::Window::Pair{0, 0} || sum.backwards;
    const std::int64_t task_terms = std::max<std::int64_t>(kPackedRows / sum.taps / 16, 1) * 16;
    const std::int64_t parts = ceil_div(terms, task_terms);
    std::atomic<bool> finite{true};
    run_tasks(threads_for_work(static_cast<double>(size()), threads), sum.window.groups * channels.count() * parts,
              [&](std::int64_t task, int /*worker*/) {
                const std::int64_t group = task / parts / channels.count();
                const IndexRange results = channels[task / parts % channels.count()];
                const IndexRange own = IndexRange{task % parts * task_terms, task_terms}.within(terms);
                T* const panel = packed + offset_of(group, task / parts % channels.count());
                pack_terms(group, results, own, panel + own.first * width);
                if (skips_terms && !in_pairs && !is_finite(panel, results, own)) finite = false;
                if (!bias || own.first != 0) return;
                std::fill_n(panel + depth * width, width, T{0});
                read_box(*bias, {{0, 1}, {group * sum.results + results.first, results.count}, {0, 1}, {0, 1}},
                         panel + depth * width, {0, 1, 0, 0});
              });
    return finite;
  }

  const ImageSum& sum;
  bool in_pairs;
  ChannelPanels<T> channels;
  std::int64_t terms;
  std::int64_t depth;
  std::int64_t width;  // between rows

 private:
  static constexpr std::int64_t kPackedRows = 1024;  // by one task

  void pack_terms(std::int64_t group, IndexRange results, IndexRange own, T* to) const {
    const std::int64_t tap_stride = terms * width;
    for (std::int64_t tap = 0; tap < sum.taps; ++tap) {
      clear_last_vectors(own.count, results.count, Rows<T>{to + tap * tap_stride, width});
    }
    const IndexRange summed = in_pairs ? IndexRange{2 * own.first, 2 * own.count}.within(sum.summed) : own;
    const PerAxis strides{sum.backwards ? width : 1, sum.backwards ? 1 : width, sum.window.size[1] * tap_stride,
                          tap_stride};
    // Forwards each result's weights are a run, and a vector's worth of such runs is read at a time.
    const std::int64_t step = sum.backwards ? results.count : kVectorWidth<T>;
    for (std::int64_t done = 0; done < results.count; done += step) {
      const Box box = sum.weights_of(group, {results.first + done, std::min(step, results.count - done)}, summed);
      if constexpr (std::is_same_v<T, float>) {
        if (in_pairs) {
          read_box_in_pairs(sum.weight, box, sum.backwards ? 0 : 1, to + done, strides);
          continue;
        }
      }
      read_box(sum.weight, box, to + done, strides);
    }
  }

  bool is_finite(const T* panel, IndexRange results, IndexRange own) const {
    for (std::int64_t tap = 0; tap < sum.taps; ++tap) {
      const Matrix<T> rows{panel + (tap * terms + own.first) * width, width, 1};
      if (!all_finite(rows, own.count, round_up(results.count, kVectorWidth<T>))) return false;
    }
    return true;
  }
};

}  // namespace samebits::cpu::SAMEBITS_ISA
SAMEBITS_END_KERNELS
