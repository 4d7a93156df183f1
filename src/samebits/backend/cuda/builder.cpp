#include "samebits/backend/cuda/builder.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "samebits/core/check.h"

namespace samebits::cuda {
namespace {

constexpr std::string_view kSourceHead = R"(#define SAMEBITS_INDEX {index}
#include "samebits/backend/cuda/kernels/{file}.cuh"
using namespace samebits;
using namespace samebits::cuda;
using namespace samebits::cuda::device;
struct Fields {{
alignas(8) Index first_block;
{members}}};
static_assert(sizeof(Fields) == {bytes});
)";

}  // namespace

Builder::Builder(const plan::Plan& plan, const Tuning& tuning)
    : plan_(plan),
      tuning_(tuning),
      last_read_(plan.slots.size(), 0),
      last_write_(plan.slots.size(), plan.steps.size()) {
  result_.slots = plan.slots;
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

void Builder::begin_step(std::size_t number) {
  step_ = number;
  is_wide_ = false;
  const plan::Step& step = plan_.steps[number];
  if (step.call) last_write_[step.call->output.slot] = number;
  if (step.reduction) last_write_[step.reduction->output] = number;
  if (!step.program) return;
  for (const plan::Instruction& instruction : step.program->code) {
    if (instruction.store >= 0) last_write_[instruction.store] = number;
  }
}

void Builder::reach(std::int64_t index) { is_wide_ = is_wide_ || std::abs(index) >= tuning_.narrow_limit; }

Address Builder::address(int slot, DType dtype) {
  reach(static_cast<std::int64_t>(result_.slots[slot].bytes / size_of(dtype)));
  return {slot, dtype, 0, {}};
}

Array Builder::array(const plan::Access& access) {
  Array result{address(access.slot, access.dtype), access.shape, access.strides};
  result.address.shift = access.offset;
  reach(result.size());
  return result;
}

Array Builder::temporary(DType dtype, const Shape& shape) {
  // More than any GPU has: the run is then refused, and the product cannot overflow.
  constexpr std::int64_t kHopelessBytes = std::int64_t{1} << 60;
  const auto element = static_cast<std::int64_t>(size_of(dtype));
  const auto bytes = static_cast<std::size_t>(std::min(numel(shape), kHopelessBytes / element) * element);
  const auto slot = static_cast<int>(result_.slots.size());
  result_.slots.push_back({plan::Slot::Home::Arena, bytes, 0, {}});
  last_write_.push_back(step_);
  return {address(slot, dtype), shape, contiguous_strides(shape)};
}

void Builder::launch(KernelName kernel, const Fields& fields, std::int64_t items, std::int64_t per_block) {
  launch_together(kernel, {{fields, items}}, per_block);
}

void Builder::launch_together(KernelName kernel, const std::vector<Piece>& pieces, std::int64_t per_block) {
  const Fields& first = pieces[0].fields;
  Task task{0, step_, {}, {}};
  for (const auto& [fields, items] : pieces) {
    SAMEBITS_CHECK(fields.members() == first.members(), "cuda: the pieces of {} differ in type", kernel.function);
    if (items == 0) continue;
    reach(items);
    task.parts.push_back({ceil_div(items, per_block), fields.parameters()});
    for (const int slot : fields.parameters().slots()) task.uses.push_back({slot, last_write_[slot] == step_});
  }
  if (task.parts.empty()) return;

  const std::size_t bytes = sizeof(std::uint64_t) + first.parameters().bytes();
  std::string head =
      fmt::format(kSourceHead, fmt::arg("index", is_wide_ ? "std::int64_t" : "std::int32_t"),
                  fmt::arg("file", kernel.file), fmt::arg("members", first.members()), fmt::arg("bytes", bytes));
  const auto [known, is_new] = kernel_numbers_.try_emplace(head + std::string(kernel.function), result_.kernels.size());
  if (is_new) result_.kernels.push_back({std::move(head), std::string(kernel.function), bytes, kernel.compile_cost});
  task.kernel = known->second;
  result_.tasks.push_back(std::move(task));
}

}  // namespace samebits::cuda
