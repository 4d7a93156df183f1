#include "samebits/core/launcher.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <optional>
#include <string_view>

#include "samebits/core/cgroup.h"
#include "samebits/core/check.h"
#include "samebits/core/thread_pool.h"

namespace samebits {
namespace {

struct LauncherVariables {
  Launch::Family family;
  const char* rank;
  const char* ranks;
  const char* ranks_on_machine;
};
constexpr LauncherVariables kLaunchers[] = {
    {Launch::Family::OpenMpi, "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE"},
    {Launch::Family::Mpich, "PMI_RANK", "PMI_SIZE", "MPI_LOCALNRANKS"},
    {Launch::Family::Unknown, "SLURM_PROCID", "SLURM_STEP_NUM_TASKS", nullptr},
};

std::optional<int> count_in_variable(const char* name) {
  const char* value = name != nullptr ? std::getenv(name) : nullptr;
  if (value == nullptr || *value == '\0') return std::nullopt;
  const std::string_view text = value;
  int count = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), count);
  SAMEBITS_CHECK_AS(ValueError, error == std::errc{} && end == text.data() + text.size() && count >= 0,
                    "{}: expected a number from the launcher, got '{}'", name, text);
  return count;
}

}  // namespace

Launch current_launch() {
  for (const LauncherVariables& names : kLaunchers) {
    const std::optional<int> ranks = count_in_variable(names.ranks), rank = count_in_variable(names.rank);
    if (!ranks || !rank) continue;
    SAMEBITS_CHECK_AS(ValueError, *rank < *ranks, "{}: expected a rank below {}, which is {}, got {}", names.rank,
                      names.ranks, *ranks, *rank);
    return {names.family, *rank, *ranks, std::max(count_in_variable(names.ranks_on_machine).value_or(1), 1)};
  }
  return {};
}

int share_of_processors(int own, int machine, int sharers, const std::string& root) {
  own = std::min(own, read_cgroup_limits("self", root).processors);
  if (sharers == 1) return own;
  // Ranks share the quota that they inherit from their launcher, but not one that was set for each of them.
  machine = std::min(machine, read_cgroup_limits(std::to_string(getppid()), root).processors);
  return std::clamp(machine / sharers, 1, own);
}

int default_thread_count() {
  const int own = available_processors();
  // The launcher may have bound this process to some of the processors. The first process has all of a container's.
  cpu_set_t all;
  const int machine = sched_getaffinity(1, sizeof(all), &all) == 0 ? std::max(CPU_COUNT(&all), own) : own;
  return share_of_processors(own, machine, current_launch().ranks_on_machine);
}

}  // namespace samebits
