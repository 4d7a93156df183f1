// Fft and FftFold. The lanes of a vector take several short lines, or several columns and then rows of one long line.

#include <algorithm>
#include <bit>

#include "samebits/backend/cpu/execution/parallel.h"
#include "samebits/backend/cpu/kernel.h"
#include "samebits/backend/cpu/kernels/fft/fft_lanes.h"

SAMEBITS_BEGIN_KERNELS
namespace samebits::cpu::SAMEBITS_ISA {
namespace {

using graph::kTwiddleBlock;

// A call's sizes, and how its work is divided.
template <class T>
struct FftShape {
  FftShape(const KernelCall& call, int most_threads)
      : axis(static_cast<std::size_t>(call.attrs[0])),
        length(call.output.shape[axis]),
        inner(numel(call.output.shape.subspan(axis + 1)) / 2),
        lines(numel(call.output.shape) / (2 * length)),
        matrix(graph::FftMatrix::of(length)) {
    // Longer lines would not fit the cache side by side. One that is a run of memory fills the lanes well by itself.
    const bool is_run = inner == 1 && call.inputs[0].strides[axis] == 2;
    takes_whole_lines = matrix.columns == 1 || (2 * lines > kWidth<T> && length <= (is_run ? 511 : 4096));
    const auto levels = static_cast<std::int64_t>(std::bit_width(static_cast<std::uint64_t>(length)));
    threads = threads_for(lines * length, grain_for(2 * levels), most_threads);
  }

  std::int64_t buffer_points() const { return takes_whole_lines ? length : matrix.columns; }
  std::int64_t place_count() const { return matrix.rows + matrix.columns + (takes_whole_lines ? length : 0); }
  std::size_t buffers_bytes() const { return threads * buffer_points() * kPoint<T> * sizeof(T); }

  std::size_t axis;
  std::int64_t length;
  std::int64_t inner;  // the distance between a line's elements in the result
  std::int64_t lines;
  graph::FftMatrix matrix;
  bool takes_whole_lines;
  int threads;
};

template <class T>
class Transform {
 public:
  Transform(const KernelCall& call, const Launch& launch)
      : shape_(call, launch.threads),
        input_(call.inputs[0]),
        output_(call.output.as<T>()),
        table_(call.inputs[1].as<T>()),
        scale_(*call.inputs[2].as<T>()),
        swap_(call.attrs[1]),
        buffers_(reinterpret_cast<T*>(launch.workspace)),
        column_places_(reinterpret_cast<std::int32_t*>(launch.workspace + shape_.buffers_bytes())),
        row_places_(column_places_ + shape_.matrix.rows),
        line_places_(row_places_ + shape_.matrix.columns) {}

  void run() const {
    const std::int64_t rows = shape_.matrix.rows;
    const std::int64_t columns = shape_.matrix.columns;
    find_places(rows, column_places_);
    find_places(columns, row_places_);
    if (shape_.takes_whole_lines) {
      for (std::int64_t column = 0; column < columns; ++column) {
        for (std::int64_t row = 0; row < rows; ++row) {
          line_places_[column * rows + row] = column_places_[row] * columns + row_places_[column];
        }
      }
      // Lanes stay within lines that lie side by side, if there are enough of those.
      const std::int64_t together = 2 * shape_.inner >= kWidth<T> ? shape_.inner : shape_.lines;
      const std::int64_t groups = ceil_div(together, kWidth<T>);
      share(shape_.lines / together * groups, [&](std::int64_t item, T* buffer) {
        const std::int64_t within = item % groups * kWidth<T>;
        whole_lines(item / groups * together + within, std::min(kWidth<T>, together - within), buffer);
      });
    } else if (shape_.lines >= 4 * shape_.threads || shape_.threads == 1) {
      share(shape_.lines, [&](std::int64_t line, T* buffer) {
        for (std::int64_t first = 0; first < columns; first += kWidth<T>) some_columns(line, first, buffer);
        for (std::int64_t first = 0; first < rows; first += kWidth<T>) some_rows(line, first, buffer);
      });
    } else {
      const std::int64_t across = ceil_div(columns, kWidth<T>);
      const std::int64_t down = ceil_div(rows, kWidth<T>);
      share(shape_.lines * across,
            [&](std::int64_t item, T* buffer) { some_columns(item / across, item % across * kWidth<T>, buffer); });
      share(shape_.lines * down,
            [&](std::int64_t item, T* buffer) { some_rows(item / down, item % down * kWidth<T>, buffer); });
    }
  }

 private:
  template <class Work>
  void share(std::int64_t items, const Work& work) const {
    const std::int64_t tasks = std::min<std::int64_t>(items, shape_.threads == 1 ? 1 : 4 * shape_.threads);
    run_tasks(shape_.threads, tasks, [&](std::int64_t task, int worker) {
      T* buffer = buffers_ + worker * shape_.buffer_points() * kPoint<T>;
      for (std::int64_t item = items * task / tasks; item < items * (task + 1) / tasks; ++item) work(item, buffer);
    });
  }

  T* input_line(std::int64_t line) const {
    const std::size_t axis = shape_.axis;
    const std::size_t after = input_.shape.size() - 2 - axis;
    return input_.as<T>() + offset_of(line / shape_.inner, input_.shape.first(axis), input_.strides.first(axis)) +
           offset_of(line % shape_.inner, input_.shape.subspan(axis + 1, after),
                     input_.strides.subspan(axis + 1, after));
  }
  T* output_line(std::int64_t line) const {
    return output_ + 2 * (line / shape_.inner * shape_.length * shape_.inner + line % shape_.inner);
  }

  static LaneLines<T> evenly_spaced(T* first, std::int64_t apart, std::int64_t count, std::int64_t step,
                                    std::int64_t part_step = 1) {
    LaneLines<T> lines{{}, std::min(count, kWidth<T>), step, part_step};
    for (std::int64_t lane = 0; lane < lines.count; ++lane) lines.starts[lane] = first + lane * apart;
    return lines;
  }

  // The real part of the factor for a column in row 0. Each row's is 2 * kTwiddleBlock further on.
  const T* twiddles_of(std::int64_t column) const {
    return table_ + shape_.matrix.twiddles() + column / kTwiddleBlock * shape_.matrix.rows * 2 * kTwiddleBlock +
           column % kTwiddleBlock;
  }

  void whole_lines(std::int64_t first, std::int64_t count, T* buffer) const {
    const std::int64_t rows = shape_.matrix.rows;
    const std::int64_t columns = shape_.matrix.columns;
    LaneLines<T> from{{}, count, input_.strides[shape_.axis], input_.strides.back()};
    LaneLines<T> to{{}, count, 2 * shape_.inner, 1};
    for (std::int64_t lane = 0; lane < count; ++lane) {
      from.starts[lane] = input_line(first + lane);
      to.starts[lane] = output_line(first + lane);
    }
    load_lines(from, shape_.length, swap_, buffer);
    transform_points<T>({buffer, 1, rows, columns, table_, 2});
    for (std::int64_t row = 0; row < rows && columns > 1; ++row) {
      T* points = buffer + column_places_[row] * columns * kPoint<T>;
      for (std::int64_t column = 0; column < columns; ++column) {
        const T* factor = twiddles_of(column) + row * 2 * kTwiddleBlock;
        T* point = points + column * kPoint<T>;
        store_point(math::twiddled(load_point(point), {splat(factor[0]), splat(factor[kTwiddleBlock])}), point);
      }
      transform_points<T>({points, 1, columns, 1, table_ + shape_.matrix.row_roots(), 2});
    }
    store_lines(buffer, line_places_, shape_.length, swap_, scale_, to);
  }

  // Leaves the matrix transposed in the result, so that the second step can work in place.
  void some_columns(std::int64_t line, std::int64_t first, T* buffer) const {
    const std::int64_t rows = shape_.matrix.rows;
    const std::int64_t columns = shape_.matrix.columns;
    const std::int64_t step = input_.strides[shape_.axis];
    load_lines(
        evenly_spaced(input_line(line) + first * step, step, columns - first, columns * step, input_.strides.back()),
        rows, swap_, buffer);
    transform_points<T>({buffer, 1, rows, 1, table_, 2});
    const T* factors = twiddles_of(first);
    for (std::int64_t row = 0; row < rows; ++row, factors += 2 * kTwiddleBlock) {
      T* point = buffer + column_places_[row] * kPoint<T>;
      store_point(math::twiddled(load_point(point), {load(factors), load(factors + kTwiddleBlock)}), point);
    }
    const std::int64_t apart = 2 * shape_.inner * rows;
    store_lines(buffer, column_places_, rows, 0, T{1},
                evenly_spaced(output_line(line) + first * apart, apart, columns - first, 2 * shape_.inner));
  }

  void some_rows(std::int64_t line, std::int64_t first, T* buffer) const {
    const std::int64_t rows = shape_.matrix.rows;
    const std::int64_t columns = shape_.matrix.columns;
    const std::int64_t step = 2 * shape_.inner;
    const LaneLines<T> lines = evenly_spaced(output_line(line) + first * step, step, rows - first, rows * step);
    load_lines(lines, columns, 0, buffer);
    transform_points<T>({buffer, 1, columns, 1, table_ + shape_.matrix.row_roots(), 2});
    store_lines(buffer, row_places_, columns, swap_, scale_, lines);
  }

  FftShape<T> shape_;
  const ArrayRef& input_;
  T* output_;
  const T* table_;
  T scale_;
  std::int64_t swap_;
  T* buffers_;
  std::int32_t* column_places_;
  std::int32_t* row_places_;
  std::int32_t* line_places_;
};

template <class T>
std::size_t transform_workspace_bytes(const KernelCall& call, int threads) {
  const FftShape<T> shape(call, threads);
  return shape.buffers_bytes() + shape.place_count() * sizeof(std::int32_t);
}

template <class T>
void run_transform(const KernelCall& call, const Launch& launch) {
  Transform<T>(call, launch).run();
}

// The bins [begin, end) of one line.
template <class T>
void fold_bins(const KernelCall& call, std::int64_t line, std::int64_t begin, std::int64_t end) {
  const ArrayRef& x = call.inputs[0];
  const std::size_t axis = x.shape.size() - 2;
  const std::int64_t given = x.shape[axis];
  const std::int64_t wanted = call.output.shape[axis];
  const std::int64_t half = std::min(given, wanted);
  const std::int64_t step = x.strides[axis];
  const std::int64_t part_step = x.strides.back();
  const T* from = x.as<T>() + offset_of(line, x.shape.first(axis), x.strides.first(axis));
  const T* factors = call.inputs[1].as<T>();
  T* to = call.output.as<T>() + 2 * line * wanted;

  const std::int64_t stop = std::min(end, half);
  for (std::int64_t k = begin; k < end;) {
    if (step == 2 && part_step == 1 && k > 0 && k < stop && stop - begin > kWidth<T>) {
      k = std::min(k, stop - kWidth<T>);  // the last vector repeats some bins
      const ComplexVec<T> mirrored = reversed<T>(load_pairs(from + 2 * (half - k - kWidth<T> + 1), kLanes<T>));
      const ComplexVec<T> factor = load_pairs(factors + 2 * k, kLanes<T>);
      store_pairs<T>(math::folded(load_pairs(from + 2 * k, kLanes<T>), mirrored, factor), to + 2 * k, kLanes<T>);
      k += kWidth<T>;
      continue;
    }
    const T* a = from + (k == given ? 0 : k) * step;
    const T* b = from + (half - k == given ? 0 : half - k) * step;
    const bool are_real = k == 0 && wanted < given;
    const math::Complex<T> bin =
        math::folded<T>({a[0], are_real ? T{0} : a[part_step]}, {b[0], are_real ? T{0} : b[part_step]},
                        {factors[2 * k], factors[2 * k + 1]});
    to[2 * k] = bin.re;
    to[2 * k + 1] = bin.im;
    ++k;
  }
}

template <class T>
void run_fold(const KernelCall& call, const Launch& launch) {
  const std::int64_t wanted = call.output.shape[call.output.shape.size() - 2];
  const auto fold_range = [&](std::int64_t begin, std::int64_t end, int /*worker*/) {
    for (std::int64_t line = begin / wanted; line * wanted < end; ++line) {
      fold_bins<T>(call, line, std::max<std::int64_t>(begin - line * wanted, 0), std::min(end - line * wanted, wanted));
    }
  };
  for_each_range(numel(call.output.shape) / 2, grain_for(4 * kMemoryCost), launch.threads, fold_range);
}

template <class T>
Kernel fft_kernel_of(graph::Op op) {
  if (op == graph::Op::FftFold) return {.run = run_fold<T>};
  return {.workspace_bytes = transform_workspace_bytes<T>, .run = run_transform<T>};
}

}  // namespace

Kernel fft_kernel(graph::Op op, DType dtype) {
  if (op != graph::Op::Fft && op != graph::Op::FftFold) return {};
  return dtype == DType::Float32 ? fft_kernel_of<float>(op) : fft_kernel_of<double>(op);
}

}  // namespace samebits::cpu::SAMEBITS_ISA
SAMEBITS_END_KERNELS
