// The definitions of Fft and FftFold.

#include <array>
#include <vector>

#include "samebits/graph/composite.h"
#include "samebits/graph/expression.h"
#include "samebits/graph/fft_factors.h"
#include "samebits/math/butterflies.h"

namespace samebits::graph {

// The butterflies find these through their arguments' namespace.
NodePtr fma(const NodePtr& a, const NodePtr& b, const NodePtr& c) { return make(Op::Fma, {a, b, c}); }
NodePtr fms(const NodePtr& a, const NodePtr& b, const NodePtr& c) { return fma(a, b, make(Op::Neg, {c})); }
NodePtr fnma(const NodePtr& a, const NodePtr& b, const NodePtr& c) { return fma(make(Op::Neg, {a}), b, c); }

namespace {

using Parts = math::Complex<NodePtr>;

Parts viewed(const Parts& z, const Shape& shape, const Shape& strides, std::int64_t offset = 0) {
  return {view(z.re, shape, strides, offset), view(z.im, shape, strides, offset)};
}

// Of an array in which each imaginary part follows its real one.
Parts parts_at(const NodePtr& pairs, const Shape& shape, const Shape& strides, std::int64_t offset = 0) {
  return {view(pairs, shape, strides, offset), view(pairs, shape, strides, offset + 1)};
}

NodePtr interleaved(const Parts& z, const Shape& shape) {
  const Shape column{numel(z.re->shape), 1};
  return reshape(make(Op::Concat, {reshape(z.re, column), reshape(z.im, column)}, {1}), shape);
}

void apply_butterfly(Parts* points, int radix, const Parts* roots) {
  if (radix == 2) return math::butterfly<2>(points, radix, roots);
  if (radix == 4) return math::butterfly<4>(points, radix, roots);
  if (radix == 8) return math::butterfly<8>(points, radix, roots);
  math::butterfly<kLargestRadix>(points, radix, roots);
}

// Transforms the middle dimension of z, which has the elements of [outer, n, inner]. Root k of length n is at
// `first_root + k * root_step` in the table.
Parts transformed(const Parts& z, std::int64_t outer, std::int64_t n, std::int64_t inner, const NodePtr& table,
                  std::int64_t first_root, std::int64_t root_step) {
  if (n == 1) return z;
  const int radix = first_radix(n);
  const std::int64_t rest = n / radix;
  std::vector<Parts> points;
  std::vector<Parts> roots;
  for (int t = 0; t < radix; ++t) {
    points.push_back(viewed(z, {outer, rest, inner}, {n * inner, inner, 1}, t * rest * inner));
    roots.push_back(parts_at(table, {}, {}, first_root + t * rest * root_step));
  }
  apply_butterfly(points.data(), radix, roots.data());
  std::array<std::vector<NodePtr>, 2> pieces;
  for (int q = 0; q < radix; ++q) {
    if (q > 0 && rest > 1) {
      points[q] = math::twiddled(points[q], parts_at(table, {rest, 1}, {q * root_step, 0}, first_root));
    }
    pieces[0].push_back(points[q].re);
    pieces[1].push_back(points[q].im);
  }
  const Parts joined{make(Op::Concat, std::move(pieces[0]), {1}), make(Op::Concat, std::move(pieces[1]), {1})};
  const Parts done = transformed(joined, outer * radix, rest, inner, table, first_root, root_step * radix);
  return viewed(done, {outer, rest, radix, inner}, {n * inner, inner, rest * inner, 1});
}

// The factors between the two steps, as [rows, columns, 1].
Parts matrix_twiddles(const NodePtr& table, const FftMatrix& matrix) {
  const auto part = [&](std::int64_t offset) {
    const NodePtr padded = view(table, {matrix.rows, matrix.blocks(), kTwiddleBlock},
                                {2 * kTwiddleBlock, 2 * kTwiddleBlock * matrix.rows, 1}, matrix.twiddles() + offset);
    return view(padded, {matrix.rows, matrix.columns, 1}, {matrix.blocks() * kTwiddleBlock, 1, 0});
  };
  return {part(0), part(kTwiddleBlock)};
}

NodePtr decompose_transform(Operands operands, std::size_t axis, bool is_inverse) {
  const NodePtr& x = operands[0];
  const NodePtr& table = operands[1];
  const std::int64_t outer = numel(ShapeView(x->shape).first(axis));
  const std::int64_t n = x->shape[axis];
  const std::int64_t inner = numel(x->shape) / (2 * outer * n);
  const FftMatrix matrix = FftMatrix::of(n);
  const auto [rows, columns] = matrix;

  Parts z = parts_at(x, {outer * n * inner}, {2});
  if (is_inverse) std::swap(z.re, z.im);
  z = transformed(z, outer, rows, columns * inner, table, 0, 2);
  if (columns > 1) {
    const Shape shape{outer, rows, columns, inner};
    z = math::twiddled(viewed(z, shape, contiguous_strides(shape)), matrix_twiddles(table, matrix));
    z = transformed(z, outer * rows, columns, inner, table, matrix.row_roots(), 2);
    z = viewed(z, {outer, columns, rows, inner}, {n * inner, inner, columns * inner, 1});
  }
  if (is_inverse) std::swap(z.re, z.im);
  return interleaved({z.re * operands[2], z.im * operands[2]}, x->shape);
}

NodePtr decompose_fold(Operands operands, const Shape& shape) {
  const NodePtr& x = operands[0];
  const std::int64_t given = x->shape[x->shape.size() - 2];
  const std::int64_t wanted = shape[shape.size() - 2];
  const std::int64_t lines = numel(shape) / (2 * wanted);
  const Parts z = parts_at(x, {lines, given}, {2 * given, 2});
  const NodePtr bin = iota({wanted});
  const auto picked = [&](const NodePtr& position) -> Parts {
    const NodePtr index = broadcast_to(make(Op::Fmod, {position, constant(given, bin)}), {lines, wanted});
    Parts found{make(Op::Gather, {z.re, index}, {1}), make(Op::Gather, {z.im, index}, {1})};
    if (wanted < given) found.im = where(make(Op::Equal, {bin, constant(0, bin)}), constant(0, x), found.im);
    return found;
  };
  const NodePtr mirrored = constant(std::min(given, wanted), bin) - bin;
  return interleaved(math::folded(picked(bin), picked(mirrored), parts_at(operands[1], {wanted}, {2})), shape);
}

}  // namespace

NodePtr decompose_fft(Op op, Operands operands, const Attrs& attrs, const Shape& shape) {
  if (op == Op::FftFold) return decompose_fold(operands, shape);
  return decompose_transform(operands, static_cast<std::size_t>(attrs[0]), attrs[1] != 0);
}

}  // namespace samebits::graph
