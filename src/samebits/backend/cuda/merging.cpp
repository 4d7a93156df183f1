// Merges tasks into launches.
//
// Each task is put off for as long as those that depend on it allow. The tasks that then stand side by side are
// independent, and those of one kernel become one launch. That gathers an optimizer's updates, the norms of the
// gradients, and the gradients of weights and biases. Putting a task off keeps its operands alive, so tasks move only
// within a window that allocates a bounded amount of memory.

#include <algorithm>
#include <map>
#include <numeric>
#include <utility>

#include "samebits/backend/cuda/tasks.h"
#include "samebits/core/check.h"
#include "samebits/plan/arena.h"

namespace samebits::cuda {
namespace {

using SlotHome = plan::Slot::Home;

// The tasks of one launch.
struct TaskGroup {
  std::vector<const Task*> tasks;
  std::size_t parts = 0;
  std::int64_t blocks = 0;

  std::size_t kernel() const { return tasks[0]->kernel; }
};

// How a kernel gets the Fields of its parts: those of its only one, a table, or a pointer to a table in GPU memory.
enum class Passing : std::uint8_t { Single, Table, Indirect };

// The number of parts whose Fields fit a launch's parameters, after their count.
std::size_t table_capacity(const KernelText& kernel) {
  return (kMostParameterBytes - sizeof(std::uint64_t)) / kernel.bytes;
}

// By task, whether it is the first of a window.
std::vector<bool> find_window_starts(const Tasks& work, std::size_t window_bytes) {
  std::vector<bool> starts;
  std::vector<bool> is_allocated(work.slots.size(), false);
  std::size_t room = window_bytes;
  bool is_full = false;
  for (const Task& task : work.tasks) {
    std::size_t bytes = 0;
    for (const SlotUse& use : task.uses) {
      if (work.slots[use.slot].home != SlotHome::Arena || is_allocated[use.slot]) continue;
      is_allocated[use.slot] = true;
      bytes += std::min(work.slots[use.slot].bytes, window_bytes + 1);
    }
    starts.push_back(is_full || bytes > room);
    if (starts.back()) room = window_bytes;
    is_full = bytes > room;
    room -= std::min(bytes, room);
  }
  return starts;
}

// By task, how many rounds of launches must follow its own. Tasks of equal height are independent.
std::vector<int> find_heights(const Tasks& work, std::size_t window_bytes) {
  const std::vector<bool> window_starts = find_window_starts(work, window_bytes);
  std::vector<int> heights(work.tasks.size());
  // By slot, the least height that is above all later tasks which use it, and above those which may write it.
  std::vector<int> above_uses(work.slots.size(), 0);
  std::vector<int> above_writes(work.slots.size(), 0);
  int window_floor = 0;
  int above_all = 0;
  for (std::size_t i = work.tasks.size(); i-- > 0;) {
    int height = window_floor;
    for (const SlotUse& use : work.tasks[i].uses) {
      height = std::max(height, (use.may_write ? above_uses : above_writes)[use.slot]);
    }
    for (const SlotUse& use : work.tasks[i].uses) {
      above_uses[use.slot] = std::max(above_uses[use.slot], height + 1);
      if (use.may_write) above_writes[use.slot] = height + 1;
    }
    heights[i] = height;
    above_all = std::max(above_all, height + 1);
    if (window_starts[i]) window_floor = above_all;
  }
  return heights;
}

// In the order in which they run.
std::vector<TaskGroup> group_tasks(const Tasks& work, const Tuning& tuning) {
  constexpr std::int64_t kMostMergedBlocks = std::int64_t{1} << 30;
  const std::vector<int> heights = find_heights(work, tuning.window_bytes);
  const auto rank = [&](std::size_t i) { return std::pair(-heights[i], work.tasks[i].kernel); };
  std::vector<std::size_t> order(work.tasks.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](std::size_t a, std::size_t b) { return rank(a) < rank(b); });

  std::vector<TaskGroup> groups;
  for (std::size_t i = 0; i < order.size(); ++i) {
    const Task& task = work.tasks[order[i]];
    std::int64_t blocks = 0;
    for (const Part& part : task.parts) blocks += part.blocks;
    const bool joins = i > 0 && rank(order[i]) == rank(order[i - 1]) &&
                       groups.back().parts + task.parts.size() <= table_capacity(work.kernels[task.kernel]) &&
                       groups.back().blocks + blocks <= kMostMergedBlocks;
    TaskGroup& group = joins ? groups.back() : groups.emplace_back();
    group.tasks.push_back(&task);
    group.parts += task.parts.size();
    group.blocks += blocks;
  }
  return groups;
}

Source source_of(const KernelText& kernel, Passing passing) {
  constexpr std::string_view kForm = R"({head}{parameters}
extern "C" __global__ void __launch_bounds__(kBlockThreads) kernel(const {qualifier}P parameters) {{
  device::{function}({fields});
}}
)";
  const std::string parameters =
      passing == Passing::Single ? "using P = Fields;"
      : passing == Passing::Table
          ? fmt::format("struct P {{ alignas(8) int count; Fields parts[{}]; }};", table_capacity(kernel))
          : "struct P { alignas(8) int count; const Fields* parts; };";
  // Without the qualifier, each thread would index a copy of the table.
  return fmt::format(
      kForm, fmt::arg("head", kernel.head), fmt::arg("parameters", parameters),
      fmt::arg("qualifier", passing == Passing::Table ? "__grid_constant__ " : ""),
      fmt::arg("function", kernel.function),
      fmt::arg("fields", passing == Passing::Single ? "parameters" : "own_part(parameters.parts, parameters.count)"));
}

Launch launch_of(const TaskGroup& group, const KernelText& kernel, Passing passing) {
  Launch launch;
  launch.is_indirect = passing == Passing::Indirect;
  if (passing == Passing::Table) launch.parameters.add(group.parts);
  for (const Task* task : group.tasks) {
    for (const Part& part : task->parts) {
      launch.parameters.add(static_cast<std::uint64_t>(launch.blocks));
      launch.parameters.add(part.parameters);
      launch.blocks += part.blocks;
      launch.shares.push_back({task->step, part.blocks});
    }
  }
  if (passing == Passing::Table) launch.unused_bytes = (table_capacity(kernel) - group.parts) * kernel.bytes;
  return launch;
}

// A kernel with one way of getting its Fields, which together make a source.
using Variant = std::pair<std::size_t, Passing>;

// By group.
std::vector<Variant> choose_variants(const Tasks& work, const std::vector<TaskGroup>& groups) {
  const auto fits_table = [&](const TaskGroup& group) {
    return group.parts <= table_capacity(work.kernels[group.kernel()]);
  };
  // A kernel that needs a table in one launch takes one in all, so that it is compiled only once.
  std::vector<bool> takes_table(work.kernels.size(), false);
  for (const TaskGroup& group : groups) {
    if (group.parts > 1 && fits_table(group)) takes_table[group.kernel()] = true;
  }
  std::vector<Variant> variants;
  variants.reserve(groups.size());
  for (const TaskGroup& group : groups) {
    const Passing direct = takes_table[group.kernel()] ? Passing::Table : Passing::Single;
    variants.emplace_back(group.kernel(), fits_table(group) ? direct : Passing::Indirect);
  }
  return variants;
}

}  // namespace

Launches merge_tasks(Tasks work, const Tuning& tuning) {
  const std::vector<TaskGroup> groups = group_tasks(work, tuning);
  const std::vector<Variant> variants = choose_variants(work, groups);
  // Threads compile the sources in this order. A slow one that started last would leave all the others waiting.
  const auto is_slower = [&](const Variant& a, const Variant& b) {
    return std::pair(-work.kernels[a.first].compile_cost, a) < std::pair(-work.kernels[b.first].compile_cost, b);
  };
  std::map<Variant, std::size_t, decltype(is_slower)> source_numbers(is_slower);
  for (const Variant& variant : variants) source_numbers.emplace(variant, 0);

  Launches result;
  for (auto& [variant, number] : source_numbers) {
    number = result.sources.size();
    result.sources.push_back(source_of(work.kernels[variant.first], variant.second));
  }
  result.point_of_no_return = groups.size();
  std::vector<bool> is_listed(work.slots.size(), false);
  for (std::size_t i = 0; i < groups.size(); ++i) {
    const TaskGroup& group = groups[i];
    for (const Task* task : group.tasks) {
      for (const SlotUse& use : task->uses) {
        const SlotHome home = work.slots[use.slot].home;
        if (home == SlotHome::Scalar && !is_listed[use.slot]) result.scalars.push_back(use.slot);
        is_listed[use.slot] = true;
        if (home != SlotHome::Input || !use.may_write) continue;
        result.point_of_no_return = std::min(result.point_of_no_return, result.launches.size());
      }
    }
    Launch& launch = result.launches.emplace_back(launch_of(group, work.kernels[group.kernel()], variants[i].second));
    launch.source = source_numbers.at(variants[i]);
  }

  result.slots = std::move(work.slots);
  result.arena_bytes = plan::place_slots(result.slots, groups, [](const TaskGroup& group, const auto& visit) {
    for (const Task* task : group.tasks) {
      for (const SlotUse& use : task->uses) visit(use.slot);
    }
  });
  return result;
}

}  // namespace samebits::cuda
