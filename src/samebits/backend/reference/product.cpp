#include <utility>

#include "samebits/backend/reference/evaluate.h"
#include "samebits/graph/elementwise.h"

namespace samebits::reference {
namespace {

using graph::Op;

// One matrix of a batch.
template <class T>
class Matrix {
 public:
  Matrix(const ArrayRef& array, std::int64_t batch)
      : data_(array.as<T>()),
        offset_(offset_of(batch, array.shape.first(array.shape.size() - 2), array.strides)),
        row_stride_(array.strides[array.strides.size() - 2]),
        column_stride_(array.strides.back()) {}
  T& operator()(std::int64_t i, std::int64_t j) const { return data_[offset_ + i * row_stride_ + j * column_stride_]; }

 private:
  T* data_;
  std::int64_t offset_, row_stride_, column_stride_;
};

template <class T>
T multiply_add(T a, T b, T c) {
  if constexpr (std::is_floating_point_v<T>) {
    return graph::apply<Op::Fma>(a, b, c);
  } else {
    return graph::apply<Op::Add>(graph::apply<Op::Mul>(a, b), c);
  }
}

template <class T>
void multiply(Op op, ShapeView attrs, Inputs inputs, const ArrayRef& output, std::int64_t batch) {
  const Matrix<T> a(inputs[0], batch);
  const Matrix<T> b(inputs[1], batch);
  const Matrix<T> out(output, batch);
  const bool masked = op == Op::MaskedChain;
  const Matrix<bool> keep(inputs[masked ? 2 : 0], batch);
  const std::int64_t depth = inputs[0].shape.back();
  const std::int64_t chunk = masked ? attrs[0] : graph::kMatmulChunk;
  for (std::int64_t i = 0; i < output.shape[output.shape.size() - 2]; ++i) {
    for (std::int64_t j = 0; j < output.shape.back(); ++j) {
      T total{0};
      T chain{0};
      for (std::int64_t k = 0, counted = 0; k < depth; ++k) {
        if (masked && !keep(i, k)) continue;
        chain = multiply_add(a(i, k), b(k, j), chain);
        if (!masked || a(i, k) != T{0}) ++counted;
        if (counted != chunk) continue;
        total = graph::apply<Op::Add>(total, std::exchange(chain, T{0}));
        counted = 0;
      }
      out(i, j) = graph::apply<Op::Add>(total, chain);
    }
  }
}

}  // namespace

void evaluate_product(Op op, ShapeView attrs, Inputs inputs, const ArrayRef& output) {
  visit_dtype(output.dtype, [&]<class T>(T) {
    if constexpr (!std::is_same_v<T, bool>) {
      const std::int64_t batches = numel(output.shape.first(output.shape.size() - 2));
      for (std::int64_t batch = 0; batch < batches; ++batch) multiply<T>(op, attrs, inputs, output, batch);
    }
  });
}

}  // namespace samebits::reference
