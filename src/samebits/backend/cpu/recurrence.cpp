#include "samebits/backend/cpu/recurrence.h"

#include "samebits/core/buffer.h"
#include "samebits/core/float_environment.h"

namespace samebits::cpu {
namespace {

RecurrenceKernel recurrence_kernel_named([[maybe_unused]] std::string_view isa) {
#if defined(__x86_64__)
  if (isa == "avx512") return avx512::recurrence_kernel();
  if (isa == "avx2") return avx2::recurrence_kernel();
#else
  if (isa == "neon") return neon::recurrence_kernel();
#endif
  return portable::recurrence_kernel();
}

}  // namespace

void run_recurrence(const Recurrence& layer, std::string_view isa, int threads) {
  const FloatEnvironmentGuard environment;
  const RecurrenceKernel kernel = recurrence_kernel_named(isa);
  const Buffer workspace(static_cast<std::size_t>(kernel.workspace_bytes(layer, threads)));
  kernel.run(layer, threads, workspace.data());
}

}  // namespace samebits::cpu
