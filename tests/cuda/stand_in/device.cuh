// What NVRTC predefines, for the host compiler. A kernel that uses more of CUDA fails to compile until it is added
// here.

#define __global__
#define __device__
#define __host__
#define __forceinline__ inline
#define __noinline__
#define __grid_constant__
#define __launch_bounds__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))
// One block runs at a time, and a unit has no other static variables.
#define __shared__ static

#define STAND_IN_INTRINSIC inline __attribute__((always_inline))

struct uint3 {
  unsigned x, y, z;
};
using dim3 = uint3;
inline constexpr int warpSize = 32;

extern "C" {
extern const uint3 threadIdx, blockIdx, blockDim, gridDim;
extern char __bss_start[] __attribute__((visibility("hidden"))), _end[] __attribute__((visibility("hidden")));
// See blocks.cpp and accesses.cpp.
unsigned stand_in_barrier(bool vote, int line);
unsigned long stand_in_shuffle(unsigned mask, unsigned long value, int source_lane, int line);
unsigned stand_in_ballot(unsigned mask, bool vote, int line);
void stand_in_sync_warp(unsigned mask, int line);
void stand_in_atomic_access(const void* address, unsigned long bytes);
}

namespace stand_in {

// As in programs.h.
struct Entry {
  void (*run)(const void* parameters);
  unsigned long parameter_bytes;
  long most_threads;
  char* shared_begin;
  char* shared_end;
};

template <class P>
P parameter_of(void (*)(P));

template <auto kKernel>
constexpr Entry entry_of(long most_threads = 1024, long = 0) {
  using P = decltype(parameter_of(kKernel));
  return {[](const void* parameters) { kKernel(*static_cast<const P*>(parameters)); }, sizeof(P), most_threads,
          __bss_start, _end};
}

STAND_IN_INTRINSIC int lane() { return threadIdx.x % 32; }

template <class T>
T shuffle(unsigned mask, T value, int source_lane, int line) {
  if constexpr (sizeof(T) == 8) {
    return __builtin_bit_cast(T, stand_in_shuffle(mask, __builtin_bit_cast(unsigned long, value), source_lane, line));
  } else {
    return __builtin_bit_cast(T,
                              unsigned(stand_in_shuffle(mask, __builtin_bit_cast(unsigned, value), source_lane, line)));
  }
}

template <class T, class Update>
__attribute__((no_sanitize_thread)) T atomic(T* address, Update update) {
  static_assert(T(0.5) == 0 && sizeof(T) >= 4, "only integers of 32 and 64 bits");
  stand_in_atomic_access(address, sizeof(T));
  const T old = *address;
  *address = update(old);
  return old;
}

}  // namespace stand_in

#define STAND_IN_LINE int line = __builtin_LINE()

STAND_IN_INTRINSIC void __syncthreads(STAND_IN_LINE) { stand_in_barrier(false, line); }
inline int __syncthreads_count(int vote, STAND_IN_LINE) { return stand_in_barrier(vote != 0, line); }
inline int __syncthreads_or(int vote, STAND_IN_LINE) { return stand_in_barrier(vote != 0, line) != 0; }
inline int __syncthreads_and(int vote, STAND_IN_LINE) { return stand_in_barrier(vote == 0, line) == 0; }
inline void __syncwarp(unsigned mask = ~0U, STAND_IN_LINE) { stand_in_sync_warp(mask, line); }
inline unsigned __ballot_sync(unsigned mask, int vote, STAND_IN_LINE) { return stand_in_ballot(mask, vote != 0, line); }
inline int __any_sync(unsigned mask, int vote, STAND_IN_LINE) { return stand_in_ballot(mask, vote != 0, line) != 0; }
inline int __all_sync(unsigned mask, int vote, STAND_IN_LINE) { return stand_in_ballot(mask, vote == 0, line) == 0; }

// As in CUDA, narrow integers are promoted.
template <class T>
auto __shfl_sync(unsigned mask, T value, int source, int width = 32, STAND_IN_LINE) {
  return stand_in::shuffle(mask, +value, (stand_in::lane() & -width) | (source & (width - 1)), line);
}
template <class T>
auto __shfl_down_sync(unsigned mask, T value, unsigned delta, int width = 32, STAND_IN_LINE) {
  const int lane = stand_in::lane();
  return stand_in::shuffle(mask, +value, lane % width + delta < unsigned(width) ? lane + delta : lane, line);
}
template <class T>
auto __shfl_up_sync(unsigned mask, T value, unsigned delta, int width = 32, STAND_IN_LINE) {
  const int lane = stand_in::lane();
  return stand_in::shuffle(mask, +value, unsigned(lane % width) >= delta ? lane - delta : lane, line);
}
template <class T>
auto __shfl_xor_sync(unsigned mask, T value, int bits, int width = 32, STAND_IN_LINE) {
  const int lane = stand_in::lane();
  return stand_in::shuffle(mask, +value, (lane ^ bits) <= (lane | (width - 1)) ? lane ^ bits : lane, line);
}

#define STAND_IN_ATOMIC(name, result)                                    \
  template <class T>                                                     \
  T name(T* address, decltype(T()) value) {                              \
    return stand_in::atomic(address, [value](T old) { return result; }); \
  }
STAND_IN_ATOMIC(atomicAdd, old + value)
STAND_IN_ATOMIC(atomicMin, old < value ? old : value)
STAND_IN_ATOMIC(atomicMax, old > value ? old : value)
STAND_IN_ATOMIC(atomicAnd, old& value)
STAND_IN_ATOMIC(atomicOr, old | value)
STAND_IN_ATOMIC(atomicExch, value)
template <class T>
T atomicCAS(T* address, decltype(T()) expected, decltype(T()) value) {
  return stand_in::atomic(address, [=](T old) { return old == expected ? value : old; });
}

#define STAND_IN_VECTORS(name, T)                                        \
  struct alignas(2 * sizeof(T)) name##2 {                                \
    T x, y;                                                              \
  };                                                                     \
  struct alignas(16) name##4 {                                           \
    T x, y, z, w;                                                        \
  };                                                                     \
  STAND_IN_INTRINSIC name##2 make_##name##2(T x, T y) { return {x, y}; } \
  STAND_IN_INTRINSIC name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }
STAND_IN_VECTORS(float, float)
STAND_IN_VECTORS(double, double)
STAND_IN_VECTORS(int, int)
STAND_IN_VECTORS(uint, unsigned)

#define STAND_IN_ARITHMETIC(letter, T, sqrt)                          \
  STAND_IN_INTRINSIC T __##letter##add_rn(T a, T b) { return a + b; } \
  STAND_IN_INTRINSIC T __##letter##sub_rn(T a, T b) { return a - b; } \
  STAND_IN_INTRINSIC T __##letter##mul_rn(T a, T b) { return a * b; } \
  STAND_IN_INTRINSIC T __##letter##div_rn(T a, T b) { return a / b; } \
  STAND_IN_INTRINSIC T __##letter##sqrt_rn(T a) { return sqrt(a); }
STAND_IN_ARITHMETIC(f, float, __builtin_sqrtf)
STAND_IN_ARITHMETIC(d, double, __builtin_sqrt)
#define __fmaf_rn __builtin_fmaf
#define __fma_rn __builtin_fma

STAND_IN_INTRINSIC int __float_as_int(float x) { return __builtin_bit_cast(int, x); }
STAND_IN_INTRINSIC unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }
STAND_IN_INTRINSIC float __int_as_float(int x) { return __builtin_bit_cast(float, x); }
STAND_IN_INTRINSIC float __uint_as_float(unsigned x) { return __builtin_bit_cast(float, x); }
STAND_IN_INTRINSIC long long __double_as_longlong(double x) { return __builtin_bit_cast(long long, x); }
STAND_IN_INTRINSIC double __longlong_as_double(long long x) { return __builtin_bit_cast(double, x); }

STAND_IN_INTRINSIC int __popc(unsigned x) { return __builtin_popcount(x); }
STAND_IN_INTRINSIC int __ffs(int x) { return __builtin_ffs(x); }
STAND_IN_INTRINSIC int __clz(int x) { return x == 0 ? 32 : __builtin_clz(x); }
STAND_IN_INTRINSIC int __clzll(long long x) { return x == 0 ? 64 : __builtin_clzll(x); }
STAND_IN_INTRINSIC unsigned __umulhi(unsigned a, unsigned b) { return static_cast<unsigned long>(a) * b >> 32; }
STAND_IN_INTRINSIC unsigned long long __umul64hi(unsigned long long a, unsigned long long b) {
  return static_cast<unsigned __int128>(a) * b >> 64;
}
template <class T>
T __ldg(const T* address) {
  return *address;
}
