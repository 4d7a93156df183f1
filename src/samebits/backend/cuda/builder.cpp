#include "samebits/backend/cuda/builder.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "samebits/core/check.h"

namespace samebits::cuda {
namespace {

constexpr std::string_view kSourceForm = R"(#define SAMEBITS_INDEX {index}
#include "samebits/backend/cuda/kernels/{file}.cuh"
using namespace samebits;
using namespace samebits::cuda;
using namespace samebits::cuda::device;
struct Fields {{
{members}}};
static_assert(sizeof(Fields) == {bytes});
{parameters}
extern "C" __global__ void __launch_bounds__(kBlockThreads) kernel(const P parameters) {{
  device::{function}({fields});
}}
)";

}  // namespace

Builder::Builder(const plan::Plan& plan, const Tuning& tuning)
    : plan_(plan), tuning_(tuning), last_read_(plan.slots.size(), 0), is_addressed_(plan.slots.size(), false) {
  for (std::size_t i = 0; i < plan.steps.size(); ++i) {
    const plan::Step& step = plan.steps[i];
    if (step.call) {
      for (const plan::Access& input : step.call->inputs) last_read_[input.slot] = i;
    }
    if (step.program) {
      for (const plan::Access& load : step.program->loads) last_read_[load.slot] = i;
    }
  }
  for (const int output : plan.outputs) last_read_[output] = plan.steps.size();
}

void Builder::begin_step(std::size_t step) {
  result_.step_starts.push_back(result_.launches.size());
  step_ = step;
  step_workspace_ = 0;
  is_wide_ = false;
}

Launches Builder::finish() && {
  result_.step_starts.push_back(result_.launches.size());
  return std::move(result_);
}

void Builder::reach(std::int64_t index) { is_wide_ = is_wide_ || std::abs(index) >= tuning_.narrow_limit; }

Address Builder::address(int slot, DType dtype) {
  if (plan_.slots[slot].home == plan::Slot::Home::Scalar && !is_addressed_[slot]) result_.scalars.push_back(slot);
  is_addressed_[slot] = true;
  reach(static_cast<std::int64_t>(plan_.slots[slot].bytes / size_of(dtype)));
  return {slot, dtype, 0, {}};
}

Array Builder::array(const plan::Access& access) {
  Array result{address(access.slot, access.dtype), access.shape, access.strides};
  result.address.shift = access.offset;
  reach(result.size());
  return result;
}

Array Builder::temporary(DType dtype, const Shape& shape) {
  // More than any GPU has: the run is then refused, and the sum cannot overflow.
  constexpr std::int64_t kHopelessBytes = std::int64_t{1} << 60;
  const auto element = static_cast<std::int64_t>(size_of(dtype));
  const auto offset = static_cast<std::int64_t>(step_workspace_);
  const std::int64_t bytes = std::min(numel(shape), kHopelessBytes / element) * element;
  step_workspace_ = std::min(offset + round_up(bytes, kBufferAlignment), kHopelessBytes);
  result_.workspace_bytes = std::max(result_.workspace_bytes, step_workspace_);
  reach(numel(shape));
  return {{static_cast<int>(plan_.slots.size()), dtype, offset, {}}, shape, contiguous_strides(shape)};
}

void Builder::launch(KernelName kernel, const Fields& fields, std::int64_t items, std::int64_t per_block) {
  if (items == 0) return;
  reach(items);
  Launch& added = result_.launches.emplace_back(Launch{0, ceil_div(items, per_block), fields.parameters()});
  Source source = fmt::format(
      fmt::runtime(kSourceForm), fmt::arg("index", is_wide_ ? "std::int64_t" : "std::int32_t"),
      fmt::arg("file", kernel.file), fmt::arg("function", kernel.function), fmt::arg("members", fields.members()),
      fmt::arg("bytes", added.parameters.bytes()),
      fmt::arg("parameters", added.is_indirect() ? "struct P { const Fields* fields; };" : "using P = Fields;"),
      fmt::arg("fields", added.is_indirect() ? "*parameters.fields" : "parameters"));
  const auto known = source_numbers_.try_emplace(source, result_.sources.size());
  if (known.second) result_.sources.push_back(std::move(source));
  added.source = known.first->second;
}

}  // namespace samebits::cuda
