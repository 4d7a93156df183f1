// The functions of the C math library that round, computed in double words to about 70 bits and then rounded once.
//
// They take only finite arguments, and the real ones no zeros. They return an infinity or a NaN where C's result is
// one. exports.cpp leaves all those cases to the system's library, since C fixes their results.
#pragma once

// clang-format off
#define SAMEBITS_UNARY_FUNCTIONS(X) \
  X(exp) X(exp2) X(exp10) X(expm1) X(log) X(log2) X(log10) X(log1p) X(cbrt) \
  X(sin) X(cos) X(tan) X(asin) X(acos) X(atan) X(sinh) X(cosh) X(tanh) X(asinh) X(acosh) X(atanh) \
  X(erf) X(erfc) X(tgamma)
#define SAMEBITS_BINARY_FUNCTIONS(X) X(pow) X(atan2) X(hypot)
#define SAMEBITS_COMPLEX_FUNCTIONS(X) X(cexp) X(clog) X(csqrt) X(csinh) X(ccosh) X(ctanh)
// clang-format on

namespace samebits::libm {

// Passed and returned as C's complex types are, on x86-64 and AArch64.
template <class T>
struct Complex {
  T real;
  T imaginary;
};

struct Functions {
#define SAMEBITS_MEMBER(name) double (*name)(double);
  SAMEBITS_UNARY_FUNCTIONS(SAMEBITS_MEMBER)
#undef SAMEBITS_MEMBER
#define SAMEBITS_MEMBER(name) double (*name)(double, double);
  SAMEBITS_BINARY_FUNCTIONS(SAMEBITS_MEMBER)
#undef SAMEBITS_MEMBER
#define SAMEBITS_MEMBER(name) Complex<double> (*name)(Complex<double>);
  SAMEBITS_COMPLEX_FUNCTIONS(SAMEBITS_MEMBER)
#undef SAMEBITS_MEMBER
  Complex<double> (*cpow)(Complex<double>, Complex<double>);
  double (*lgamma)(double, int* sign);
};

// Each fills its tables, and must be called once.
namespace portable {
const Functions* prepare();
}
namespace avx2 {
const Functions* prepare();
}

}  // namespace samebits::libm
