#include "samebits/core/float_environment.h"

// For builds that bypass CMake's check of the flags. Contraction defines no macro, and fails the self-test instead.
#if defined(__FAST_MATH__) || __FINITE_MATH_ONLY__ || defined(__ASSOCIATIVE_MATH__) || defined(__RECIPROCAL_MATH__) || \
    defined(__NO_SIGNED_ZEROS__) || __FLT_EVAL_METHOD__ == 2 || __FLT_EVAL_METHOD__ == -1
#error "samebits cannot be built with fast-math, any part of it, or x87 arithmetic: they change results"
#endif

#if defined(__x86_64__)
#include <xmmintrin.h>
#elif !defined(__aarch64__)
#error "samebits supports x86-64 and AArch64"
#endif

namespace samebits {

#if defined(__x86_64__)

namespace {
constexpr unsigned kDefaultControl = 0x1f80;
constexpr unsigned kStickyFlags = 0x3f;
}  // namespace

// Writing the register is slow, so it is left alone when it already holds the right value.
FloatEnvironmentGuard::FloatEnvironmentGuard() : control_(_mm_getcsr()) {
  if ((control_ & ~kStickyFlags) != kDefaultControl) _mm_setcsr(kDefaultControl);
}

FloatEnvironmentGuard::~FloatEnvironmentGuard() {
  if (_mm_getcsr() != control_) _mm_setcsr(static_cast<unsigned>(control_));
}

#else

FloatEnvironmentGuard::FloatEnvironmentGuard() {
  asm volatile("mrs %0, fpcr" : "=r"(control_));
  asm volatile("mrs %0, fpsr" : "=r"(status_));
  if (control_ != 0) asm volatile("msr fpcr, xzr" ::: "memory");
}

FloatEnvironmentGuard::~FloatEnvironmentGuard() {
  if (control_ != 0) asm volatile("msr fpcr, %0" ::"r"(control_) : "memory");
  asm volatile("msr fpsr, %0" ::"r"(status_) : "memory");
}

#endif

void detail::call_in_default_float_environment(void (*function)(void*), void* context) {
  const FloatEnvironmentGuard guard;
  void (*volatile opaque)(void*) = function;  // also under link-time optimisation
  opaque(context);
}

}  // namespace samebits
