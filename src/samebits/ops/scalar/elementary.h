#pragma once

// This folder has the special functions and samplers of one float64, which ops apply through internal::map_on_host.
// They are written over the functions here, which have the bits of the ops of the same names.

#include <limits>

namespace samebits::scalar {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
// A term this much smaller than a sum no longer changes it.
inline constexpr double kNegligible = 0x1p-56;

inline double abs(double x) { return __builtin_fabs(x); }
inline double sqrt(double x) { return __builtin_sqrt(x); }
inline double floor(double x) { return __builtin_floor(x); }
inline bool is_nan(double x) { return __builtin_isnan(x) != 0; }
inline bool is_finite(double x) { return abs(x) < kInfinity; }
inline bool is_odd(double integer) { return floor(integer / 2) * 2 != integer; }

double exp(double x);
double expm1(double x);
double log(double x);
double log1p(double x);
double pow(double x, double y);
double sin(double x);
double cos(double x);
double acos(double x);

}  // namespace samebits::scalar
