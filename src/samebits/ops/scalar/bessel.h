#pragma once

// Bessel's functions of order 0 and 1, and their kin. At an infinite argument they give what PyTorch's give.

namespace samebits::scalar {

double bessel_j(int order, double x);
double bessel_y(int order, double x);
double bessel_i(int order, double x);
double bessel_k(int order, double x);
// Times exp(-|x|) and exp(x).
double scaled_bessel_i(int order, double x);
double scaled_bessel_k(int order, double x);

double spherical_bessel_j0(double x);
double airy_ai(double x);

}  // namespace samebits::scalar
