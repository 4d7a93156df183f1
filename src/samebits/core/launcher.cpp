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

using Family = Launch::Family;

struct LauncherVariables {
  Family family;
  const char* sign;  // if the others alone could be another program's, one more that must be set
  const char* rank;
  const char* ranks;
  const char* ranks_on_machine;
};
// A launcher comes before those that may have started it, whose variables its ranks inherit.
constexpr LauncherVariables kLaunchers[] = {
    {Family::Torchrun, "TORCHELASTIC_RUN_ID", "RANK", "WORLD_SIZE", "LOCAL_WORLD_SIZE"},
    {Family::OpenMpi, nullptr, "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE"},
    {Family::OpenMpi, "PRTE_LAUNCHED", "PMIX_RANK", nullptr, nullptr},
    {Family::Mpich, "MPI_LOCALNRANKS", "PMI_RANK", "PMI_SIZE", "MPI_LOCALNRANKS"},
    {Family::Mpich, "PMI_PORT", "PMI_ID", nullptr, "MPI_LOCALNRANKS"},
    {Family::SlurmPmi2, "SLURM_STEP_NUM_TASKS", "PMI_RANK", "PMI_SIZE", nullptr},
    {Family::Mpich, nullptr, "PMI_RANK", "PMI_SIZE", nullptr},
    {Family::Slurm, nullptr, "SLURM_PROCID", "SLURM_STEP_NUM_TASKS", nullptr},
    {Family::OpenMpi, "PMIX_NAMESPACE", "PMIX_RANK", nullptr, nullptr},
    {Family::Torchrun, "MASTER_ADDR", "RANK", "WORLD_SIZE", "LOCAL_WORLD_SIZE"},
};

std::string_view text_in_variable(const char* name) {
  const char* value = name != nullptr ? std::getenv(name) : nullptr;
  return value != nullptr ? value : "";
}

// Takes the digits off the front of `text`.
std::optional<int> take_count(std::string_view& text) {
  int count = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), count);
  if (error != std::errc{} || count < 0) return std::nullopt;
  text.remove_prefix(static_cast<std::size_t>(end - text.data()));
  return count;
}

std::optional<int> count_in_variable(const char* name) {
  const std::string_view text = text_in_variable(name);
  if (text.empty()) return std::nullopt;
  std::string_view rest = text;
  const std::optional<int> count = take_count(rest);
  SAMEBITS_CHECK_AS(ValueError, count && rest.empty(), "{}: expected a number from the launcher, got '{}'", name, text);
  return count;
}

bool is_slurm(Family family) { return family == Family::Slurm || family == Family::SlurmPmi2; }

std::optional<int> local_rank_in(Family family) {
  if (is_slurm(family)) return count_in_variable("SLURM_LOCALID");
  if (family == Family::OpenMpi) return count_in_variable("OMPI_COMM_WORLD_LOCAL_RANK");
  if (family == Family::Mpich) return count_in_variable("MPI_LOCALRANKID");
  // PyTorch's scripts write -1 for "none".
  return text_in_variable("LOCAL_RANK") == "-1" ? std::nullopt : count_in_variable("LOCAL_RANK");
}

// Slurm lists the tasks of each node, as in "2(x3),1" for three nodes with two and then a node with one.
std::optional<int> slurm_tasks_on_machine() {
  std::string_view list = text_in_variable("SLURM_STEP_TASKS_PER_NODE");
  for (int node = count_in_variable("SLURM_NODEID").value_or(0);;) {
    const std::optional<int> tasks = take_count(list);
    std::optional<int> nodes = 1;
    if (list.starts_with("(x")) nodes = take_count(list = list.substr(2));
    if (!tasks || !nodes) return std::nullopt;
    if (node < *nodes) return tasks;
    node -= *nodes;
    list.remove_prefix(std::min(list.find_first_not_of("),"), list.size()));
  }
}

}  // namespace

Launch current_launch() {
  for (const LauncherVariables& names : kLaunchers) {
    if (names.sign != nullptr && text_in_variable(names.sign).empty()) continue;
    // PyTorch's scripts write -1 for "not distributed".
    if (names.family == Family::Torchrun && text_in_variable(names.rank) == "-1") continue;
    const std::optional<int> ranks = count_in_variable(names.ranks), rank = count_in_variable(names.rank);
    if (!rank || (!ranks && names.ranks != nullptr)) continue;
    SAMEBITS_CHECK_AS(ValueError, !ranks || *rank < *ranks, "{}: expected a rank below {}, which is {}, got {}",
                      names.rank, names.ranks, *ranks, *rank);
    const std::optional<int> here =
        is_slurm(names.family) ? slurm_tasks_on_machine() : count_in_variable(names.ranks_on_machine);
    return {names.family, *rank, ranks.value_or(Launch::kUncounted), std::max(here.value_or(1), 1),
            local_rank_in(names.family).value_or(*rank)};
  }
  return {};
}

Launch counted_launch() {
  const Launch launch = current_launch();
  SAMEBITS_CHECK_AS(ValueError, launch.ranks != Launch::kUncounted,
                    "the launcher started this process as rank {} without saying of how many, which a trace must "
                    "know; use Open MPI's mpirun, or MPICH's mpiexec without -pmi-port",
                    launch.rank);
  return launch;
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
  int machine = sched_getaffinity(1, sizeof(all), &all) == 0 ? std::max(CPU_COUNT(&all), own) : own;
  const Launch launch = current_launch();
  // A Slurm job may have only a part of the machine.
  if (is_slurm(launch.family)) machine = std::min(machine, count_in_variable("SLURM_CPUS_ON_NODE").value_or(machine));
  return share_of_processors(own, machine, launch.ranks_on_machine);
}

}  // namespace samebits
