// The arithmetic of the Fourier transform, which docs/reference/fft.md defines. V is a float, a vector or a graph node,
// so the kernels and the decomposition round alike.
#pragma once

#include "samebits/math/lanes.h"

SAMEBITS_BEGIN_KERNELS
namespace samebits::math {
inline namespace SAMEBITS_ISA {

template <class V>
struct Complex {
  V re;
  V im;
};

template <class V>
SAMEBITS_INLINE Complex<V> plus(const Complex<V>& a, const Complex<V>& b) {
  return {a.re + b.re, a.im + b.im};
}
template <class V>
SAMEBITS_INLINE Complex<V> minus(const Complex<V>& a, const Complex<V>& b) {
  return {a.re - b.re, a.im - b.im};
}
// a + i * b, and a - i * b.
template <class V>
SAMEBITS_INLINE Complex<V> plus_i_times(const Complex<V>& a, const Complex<V>& b) {
  return {a.re - b.im, a.im + b.re};
}
template <class V>
SAMEBITS_INLINE Complex<V> minus_i_times(const Complex<V>& a, const Complex<V>& b) {
  return {a.re + b.im, a.im - b.re};
}
template <class V>
SAMEBITS_INLINE Complex<V> twiddled(const Complex<V>& a, const Complex<V>& root) {
  return {fms(a.re, root.re, a.im * root.im), fma(a.re, root.im, a.im * root.re)};
}

// Each of these replaces its points with their forward transform.

template <class V>
SAMEBITS_INLINE void butterfly_of_4(Complex<V>& x0, Complex<V>& x1, Complex<V>& x2, Complex<V>& x3) {
  const Complex<V> even_sum = plus(x0, x2);
  const Complex<V> even_difference = minus(x0, x2);
  const Complex<V> odd_sum = plus(x1, x3);
  const Complex<V> odd_difference = minus(x1, x3);
  x0 = plus(even_sum, odd_sum);
  x1 = minus_i_times(even_difference, odd_difference);
  x2 = minus(even_sum, odd_sum);
  x3 = plus_i_times(even_difference, odd_difference);
}

template <class V>
SAMEBITS_INLINE void butterfly_of_8(Complex<V>* x, const V& root_of_half) {
  Complex<V> even[4] = {x[0], x[2], x[4], x[6]};
  Complex<V> odd[4] = {x[1], x[3], x[5], x[7]};
  butterfly_of_4(even[0], even[1], even[2], even[3]);
  butterfly_of_4(odd[0], odd[1], odd[2], odd[3]);
  const Complex<V> first{odd[1].re + odd[1].im, odd[1].im - odd[1].re};
  const Complex<V> third{odd[3].im - odd[3].re, odd[3].re + odd[3].im};
  x[0] = plus(even[0], odd[0]);
  x[1] = {fma(first.re, root_of_half, even[1].re), fma(first.im, root_of_half, even[1].im)};
  x[2] = minus_i_times(even[2], odd[2]);
  x[3] = {fma(third.re, root_of_half, even[3].re), fnma(third.im, root_of_half, even[3].im)};
  x[4] = minus(even[0], odd[0]);
  x[5] = {fnma(first.re, root_of_half, even[1].re), fnma(first.im, root_of_half, even[1].im)};
  x[6] = plus_i_times(even[2], odd[2]);
  x[7] = {fnma(third.re, root_of_half, even[3].re), fma(third.im, root_of_half, even[3].im)};
}

// For an odd radix of at most kMost. Points t and radix - t share their products.
template <int kMost, class V>
SAMEBITS_INLINE void odd_butterfly(Complex<V>* x, int radix, const Complex<V>* roots) {
  Complex<V> sums[kMost / 2];
  Complex<V> differences[kMost / 2];
  const int half = radix / 2;
  const Complex<V> first = x[0];
  for (int t = 0; t < half; ++t) {
    sums[t] = plus(x[t + 1], x[radix - 1 - t]);
    differences[t] = minus(x[t + 1], x[radix - 1 - t]);
    x[0] = plus(x[0], sums[t]);
  }
  for (int q = 1; q <= half; ++q) {
    Complex<V> cosines{fma(sums[0].re, roots[q].re, first.re), fma(sums[0].im, roots[q].re, first.im)};
    Complex<V> sines{differences[0].re * roots[q].im, differences[0].im * roots[q].im};
    for (int t = 1, k = q; t < half; ++t) {
      k += k + q < radix ? q : q - radix;
      cosines = {fma(sums[t].re, roots[k].re, cosines.re), fma(sums[t].im, roots[k].re, cosines.im)};
      sines = {fma(differences[t].re, roots[k].im, sines.re), fma(differences[t].im, roots[k].im, sines.im)};
    }
    x[q] = plus_i_times(cosines, sines);
    x[radix - q] = minus_i_times(cosines, sines);
  }
}

// roots[k] is exp(-2 pi i k / radix). An even kMost is the radix itself.
template <int kMost, class V>
SAMEBITS_INLINE void butterfly(Complex<V>* x, int radix, const Complex<V>* roots) {
  if constexpr (kMost == 2) {
    const Complex<V> difference = minus(x[0], x[1]);
    x[0] = plus(x[0], x[1]);
    x[1] = difference;
  } else if constexpr (kMost == 4) {
    butterfly_of_4(x[0], x[1], x[2], x[3]);
  } else if constexpr (kMost == 8) {
    butterfly_of_8(x, roots[1].re);
  } else {
    odd_butterfly<kMost>(x, radix, roots);
  }
}

// (a + conj(b)) + factor * (a - conj(b)): a bin of a real transform from two of the complex one, or the reverse.
template <class V>
SAMEBITS_INLINE Complex<V> folded(const Complex<V>& a, const Complex<V>& b, const Complex<V>& factor) {
  const Complex<V> sum{a.re + b.re, a.im - b.im};
  const Complex<V> difference{a.re - b.re, a.im + b.im};
  return {fma(difference.re, factor.re, fnma(difference.im, factor.im, sum.re)),
          fma(difference.re, factor.im, fma(difference.im, factor.re, sum.im))};
}

}  // namespace SAMEBITS_ISA
}  // namespace samebits::math
SAMEBITS_END_KERNELS
