#include "samebits/ops/scalar/polynomials.h"

#include "samebits/ops/scalar/elementary.h"

namespace samebits::scalar {
namespace {

bool is_degree(double degree) { return degree > -1 && degree < 0x1p63; }

// From 1 and `linear` by a three-term recurrence. `next` takes a degree, and the values there and one degree lower.
template <class Next>
double by_recurrence(double linear, double degree, Next next) {
  if (!is_degree(degree)) return 0;
  if (degree < 1) return 1;
  double before = 1;
  double value = linear;
  for (double k = 1; k + 1 <= degree; ++k) {
    if (is_nan(value)) break;  // which an overflow soon becomes
    const double following = next(k, value, before);
    before = value;
    value = following;
  }
  return value;
}

// With x = cos(t), for x from 0 to 1.
double chebyshev_by_angle(Chebyshev kind, double x, double n) {
  const double t = acos(x);
  switch (kind) {
    case Chebyshev::T:
      return cos(n * t);
    case Chebyshev::U:
      return t == 0 ? n + 1 : sin((n + 1) * t) / sin(t);
    case Chebyshev::V:
      return cos((n + 0.5) * t) / cos(t / 2);
    default:
      return t == 0 ? 2 * n + 1 : sin((n + 0.5) * t) / sin(t / 2);
  }
}

}  // namespace

double chebyshev(Chebyshev kind, double x, double degree) {
  constexpr double kLongestRecurrence = 64;
  if (is_degree(degree) && degree > kLongestRecurrence && abs(x) <= 1) {
    const double n = floor(degree);
    if (x >= 0) return chebyshev_by_angle(kind, x, n);
    const Chebyshev mirrored = kind == Chebyshev::V ? Chebyshev::W : (kind == Chebyshev::W ? Chebyshev::V : kind);
    return chebyshev_by_angle(mirrored, -x, n) * (is_odd(n) ? -1 : 1);
  }
  const double offset = kind == Chebyshev::V ? -1 : (kind == Chebyshev::W ? 1 : 0);
  return by_recurrence(kind == Chebyshev::T ? x : 2 * x + offset, degree,
                       [x](double /*k*/, double value, double before) { return 2 * x * value - before; });
}

double hermite_h(double x, double degree) {
  return by_recurrence(2 * x, degree,
                       [x](double k, double value, double before) { return 2 * (x * value - k * before); });
}

double hermite_he(double x, double degree) {
  return by_recurrence(x, degree, [x](double k, double value, double before) { return x * value - k * before; });
}

double laguerre(double x, double degree) {
  if (x == 0 && is_degree(degree)) return 1;
  return by_recurrence(1 - x, degree, [x](double k, double value, double before) {
    return ((2 * k + 1 - x) * value - k * before) / (k + 1);
  });
}

double legendre(double x, double degree) {
  if (abs(x) == 1 && is_degree(degree)) return degree >= 1 && is_odd(floor(degree)) ? x : 1;
  return by_recurrence(x, degree, [x](double k, double value, double before) {
    return ((2 * k + 1) * x * value - k * before) / (k + 1);
  });
}

}  // namespace samebits::scalar
