#pragma once

// Orthogonal polynomials. As in PyTorch a degree is truncated, and one that is negative or not finite gives 0.

#include <cstdint>

namespace samebits::scalar {

enum class Chebyshev : std::uint8_t { T, U, V, W };

double chebyshev(Chebyshev kind, double x, double degree);
// The physicists' and the probabilists'.
double hermite_h(double x, double degree);
double hermite_he(double x, double degree);
double laguerre(double x, double degree);
double legendre(double x, double degree);

}  // namespace samebits::scalar
