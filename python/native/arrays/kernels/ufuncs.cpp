// NumPy's loops for the elementary functions, over samebits' own formulas.
#include <algorithm>
#include <cfenv>
#include <cstring>
#include <limits>

#include "arrays/kernels.h"
#include "samebits/backend/cpu/simd/simd.h"
#include "samebits/math/functions.h"

SAMEBITS_BEGIN_KERNELS
namespace samebits::arrays::SAMEBITS_ISA {
namespace {

namespace simd = cpu::SAMEBITS_ISA;

constexpr Index kBlock = 256;
constexpr int kReported = FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW | FE_UNDERFLOW;

// What it means if finite arguments give an infinity or a zero.
enum class Range { HasPoles, Overflows, OverflowsAndUnderflows, Power };

// -|x - y|, which is 0 also for two equal infinities.
template <class V>
SAMEBITS_INLINE V minus_distance(V x, V y) {
  return simd::select(x == y, V(math::ElementOf<V>{0}), -simd::abs(x - y));
}

template <class V, class T = math::ElementOf<V>>
SAMEBITS_INLINE V log_add_exp2(V x, V y) {
  const V excess = math::log1p(math::exp2(minus_distance(x, y))) * math::Coefficients<T>::kLog2E[0];
  return simd::greater(x, y) + simd::select(x == y, V(T{1}), excess);
}

#define SAMEBITS_FUNCTION(Name, range, operands, ...)           \
  struct Name {                                                 \
    static constexpr Range kRange = Range::range;               \
    static constexpr int kOperands = operands;                  \
    template <class V>                                          \
    static SAMEBITS_INLINE V apply(V x, [[maybe_unused]] V y) { \
      return __VA_ARGS__;                                       \
    }                                                           \
  };
SAMEBITS_FUNCTION(Exp, OverflowsAndUnderflows, 1, math::exp(x))
SAMEBITS_FUNCTION(Exp2, OverflowsAndUnderflows, 1, math::exp2(x))
SAMEBITS_FUNCTION(Expm1, Overflows, 1, math::expm1(x))
SAMEBITS_FUNCTION(Log, HasPoles, 1, math::log(x))
SAMEBITS_FUNCTION(Log2, HasPoles, 1, math::log2(x))
SAMEBITS_FUNCTION(Log10, HasPoles, 1, math::log10(x))
SAMEBITS_FUNCTION(Log1p, HasPoles, 1, math::log1p(x))
SAMEBITS_FUNCTION(Sin, Overflows, 1, math::sin(x))
SAMEBITS_FUNCTION(Cos, Overflows, 1, math::cos(x))
SAMEBITS_FUNCTION(Tan, Overflows, 1, math::tan(x))
SAMEBITS_FUNCTION(Asin, Overflows, 1, math::asin(x))
SAMEBITS_FUNCTION(Acos, Overflows, 1, math::acos(x))
SAMEBITS_FUNCTION(Atan, Overflows, 1, math::atan(x))
SAMEBITS_FUNCTION(Sinh, Overflows, 1, math::sinh(x))
SAMEBITS_FUNCTION(Cosh, Overflows, 1, math::cosh(x))
SAMEBITS_FUNCTION(Tanh, Overflows, 1, math::tanh(x))
SAMEBITS_FUNCTION(Asinh, Overflows, 1, math::asinh(x))
SAMEBITS_FUNCTION(Acosh, Overflows, 1, math::acosh(x))
SAMEBITS_FUNCTION(Atanh, HasPoles, 1, math::atanh(x))
SAMEBITS_FUNCTION(Atan2, Overflows, 2, math::atan2(x, y))
SAMEBITS_FUNCTION(Pow, Power, 2, math::pow(x, y))
SAMEBITS_FUNCTION(LogAddExp, Overflows, 2, simd::greater(x, y) + math::log1p(math::exp(minus_distance(x, y))))
SAMEBITS_FUNCTION(LogAddExp2, Overflows, 2, log_add_exp2(x, y))
SAMEBITS_FUNCTION(Square, Power, 2, x* x)
SAMEBITS_FUNCTION(Reciprocal, Power, 2, V(math::ElementOf<V>{1}) / x)
SAMEBITS_FUNCTION(Root, Power, 2, simd::sqrt(x))
SAMEBITS_FUNCTION(Identity, Power, 2, x)
#undef SAMEBITS_FUNCTION

// The exception that C would raise for one result. NumPy turns it into a warning.
template <class T>
int exception_of(Range range, T x, T y, T result) {
  if (math::is_nan(result)) return math::is_nan(x) || math::is_nan(y) ? 0 : FE_INVALID;
  if (!__builtin_isfinite(x) || !__builtin_isfinite(y)) return 0;
  if (__builtin_isinf(result)) return range == Range::HasPoles || x == 0 ? FE_DIVBYZERO : FE_OVERFLOW;
  const bool can_underflow = range == Range::OverflowsAndUnderflows || range == Range::Power;
  return can_underflow && x != 0 && math::abs(result) < std::numeric_limits<T>::min() ? FE_UNDERFLOW : 0;
}

// Computes whole vectors, for `count` elements or a few more. Returns whether a result may need an exception.
template <class Function, class T>
SAMEBITS_NOINLINE bool compute(const T* x, const T* y, T* results, Index count) {
  simd::Vec<T> poison = simd::zero<T>();  // turns to NaN with the first result that is not finite
  simd::Vec<T> least = simd::splat(T{1});
  for (Index i = 0; i < count; i += simd::kLanes<T>) {
    const simd::Vec<T> result = Function::apply(simd::load(x + i), simd::load(y + i));
    simd::store(result, results + i);
    poison = poison + (result - result);  // NOLINT(misc-redundant-expression)
    if constexpr (Function::kRange == Range::OverflowsAndUnderflows || Function::kRange == Range::Power) {
      least = simd::lesser(least, simd::abs(result));
    }
  }
  return simd::any(simd::is_nan(poison) || least < std::numeric_limits<T>::min());
}

// An operand's next `count` elements side by side, up to a whole number of vectors.
template <class T>
const T* gather(const char* from, Index step, Index count, T* buffer) {
  constexpr auto kLanes = static_cast<Index>(simd::kLanes<T>);
  if (step == sizeof(T) && count % kLanes == 0) return reinterpret_cast<const T*>(from);
  for (Index i = 0; i < count; ++i) std::memcpy(buffer + i, from + i * step, sizeof(T));
  for (Index i = count; i % kLanes != 0; ++i) buffer[i] = buffer[0];
  return buffer;
}

// Whether a result may be a later element's operand, as in `reduce` and `accumulate`.
bool feeds_back(const char* in, Index in_step, const char* out, Index out_step, Index count) {
  if (in == out && in_step == out_step) return out_step == 0;
  const Index in_span = in_step * (count - 1);
  const Index out_span = out_step * (count - 1);
  return in + std::min<Index>(in_span, 0) <= out + std::max<Index>(out_span, 0) &&
         out + std::min<Index>(out_span, 0) <= in + std::max<Index>(in_span, 0);
}

template <class T>
struct Kernel {
  bool (*compute)(const T*, const T*, T*, Index);
  Range range;
  int operands;
};

template <class T>
SAMEBITS_NOINLINE void run(const Kernel<T>& kernel, char** operands, Index count, const Index* steps) {
  const int last = kernel.operands - 1;
  char* const out = operands[last + 1];
  const Index out_step = steps[last + 1];
  const bool is_serial = feeds_back(operands[0], steps[0], out, out_step, count) ||
                         feeds_back(operands[last], steps[last], out, out_step, count);
  const Index block = is_serial ? 1 : kBlock;
  int exceptions = std::fetestexcept(kReported);
  alignas(64) T buffers[3][kBlock];
  T* const results = buffers[2];
  for (Index first = 0; first < count; first += block) {
    const Index size = std::min(block, count - first);
    const T* const x = gather(operands[0] + first * steps[0], steps[0], size, buffers[0]);
    const bool has_y_already = steps[last] == 0 && first != 0 && !is_serial;
    const T* const y = last == 0       ? x
                       : has_y_already ? buffers[1]
                                       : gather(operands[1] + first * steps[1], steps[1], size, buffers[1]);
    if (kernel.compute(x, y, results, size)) {
      for (Index i = 0; i < size; ++i) {
        exceptions |= exception_of(kernel.range, x[i], y[i], results[i]);
        if (math::is_nan(results[i])) results[i] = math::kNan<T>;  // processors differ in a NaN's sign
      }
    }
    if (out_step == sizeof(T)) {
      std::memcpy(out + first * out_step, results, size * sizeof(T));
    } else {
      for (Index i = 0; i < size; ++i) std::memcpy(out + (first + i) * out_step, results + i, sizeof(T));
    }
  }
  // The formulas compute both sides of each choice, and so raise exceptions that mean nothing.
  const int raised = std::fetestexcept(kReported);
  if ((raised & ~exceptions) != 0) std::feclearexcept(raised & ~exceptions);
  if ((exceptions & ~raised) != 0) std::feraiseexcept(exceptions & ~raised);
}

template <class Function, class T>
void loop(char** operands, const Index* count, const Index* steps, void* /*data*/) {
  run<T>({compute<Function, T>, Function::kRange, Function::kOperands}, operands, *count, steps);
}

// Like NumPy's own loop, this takes the exact operation for the commonest scalar exponents.
template <class T>
void power_loop(char** operands, const Index* count, const Index* steps, void* data) {
  T y = 0;
  if (steps[1] == 0 && *count > 0) std::memcpy(&y, operands[1], sizeof(T));
  const Loop chosen = y == 2        ? loop<Square, T>
                      : y == T{0.5} ? loop<Root, T>
                      : y == -1     ? loop<Reciprocal, T>
                      : y == 1      ? loop<Identity, T>
                                    : loop<Pow, T>;
  chosen(operands, count, steps, data);
}

template <class Function>
constexpr Ufunc ufunc(const char* name) {
  return {name, loop<Function, float>, loop<Function, double>};
}

constexpr Ufunc kUfuncs[] = {
    ufunc<Exp>("exp"),
    ufunc<Exp2>("exp2"),
    ufunc<Expm1>("expm1"),
    ufunc<Log>("log"),
    ufunc<Log2>("log2"),
    ufunc<Log10>("log10"),
    ufunc<Log1p>("log1p"),
    ufunc<Sin>("sin"),
    ufunc<Cos>("cos"),
    ufunc<Tan>("tan"),
    ufunc<Asin>("arcsin"),
    ufunc<Acos>("arccos"),
    ufunc<Atan>("arctan"),
    ufunc<Sinh>("sinh"),
    ufunc<Cosh>("cosh"),
    ufunc<Tanh>("tanh"),
    ufunc<Asinh>("arcsinh"),
    ufunc<Acosh>("arccosh"),
    ufunc<Atanh>("arctanh"),
    ufunc<Atan2>("arctan2"),
    ufunc<LogAddExp>("logaddexp"),
    ufunc<LogAddExp2>("logaddexp2"),
    {"float_power", nullptr, loop<Pow, double>},
    {"power", power_loop<float>, power_loop<double>},
    {},
};

}  // namespace

const Ufunc* ufuncs() { return kUfuncs; }

}  // namespace samebits::arrays::SAMEBITS_ISA
SAMEBITS_END_KERNELS
