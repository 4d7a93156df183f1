#include "samebits/ops/scalar/elementary.h"

#include "samebits/math/functions.h"

namespace samebits::scalar {

double exp(double x) { return math::exp(x); }
double expm1(double x) { return math::expm1(x); }
double log(double x) { return math::log(x); }
double log1p(double x) { return math::log1p(x); }
double pow(double x, double y) { return math::pow(x, y); }
double sin(double x) { return math::sin(x); }
double cos(double x) { return math::cos(x); }
double acos(double x) { return math::acos(x); }

}  // namespace samebits::scalar
