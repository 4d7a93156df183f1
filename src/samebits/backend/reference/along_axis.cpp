// Gather, scatter, scan and sort: ops that treat each line along one axis by itself.

#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

#include "samebits/backend/reference/evaluate.h"
#include "samebits/graph/elementwise.h"

namespace samebits::reference {
namespace {

using graph::Op;

struct LineId {
  ShapeView lines;  // the shape with the axis set to 1
  std::int64_t axis;
  std::int64_t index;
};

template <class T>
class Line {
 public:
  Line(const ArrayRef& array, const LineId& id)
      : data_(array.as<T>()),
        offset_(offset_of(id.index, id.lines, array.strides)),
        stride_(array.strides[id.axis]),
        size_(array.shape[id.axis]) {}
  T& operator[](std::int64_t i) const { return data_[offset_ + i * stride_]; }
  std::int64_t size() const { return size_; }

 private:
  T* data_;
  std::int64_t offset_, stride_, size_;
};

template <class T>
T add(T a, T b) {
  if constexpr (std::is_same_v<T, bool>) {
    return a || b;
  } else {
    return graph::apply<Op::Add>(a, b);
  }
}

template <class T>
void cumsum(const Line<T>& x, const Line<T>& out) {
  using Wide = graph::ScanType<T>;
  Wide carry{0};
  Wide running{0};
  for (std::int64_t i = 0; i < x.size(); ++i) {
    if (i % graph::kScanBlock == 0) carry = add(carry, std::exchange(running, Wide{0}));
    running = add<Wide>(running, x[i]);
    out[i] = static_cast<T>(add(carry, running));
  }
}

template <class T>
void argsort(const Line<T>& x, bool descending, const Line<std::int64_t>& out) {
  std::vector<std::int64_t> order(static_cast<std::size_t>(x.size()));
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](std::int64_t a, std::int64_t b) {
    return descending ? graph::ordered_before(x[b], x[a]) : graph::ordered_before(x[a], x[b]);
  });
  for (std::int64_t i = 0; i < x.size(); ++i) out[i] = order[i];
}

template <class T>
T combine(Op combiner, T present, T value) {
  if constexpr (!std::is_same_v<T, bool>) {
    if (combiner == Op::Mul) return graph::apply<Op::Mul>(present, value);
    if (combiner == Op::Maximum) return graph::apply<Op::Maximum>(present, value);
    if (combiner == Op::Minimum) return graph::apply<Op::Minimum>(present, value);
  }
  return combiner == Op::Add ? add(present, value) : value;
}

template <class T>
void compute_line(Op op, ShapeView attrs, Inputs inputs, const ArrayRef& output, const LineId& id) {
  constexpr bool kHasArithmetic = graph::accepts(Op::ArgSort, dtype_of<T>());
  const Line<T> x(inputs[0], id);
  const Line<T> out(output, id);
  if constexpr (kHasArithmetic) {
    if (op == Op::ArgSort) return argsort(x, attrs[1] != 0, Line<std::int64_t>(output, id));
    if (op == Op::Cumsum) return cumsum(x, out);
  }
  const Line<std::int64_t> index(inputs[1], id);
  if (op == Op::Gather) {
    for (std::int64_t i = 0; i < index.size(); ++i) out[i] = x[index[i]];
    return;
  }
  const Line<T> source(inputs[2], id);
  for (std::int64_t i = 0; i < x.size(); ++i) out[i] = x[i];
  for (std::int64_t i = 0; i < index.size(); ++i) {
    T value = source[i];
    if constexpr (kHasArithmetic) value = combine(graph::scatter_combiner(op, attrs), out[index[i]], value);
    out[index[i]] = value;
  }
}

}  // namespace

void evaluate_along_axis(Op op, ShapeView attrs, Inputs inputs, const ArrayRef& output) {
  Shape lines(output.shape.begin(), output.shape.end());
  lines[attrs[0]] = 1;
  visit_any_dtype(inputs[0].dtype, [&]<class T>(T) {
    for (std::int64_t index = 0; index < numel(lines); ++index) {
      compute_line<T>(op, attrs, inputs, output, {lines, attrs[0], index});
    }
  });
}

}  // namespace samebits::reference
