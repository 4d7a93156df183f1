// Double-word arithmetic, for the steps of a function that need more precision than its result has.
#pragma once

#include "samebits/math/lanes.h"

SAMEBITS_BEGIN_KERNELS
namespace samebits::math {
inline namespace SAMEBITS_ISA {

// The unevaluated sum high + low, where low is much the smaller.
template <class V>
struct Wide {
  V high;
  V low;
};

template <class V, class T>
SAMEBITS_INLINE Wide<V> wide_constant(const T* words) {
  return {V(words[0]), V(words[1])};
}

template <class V>
SAMEBITS_INLINE V narrow(const Wide<V>& x) {
  return x.high + x.low;
}

template <class M, class V>
SAMEBITS_INLINE Wide<V> select_wide(M mask, const Wide<V>& yes, const Wide<V>& no) {
  return {select(mask, yes.high, no.high), select(mask, yes.low, no.low)};
}

// Exact if a is a multiple of b's last place, as when |a| >= |b| or a = 0.
template <class V>
SAMEBITS_INLINE Wide<V> ordered_sum(V a, V b) {
  const V sum = a + b;
  return {sum, b - (sum - a)};
}

template <class V>
SAMEBITS_INLINE Wide<V> exact_sum(V a, V b) {
  const V sum = a + b;
  const V b_part = sum - a;
  return {sum, (a - (sum - b_part)) + (b - b_part)};
}

template <class V>
SAMEBITS_INLINE Wide<V> exact_product(V a, V b) {
  const V product = a * b;
  return {product, fms(a, b, product)};
}

// a + b and a - b, for high words ordered as in ordered_sum.
template <class V>
SAMEBITS_INLINE Wide<V> wide_add(const Wide<V>& a, const Wide<V>& b) {
  const Wide<V> sum = ordered_sum(a.high, b.high);
  return {sum.high, sum.low + (a.low + b.low)};
}
template <class V>
SAMEBITS_INLINE Wide<V> wide_subtract(const Wide<V>& a, const Wide<V>& b) {
  return wide_add(a, Wide<V>{-b.high, -b.low});
}

template <class V>
SAMEBITS_INLINE Wide<V> wide_multiply(const Wide<V>& a, const Wide<V>& b) {
  const Wide<V> product = exact_product(a.high, b.high);
  return {product.high, fma(a.high, b.low, fma(a.low, b.high, product.low))};
}

template <class V, class T = ElementOf<V>>
SAMEBITS_INLINE Wide<V> wide_divide(const Wide<V>& a, const Wide<V>& b) {
  const V inverse = T{1} / b.high;
  const V quotient = a.high * inverse;
  return {quotient, fnma(quotient, b.low, fnma(quotient, b.high, a.high) + a.low) * inverse};
}

template <class V, class T = ElementOf<V>>
SAMEBITS_INLINE Wide<V> wide_sqrt(const Wide<V>& x) {
  const V root = sqrt(x.high);
  return {root, select(root == T{0}, T{0}, (fnma(root, root, x.high) + x.low) / (root + root))};
}

}  // namespace SAMEBITS_ISA
}  // namespace samebits::math
SAMEBITS_END_KERNELS
