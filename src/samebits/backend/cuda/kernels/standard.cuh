// NVRTC has no standard library and few of GCC's builtins. This is the little of them that the headers shared with the
// CPU use; it answers for each standard header that they include.
#pragma once

#if defined(__CUDACC_RTC__)
// Unknown attributes and pragmas, which are GCC's, and returns that only `if constexpr` makes certain.
#pragma nv_diag_suppress 161, 940, 1097

#define __builtin_fabsf ::fabsf
#define __builtin_fabs ::fabs
#define __builtin_floorf ::floorf
#define __builtin_floor ::floor
#define __builtin_ceilf ::ceilf
#define __builtin_ceil ::ceil
#define __builtin_truncf ::truncf
#define __builtin_trunc ::trunc
#define __builtin_rintf ::rintf
#define __builtin_rint ::rint
#define __builtin_sqrtf ::__fsqrt_rn
#define __builtin_sqrt ::__dsqrt_rn
#define __builtin_fmaf ::__fmaf_rn
#define __builtin_fma ::__fma_rn
#define __builtin_isnan(x) ((x) != (x))

#if __CUDACC_VER_MAJOR__ >= 13
#define __builtin_huge_val() __builtin_bit_cast(double, 0x7ff0000000000000ULL)
#define __builtin_nan(payload) __builtin_bit_cast(double, 0x7ff8000000000000ULL)
#else
#pragma nv_diag_suppress 39  // division by zero
#define __builtin_huge_val() (1.0 / 0.0)
#define __builtin_nan(payload) (0.0 / 0.0)
#define __builtin_bit_cast(To, from) ::samebits::cuda::reinterpret_bits<To>(from)

namespace samebits::cuda {

// Most of NVRTC 12's versions lack the builtin. A constant expression can ask for the bits of a float in [0.5, 1).
template <class To, class From>
constexpr To reinterpret_bits(From from) {
  static_assert(sizeof(To) == sizeof(From));
  if constexpr (To(0.5) == 0 && From(0.5) != 0) {
    if (__builtin_is_constant_evaluated() && from >= 0.5 && from < 1) {
      constexpr To kUnit = To{1} << (sizeof(To) == 4 ? 23 : 52);
      return (sizeof(To) == 4 ? 125 : 1021) * kUnit + static_cast<To>(from * 2 * kUnit);
    }
  }
  To to{};
  memcpy(&to, &from, sizeof to);
  return to;
}

}  // namespace samebits::cuda
#endif
#endif

namespace std {

using size_t = decltype(sizeof(0));
using int8_t = signed char;
using uint8_t = unsigned char;
using int16_t = short;
using uint16_t = unsigned short;
using int32_t = int;
using uint32_t = unsigned;
using int64_t = long;
using uint64_t = unsigned long;
static_assert(sizeof(int64_t) == 8);

template <class A, class B>
inline constexpr bool is_same_v = false;
template <class A>
inline constexpr bool is_same_v<A, A> = true;

template <class T>
inline constexpr bool is_floating_point_v = is_same_v<T, float> || is_same_v<T, double>;
template <class T>
inline constexpr bool is_signed_v = is_floating_point_v<T> || is_same_v<T, int8_t> || is_same_v<T, int16_t> ||
                                    is_same_v<T, int32_t> || is_same_v<T, int64_t>;
template <class T>
inline constexpr bool is_arithmetic_v = is_signed_v<T> || is_same_v<T, bool> || is_same_v<T, uint8_t> ||
                                        is_same_v<T, uint16_t> || is_same_v<T, uint32_t> || is_same_v<T, uint64_t>;
template <class T>
inline constexpr bool is_integral_v = is_arithmetic_v<T> && !is_floating_point_v<T>;

template <bool kCondition, class Yes, class No>
struct conditional {
  using type = Yes;
};
template <class Yes, class No>
struct conditional<false, Yes, No> {
  using type = No;
};
template <bool kCondition, class Yes, class No>
using conditional_t = typename conditional<kCondition, Yes, No>::type;

template <class T>
using make_unsigned_t = conditional_t<sizeof(T) == 1, uint8_t, conditional_t<sizeof(T) == 4, uint32_t, uint64_t>>;

template <class T>
struct remove_reference {
  using type = T;
};
template <class T>
struct remove_reference<T&> {
  using type = T;
};
template <class T>
using remove_reference_t = typename remove_reference<T>::type;

template <class T>
inline constexpr size_t extent_v = 0;
template <class T, size_t kCount>
inline constexpr size_t extent_v<T[kCount]> = kCount;

// For integers only.
template <class T>
struct numeric_limits {
  static constexpr T max() { return static_cast<T>(is_signed_v<T> ? ~0UL >> (65 - 8 * sizeof(T)) : ~0UL); }
  static constexpr T lowest() { return static_cast<T>(is_signed_v<T> ? -max() - 1 : 0); }
};

struct string_view {
  constexpr string_view(const char* characters) : text(characters) {}
  const char* text;
};

template <class To, class From>
constexpr To bit_cast(From from) {
  return __builtin_bit_cast(To, from);
}

#define SAMEBITS_STANDARD_FUNCTION(name, builtin)                  \
  inline float name(float x) { return __builtin_##builtin##f(x); } \
  inline double name(double x) { return __builtin_##builtin(x); }
SAMEBITS_STANDARD_FUNCTION(fabs, fabs)
SAMEBITS_STANDARD_FUNCTION(floor, floor)
SAMEBITS_STANDARD_FUNCTION(ceil, ceil)
SAMEBITS_STANDARD_FUNCTION(trunc, trunc)
SAMEBITS_STANDARD_FUNCTION(nearbyint, rint)
#undef SAMEBITS_STANDARD_FUNCTION

inline float fma(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
inline double fma(double a, double b, double c) { return __builtin_fma(a, b, c); }
inline bool isnan(float x) { return x != x; }
inline bool isnan(double x) { return x != x; }
inline bool signbit(float x) { return bit_cast<int32_t>(x) < 0; }
inline bool signbit(double x) { return bit_cast<int64_t>(x) < 0; }

}  // namespace std
