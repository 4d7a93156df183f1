// The C names of the library that `samebits run` preloads in front of the system's math library.
//
// It is loaded into every child, whatever its language, so it needs only the C library and does nothing until called.
#include <dlfcn.h>
#include <pthread.h>

#include <atomic>

#include "instruction_set.h"
#include "libm/functions.h"

extern "C" int signgam;

namespace samebits::libm {
namespace {

std::atomic<const Functions*> chosen{nullptr};

void choose() {
#if defined(__x86_64__)
  chosen = native::widest() == native::Width::Portable ? portable::prepare() : avx2::prepare();
#else
  chosen = portable::prepare();
#endif
}

const Functions& ours() {
  if (chosen.load(std::memory_order_acquire) == nullptr) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, choose);
  }
  return *chosen.load(std::memory_order_acquire);
}

// The system's function of a name. It also sets errno and the exception flags, on which Python and NumPy rely.
class SystemFunction {
 public:
  explicit constexpr SystemFunction(const char* name) : name_(name) {}

  template <class Result, class... Arguments>
  Result call(Arguments... arguments) {
    if (address_.load(std::memory_order_relaxed) == nullptr) address_ = dlsym(RTLD_NEXT, name_);
    return reinterpret_cast<Result (*)(Arguments...)>(address_.load(std::memory_order_relaxed))(arguments...);
  }

 private:
  const char* name_;
  std::atomic<void*> address_{nullptr};
};

bool is_finite(double x) { return __builtin_isfinite(x) != 0; }
bool is_ordinary(double x) { return is_finite(x) && x != 0; }
bool is_ordinary(const int* /*sign*/) { return true; }
template <class T>
bool is_finite(Complex<T> z) {
  return is_finite(z.real) && is_finite(z.imaginary);
}
template <class T>
bool is_ordinary(Complex<T> z) {
  return is_finite(z);
}

template <class T>
T widened(T x) {
  return x;
}
Complex<double> widened(Complex<float> z) { return {z.real, z.imaginary}; }
template <class T>
T narrowed(double x) {
  return static_cast<T>(x);
}
template <class T>
T narrowed(Complex<double> z) {
  return {narrowed<decltype(T::real)>(z.real), narrowed<decltype(T::real)>(z.imaginary)};
}

template <auto kMember, class T, class... Others>
T evaluate(SystemFunction& system, T first, Others... others) {
  if (!(is_ordinary(first) && ... && is_ordinary(others))) return system.call<T>(first, others...);
  const T result = narrowed<T>((ours().*kMember)(widened(first), widened(others)...));
  if (is_finite(result)) return result;
  if constexpr (requires { result.real; }) {  // where one part overflows, the system's other part would be its own
    if (!__builtin_isnan(result.real)) return result;
  }
  return system.call<T>(first, others...);
}

template <class T>
Complex<T> times_i(Complex<T> z) {
  return {-z.imaginary, z.real};
}
template <class T>
Complex<T> over_i(Complex<T> z) {
  return {z.imaginary, -z.real};
}

}  // namespace

// Defines the C function `symbol`. In C++ it has another name, so that the compiler does not take it for a builtin.
#define SAMEBITS_EXPORT(Result, symbol, ...)                                              \
  __attribute__((visibility("default"))) Result c_##symbol(__VA_ARGS__) __asm__(#symbol); \
  Result c_##symbol(__VA_ARGS__)
#define SAMEBITS_EVALUATE(member, symbol, ...)     \
  static constinit SystemFunction system(#symbol); \
  return evaluate<&Functions::member>(system, __VA_ARGS__);

// Code that was compiled with -ffast-math against a glibc before 2.31 calls the `_finite` names.
#define SAMEBITS_UNARY(T, member, symbol)                                                                              \
  SAMEBITS_EXPORT(T, symbol, T x){SAMEBITS_EVALUATE(member, symbol, x)} SAMEBITS_EXPORT(T, __##symbol##_finite, T x) { \
    return c_##symbol(x);                                                                                              \
  }
#define SAMEBITS_BINARY(T, member, symbol)                                                       \
  SAMEBITS_EXPORT(T, symbol, T x, T y){SAMEBITS_EVALUATE(member, symbol, x, y)} SAMEBITS_EXPORT( \
      T, __##symbol##_finite, T x, T y) {                                                        \
    return c_##symbol(x, y);                                                                     \
  }

#define SAMEBITS_BOTH_WIDTHS(name) SAMEBITS_UNARY(double, name, name) SAMEBITS_UNARY(float, name, name##f)
SAMEBITS_UNARY_FUNCTIONS(SAMEBITS_BOTH_WIDTHS)
#undef SAMEBITS_BOTH_WIDTHS
#define SAMEBITS_BOTH_WIDTHS(name) SAMEBITS_BINARY(double, name, name) SAMEBITS_BINARY(float, name, name##f)
SAMEBITS_BINARY_FUNCTIONS(SAMEBITS_BOTH_WIDTHS)
#undef SAMEBITS_BOTH_WIDTHS
#define SAMEBITS_BOTH_WIDTHS(name)                                                                             \
  SAMEBITS_EXPORT(Complex<double>, name, Complex<double> z){SAMEBITS_EVALUATE(name, name, z)} SAMEBITS_EXPORT( \
      Complex<float>, name##f, Complex<float> z) {                                                             \
    SAMEBITS_EVALUATE(name, name##f, z)                                                                        \
  }
SAMEBITS_COMPLEX_FUNCTIONS(SAMEBITS_BOTH_WIDTHS)
#undef SAMEBITS_BOTH_WIDTHS

// Those with a signature of their own, and those that follow from others. `f` is the suffix of T's names.
// clang-format off
#define SAMEBITS_OTHERS(T, f) \
  SAMEBITS_EXPORT(T, lgamma##f##_r, T x, int* sign) { SAMEBITS_EVALUATE(lgamma, lgamma##f##_r, x, sign) } \
  SAMEBITS_EXPORT(T, lgamma##f, T x) { return c_lgamma##f##_r(x, &signgam); } \
  SAMEBITS_EXPORT(void, sincos##f, T x, T* sine, T* cosine) { *sine = c_sin##f(x); *cosine = c_cos##f(x); } \
  SAMEBITS_EXPORT(T, cabs##f, Complex<T> z) { return c_hypot##f(z.real, z.imaginary); } \
  SAMEBITS_EXPORT(T, carg##f, Complex<T> z) { return c_atan2##f(z.imaginary, z.real); } \
  SAMEBITS_EXPORT(Complex<T>, cpow##f, Complex<T> z, Complex<T> w) { SAMEBITS_EVALUATE(cpow, cpow##f, z, w) } \
  SAMEBITS_EXPORT(Complex<T>, csin##f, Complex<T> z) { return over_i(c_csinh##f(times_i(z))); } \
  SAMEBITS_EXPORT(Complex<T>, ccos##f, Complex<T> z) { return c_ccosh##f(times_i(z)); } \
  SAMEBITS_EXPORT(Complex<T>, ctan##f, Complex<T> z) { return over_i(c_ctanh##f(times_i(z))); }
// clang-format on
SAMEBITS_OTHERS(double, )
SAMEBITS_OTHERS(float, f)

}  // namespace samebits::libm
