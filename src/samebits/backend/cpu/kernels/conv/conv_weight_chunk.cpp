#include "samebits/backend/cpu/kernels/conv/conv_weight_chunk.h"

#include <algorithm>
#include <type_traits>

#include "samebits/backend/cpu/kernels/images/image_copy.h"

SAMEBITS_BEGIN_KERNELS
namespace samebits::cpu::SAMEBITS_ISA {
namespace {

// For two widened bfloat16.
template <class T>
SAMEBITS_INLINE Vec<T> paired(Vec<T> first, Vec<T> second) {
  return from_bits(to_bits(first) | shift_right<16>(to_bits(second)));
}

// Pairs each of `count` elements with the one `distance` further on, or with +0 where there is none.
template <class T>
void pair_in_place(T* values, std::int64_t count, std::int64_t distance) {
  constexpr std::int64_t kWidth = kVectorWidth<T>;
  const std::int64_t end = count - distance;
  std::int64_t i = 0;
  for (; i + kWidth <= end; i += kWidth) store(paired<T>(load(values + i), load(values + i + distance)), values + i);
  if (i >= end) return;
  const auto rest = static_cast<std::size_t>(end - i);
  store_partial(paired<T>(load_partial(values + i, rest), load_partial(values + i + distance, rest)), values + i, rest);
}

}  // namespace

template <class T>
WeightChunks<T>::WeightChunks(const WeightSum& sum, bool in_pairs)
    : sum_(sum),
      in_pairs_(in_pairs),
      skips_padding_(sum.has_padding() && sum.result.shape[1] >= 2 * kTileRows),
      reads_in_place_((skips_padding_ || !sum.has_padding()) && sum.input.dtype == dtype_of<T>()),
      panels_(sum.gradient.shape[1] / sum.window.groups),
      copy_(sum, graph::kMatmulChunk) {}

template <class T>
IndexRange WeightChunks<T>::run_of(std::int64_t chunk) const {
  return IndexRange{chunk * graph::kMatmulChunk, graph::kMatmulChunk}.within(sum_.positions());
}

template <class T>
IndexRange WeightChunks<T>::inputs_of(const WeightBlock& block) const {
  return {block.group * sum_.result.shape[1] + block.channels.first, block.channels.count};
}

template <class T>
IndexRange WeightChunks<T>::outputs_of(const WeightBlock& block, IndexRange panels) const {
  const IndexRange outputs = panels_.channels_of(panels);
  return {block.group * (sum_.gradient.shape[1] / sum_.window.groups) + outputs.first, outputs.count};
}

// The copy keeps the input's layout.
template <class T>
PerAxis WeightChunks<T>::copy_strides(std::int64_t channels) const {
  if (!sum_.input.has_channels_last()) return {0, spread_stride<T>(copy_area()), copy_.width(), 1};
  const std::int64_t across = channels < kVectorWidth<T> ? channels : spread_stride<T>(channels);
  return {0, 1, copy_.width() * across, across};
}

template <class T>
std::int64_t WeightChunks<T>::copy_size(std::int64_t channels) const {
  const PerAxis strides = copy_strides(channels);
  return sum_.input.has_channels_last() ? copy_.height() * strides[2] : channels * strides[1];
}

template <class T>
void WeightChunks<T>::copy_input(IndexRange run, IndexRange channels, T* copy) const {
  const PerAxis strides = copy_strides(channels.count);
  const bool channels_last = sum_.input.has_channels_last();
  const std::int64_t planes = channels_last ? 1 : channels.count;
  const std::int64_t used = copy_.for_each_piece(run, channels, [](const Box&, std::int64_t) {}) * strides[2];
  // Pairing reads what lies beside the input's elements, too.
  if ((sum_.has_padding() && !skips_padding_) || in_pairs_) clear_matrix(planes, used, Rows<T>{copy, strides[1]});
  copy_.for_each_piece(run, channels, [&](const Box& piece, std::int64_t top) {
    read_inside(sum_.input, piece, copy + top * strides[2], strides);
  });
  for (std::int64_t plane = 0; in_pairs_ && plane < planes; ++plane) {
    pair_in_place(copy + plane * strides[1], used, sum_.window.stride[1] * strides[3]);
  }
}

// With pairs, a segment of odd length ends in a gradient of +0. Whatever that meets in the input's copy is finite.
template <class T>
void WeightChunks<T>::pack_gradient(IndexRange run, IndexRange outputs, std::span<const Segment> segments,
                                    T* panel) const {
  const std::int64_t width = panels_.width();
  const PerAxis strides{sum_.gradient.area() * width, 1, sum_.gradient.shape[3] * width, width};
  clear_last_vectors(run.count, outputs.count, Rows<T>{panel, width});
  sum_.for_each_box(run, outputs, [&](const Box& box, std::int64_t done) {
    read_box(sum_.gradient, box, panel + done * width, strides);
  });
  if (!in_pairs_) return;
  T* to = panel;
  for (const Segment& segment : segments) {
    for (std::int64_t i = 0; i < segment.columns.count; i += 2, to += width) {
      const T* const first = panel + (segment.done + i) * width;
      const bool has_second = i + 1 < segment.columns.count;
      for (std::int64_t c = 0; c < outputs.count; c += kVectorWidth<T>) {
        store(paired<T>(load(first + c), has_second ? load(first + width + c) : zero<T>()), to + c);
      }
    }
  }
}

// The steps that hold a position within `rows` and `columns` of its plane.
template <class T>
std::span<const ChainStep> WeightChunks<T>::list_steps(std::span<const Segment> segments, IndexRange rows,
                                                       IndexRange columns, std::int64_t column_step,
                                                       ChainStep* steps) const {
  const int halving = in_pairs_ ? 1 : 0;
  const auto steps_for = [halving](std::int64_t positions) { return (positions + halving) >> halving; };
  const ChainStep stride{column_step * (1 + halving), panels_.width()};
  ChainStep* next = steps;
  std::int64_t panel_row = 0;
  for (const Segment& segment : segments) {
    const IndexRange own =
        IndexRange{columns.first - segment.columns.first, columns.count}.within(segment.columns.count);
    if (segment.row >= rows.first && segment.row < rows.end() && own.count > 0) {
      const std::int64_t first = own.first >> halving;
      next = append_steps(next, {segment.corner + first * stride.left, (panel_row + first) * stride.right}, stride,
                          steps_for(own.end()) - first);
    }
    panel_row += steps_for(segment.columns.count);
  }
  return {steps, next};
}

template <class T>
void WeightChunks<T>::look_ahead(const WeightBlock& block, std::int64_t chunk, Prefetcher& ahead) const {
  const IndexRange run = run_of(chunk);
  if (run.count == 0) return;
  copy_.for_each_piece(run, inputs_of(block), [&](const Box& piece, std::int64_t /*top*/) {
    ahead.add(sum_.input, sum_.input.inside(piece));
  });
  sum_.for_each_box(run, outputs_of(block, block.panels),
                    [&](const Box& box, std::int64_t /*done*/) { ahead.add(sum_.gradient, box); });
}

template <class T>
void WeightChunks<T>::multiply(const WeightBlock& block, std::int64_t chunk, bool fresh, T* totals, std::byte* memory,
                               Prefetcher& ahead) const {
  const graph::Window& window = sum_.window;
  const IndexRange run = run_of(chunk);
  const IndexRange channels = inputs_of(block);
  WorkspaceCutter cutter(memory);
  const Scratch scratch(cutter, *this, channels.count);
  const PerAxis reads = reads_in_place_ ? sum_.input.strides : copy_strides(channels.count);
  const T* const input =
      reads_in_place_ ? reinterpret_cast<const T*>(sum_.input.data) + channels.first * reads[1] : scratch.copy;
  if (!reads_in_place_) copy_input(run, channels, scratch.copy);
  const std::span<const Segment> segments(scratch.segments, reads_in_place_
                                                                ? copy_.list_segments_in_place(run, scratch.segments)
                                                                : copy_.list_segments(run, reads, scratch.segments));
  RowPlace* next = scratch.rows;
  for (std::int64_t i = 0, tap = 0; i < window.size[0]; ++i) {
    for (std::int64_t j = 0; j < window.size[1]; ++j, ++tap) {
      const std::int64_t offset = i * window.dilation[0] * reads[2] + j * window.dilation[1] * reads[3];
      for (std::int64_t c = 0; c < channels.count; ++c) {
        *next++ = {offset + c * reads[1], (c * sum_.taps + tap) * panels_.width()};
      }
    }
  }
  const std::span<const RowPlace> rows(scratch.rows, next);
  ahead.spread_over(count_tiles<T>(std::ssize(rows), panels_.channels_of(block.panels).count));

  const std::int64_t column_step = window.stride[1] * reads[3];
  for (std::int64_t panel = block.panels.first; panel < block.panels.end(); ++panel, totals += panel_totals(block)) {
    const IndexRange outputs = outputs_of(block, {panel, 1});
    pack_gradient(run, outputs, segments, scratch.panel);
    PanelProduct<T> product{input, scratch.panel, outputs.count, {}, in_pairs_, fresh, totals};
    if (skips_padding_) {
      multiply_by_taps(product, rows, segments, column_step, scratch.steps, ahead);
      continue;
    }
    product.steps =
        list_steps(segments, {0, sum_.gradient.shape[2]}, {0, sum_.gradient.shape[3]}, column_step, scratch.steps);
    multiply_rows(product, rows, ahead);
  }
}

template <class T>
void WeightChunks<T>::multiply_by_taps(PanelProduct<T> product, std::span<const RowPlace> rows,
                                       std::span<const Segment> segments, std::int64_t column_step, ChainStep* steps,
                                       Prefetcher& ahead) const {
  const graph::Window& window = sum_.window;
  const std::int64_t height = sum_.gradient.shape[2];
  const std::int64_t width = sum_.gradient.shape[3];
  const auto reading_input = [&](std::size_t axis, std::int64_t tap) {
    return steps_within(tap * window.dilation[axis] - window.padding[axis], window.stride[axis],
                        sum_.gradient.shape[2 + axis], 0, sum_.input.shape[2 + axis]);
  };
  const bool is_finite = in_pairs_ || all_finite(Matrix<T>{product.panel, panels_.width(), 1},
                                                 segments.back().done + segments.back().columns.count,
                                                 round_up(product.channels, kVectorWidth<T>));
  const std::size_t channels = rows.size() / sum_.taps;
  for (std::int64_t tap = 0; tap < sum_.taps; ++tap) {
    const IndexRange down = reading_input(0, tap / window.size[1]);
    const IndexRange across = reading_input(1, tap % window.size[1]);
    const std::span<const RowPlace> own = rows.subspan(tap * channels, channels);
    product.steps = list_steps(segments, down, across, column_step, steps);
    multiply_rows(product, own, ahead);
    if (is_finite) continue;
    const IndexRange borders[][2] = {{{0, down.first}, {0, width}},
                                     {{down.end(), height - down.end()}, {0, width}},
                                     {down, {0, across.first}},
                                     {down, {across.end(), width - across.end()}}};
    for (const IndexRange* border : borders) {
      product.steps = list_steps(segments, border[0], border[1], column_step, steps);
      multiply_padding(product, own);
    }
  }
}

template class WeightChunks<float>;
template class WeightChunks<double>;

}  // namespace samebits::cpu::SAMEBITS_ISA
SAMEBITS_END_KERNELS
