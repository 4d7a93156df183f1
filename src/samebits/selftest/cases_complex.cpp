// Cases for complex tensors, Fourier transforms, and the dtypes that have no kernels of their own.

#include "samebits/api/functions.h"
#include "samebits/selftest/case.h"

namespace samebits::selftest {
namespace {

void add_complex_arithmetic(CaseList& list) {
  list.add(kWideFloats, {{real({59}), real({59})}}, {SAMEBITS_CASE(complex(a, b)), SAMEBITS_CASE(polar(abs(a), b))});
  list.add(kWideFloats, {{real({33, 2})}}, {SAMEBITS_CASE(view_as_complex(a))});
  list.add(kComplex, {{real({59})}},
           {SAMEBITS_CASE(real(a) * imag(a)), SAMEBITS_CASE(view_as_real(resolve_conj(conj(a)))), SAMEBITS_CASE(abs(a)),
            SAMEBITS_CASE(angle(a)), SAMEBITS_CASE(sgn(a)), SAMEBITS_CASE(exp(a)), SAMEBITS_CASE(expm1(a)),
            SAMEBITS_CASE(log(a)), SAMEBITS_CASE(log1p(a)), SAMEBITS_CASE(sqrt(a)), SAMEBITS_CASE(sin(a)),
            SAMEBITS_CASE(cos(a)), SAMEBITS_CASE(tanh(a)), SAMEBITS_CASE(asin(a)), SAMEBITS_CASE(acos(a)),
            SAMEBITS_CASE(acosh(a)), SAMEBITS_CASE(atanh(a))});
  list.add(kComplex, {{real({59}), real({59})}},
           {SAMEBITS_CASE(a * b + a), SAMEBITS_CASE(a / b), SAMEBITS_CASE(pow(a, b / 4)), SAMEBITS_CASE(vdot(a, b))});
  list.add(kComplex, {{real({5, 29})}},
           {SAMEBITS_CASE(sum(a, {1})), SAMEBITS_CASE(prod(a, {0})), SAMEBITS_CASE(cumsum(a, 1))});
  list.add(kComplex, {{real({7, 31}), real({31, 19})}}, {SAMEBITS_CASE(matmul(a, b))});
}

void add_transforms(CaseList& list) {
  // Every radix, one that is too large, and the two steps of a long line.
  list.add(kComplex, {{real({3, 240})}, {real({2, 14})}, {real({67})}, {real({1000})}}, {SAMEBITS_CASE(fft::fft(a))});
  list.add(kComplex, {{real({6, 17})}},
           {SAMEBITS_CASE(fft::ifft2(a)), SAMEBITS_CASE(fft::irfft(a)), SAMEBITS_CASE(fft::hfft(a, 9)),
            SAMEBITS_CASE(fft::ifftshift(fft::fftshift(a, {1}), {0}))});
  list.add(kWideFloats, {{real({3, 80})}, {real({15})}}, {SAMEBITS_CASE(fft::rfft(a)), SAMEBITS_CASE(fft::ihfft(a))});
  list.add(kOnlyFloat32, {{}},
           {SAMEBITS_CASE(fft::fftfreq(9, 0.3)), SAMEBITS_CASE(fft::rfftfreq(9)), SAMEBITS_CASE(hann_window(20)),
            SAMEBITS_CASE(hamming_window(20, false))});
  list.add(kWideFloats, {{real({2, 50}), positive({12})}},
           {SAMEBITS_CASE(stft(a, 12, 5, 12, b, true, "reflect", false, true, true)),
            SAMEBITS_CASE(istft(complex(a, a * a).view({2, 10, 5}), 18, 5, 12, b))});
}

}  // namespace

void add_complex_cases(CaseList& list) {
  add_complex_arithmetic(list);
  add_transforms(list);
  list.add(kNarrowIntegers, {{wild({59}), wild({59})}}, {SAMEBITS_CASE(a * b + a)});
  list.add(kNarrowIntegers, {{wild({5, 30}), wild({30, 7})}}, {SAMEBITS_CASE(matmul(a, b))});
  list.add(kOnlyFloat32, {{constant(real({59}))}},
           {SAMEBITS_CASE(to(to(exp(a) * a * 3, DType::Float8E4M3FN), DType::Float32)),
            SAMEBITS_CASE(to(to(exp(a) * a * 3, DType::Float8E4M3FNUZ), DType::Float32)),
            SAMEBITS_CASE(to(to(exp(a * 3) * a / 3, DType::Float8E5M2), DType::Float32)),
            SAMEBITS_CASE(to(to(exp(a * 3) * a / 3, DType::Float8E5M2FNUZ), DType::Float32)),
            SAMEBITS_CASE(to(to(exp(a * 9), DType::Float8E8M0FNU), DType::Float32))});
}

}  // namespace samebits::selftest
