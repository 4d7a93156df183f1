#include "samebits/backend/cpu/backend.h"

#include <array>
#include <utility>

#if defined(__x86_64__)
#include <cpuid.h>
#endif

#include "samebits/backend/cpu/execution/executable.h"
#include "samebits/backend/cpu/instruction_set.h"
#include "samebits/backend/cpu/kernels/shared/stored_forms.h"
#include "samebits/math/target.h"
#include "samebits/plan/plan.h"

namespace samebits::cpu {
namespace {

template <const InstructionSet& kIsa>
class CpuBackend final : public backend::Backend {
 public:
  // Never destroyed: other threads may still compute while the process exits.
  static const backend::Backend* instance() {
    static const auto* const backend = new CpuBackend;
    return backend;
  }

  std::string_view name() const override { return kIsa.name; }
  std::unique_ptr<backend::Executable> compile(graph::Graph graph) const override {
    const plan::Target target{.has_kernel = has_kernel,
                              .has_epilogue = has_epilogue,
                              .recomputes = true,
                              .half_operands = half_operands,
                              .extras_of = extras_of};
    return make_executable(plan::make_plan(std::move(graph), target), kIsa);
  }

 private:
  static bool has_kernel(const graph::Graph& graph, const graph::Value& composite) {
    return find_kernel(kIsa, composite.op, graph.values[composite.operands[0]].dtype).run != nullptr;
  }
  static bool has_epilogue(graph::Op op, DType dtype) { return find_kernel(kIsa, op, dtype).has_epilogue; }
};

#define SAMEBITS_INSTRUCTION_SET(isa)                                                                 \
  InstructionSet {                                                                                    \
    (#isa), isa::tile_function, isa::source_function, isa::row_reducer, isa::column_reducer, {        \
      isa::matmul_kernel, isa::conv_kernel, isa::attention_kernel, isa::row_kernel, isa::pool_kernel, \
          isa::norm_kernel, isa::fft_kernel                                                           \
    }                                                                                                 \
  }

constexpr InstructionSet kPortable = SAMEBITS_INSTRUCTION_SET(portable);

#if defined(__x86_64__)
constexpr InstructionSet kAvx2 = SAMEBITS_INSTRUCTION_SET(avx2);
constexpr InstructionSet kAvx512 = SAMEBITS_INSTRUCTION_SET(avx512);

// Clang's __builtin_cpu_supports does not know this feature.
bool has_f16c() {
  unsigned eax = 0;
  unsigned ebx = 0;
  unsigned ecx = 0;
  unsigned edx = 0;
  return __get_cpuid(1, &eax, &ebx, &ecx, &edx) != 0 && (ecx & bit_F16C) != 0;
}

// The builtin also checks that the system saves the wide registers.
#define SAMEBITS_AND_SUPPORTED(feature) &&__builtin_cpu_supports(feature)
bool has_avx2() { return has_f16c() SAMEBITS_AVX2_FEATURES(SAMEBITS_AND_SUPPORTED); }
bool has_avx512() { return has_f16c() SAMEBITS_AVX512_FEATURES(SAMEBITS_AND_SUPPORTED); }
#undef SAMEBITS_AND_SUPPORTED
#elif defined(__aarch64__)
constexpr InstructionSet kNeon = SAMEBITS_INSTRUCTION_SET(neon);
#endif

#undef SAMEBITS_INSTRUCTION_SET

struct Available {
  std::array<const backend::Backend*, 3> backends{};
  std::size_t count = 0;

  void add(const backend::Backend* backend) { backends[count++] = backend; }
};

Available detect() {
  Available available;
  available.add(CpuBackend<kPortable>::instance());
#if defined(__x86_64__)
  __builtin_cpu_init();
  if (has_avx2()) available.add(CpuBackend<kAvx2>::instance());
  if (has_avx512()) available.add(CpuBackend<kAvx512>::instance());
#elif defined(__aarch64__)
  available.add(CpuBackend<kNeon>::instance());
#endif
  return available;
}

}  // namespace

std::span<const backend::Backend* const> backends() {
  static const Available available = detect();
  return {available.backends.data(), available.count};
}

}  // namespace samebits::cpu
