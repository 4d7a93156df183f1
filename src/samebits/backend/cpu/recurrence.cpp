#include "samebits/backend/cpu/recurrence.h"

#include "samebits/core/buffer.h"
#include "samebits/core/float_environment.h"

namespace samebits::cpu {
namespace {

RecurrenceKernel recurrence_kernel_for(const Recurrence& layer, [[maybe_unused]] std::string_view isa) {
#if defined(__x86_64__)
  if (isa == "avx512") return avx512::recurrence_kernel(layer);
  if (isa == "avx2") return avx2::recurrence_kernel(layer);
#else
  if (isa == "neon") return neon::recurrence_kernel(layer);
#endif
  return portable::recurrence_kernel(layer);
}

}  // namespace

void run_recurrence(const Recurrence& layer, std::string_view isa, int threads) {
  const FloatEnvironmentGuard environment;
  const RecurrenceKernel kernel = recurrence_kernel_for(layer, isa);
  const Buffer workspace(static_cast<std::size_t>(kernel.workspace_bytes(layer, threads)));
  kernel.run(layer, threads, workspace.data());
}

}  // namespace samebits::cpu
