#pragma once

// What mpirun, or a launcher like it, tells each process through the environment. Asking loads no MPI library.

#include <cstdint>
#include <string>

namespace samebits {

struct Launch {
  // Which MPI can join the ranks. Under Slurm that depends on how MPI was built, and under torchrun none can.
  enum class Family : std::uint8_t { None, OpenMpi, Mpich, Slurm, SlurmPmi2, Torchrun };
  // `ranks` under a launcher that tells their number only to MPI: prterun, or `mpiexec -pmi-port`.
  static constexpr int kUncounted = 0;

  Family family = Family::None;
  int rank = 0;
  int ranks = 1;
  int ranks_on_machine = 1;
  int local_rank = 0;  // among the ranks on this machine; under a launcher that does not say, the rank
};

// One rank of one if no launcher started this process. Throws ValueError if the variables make no sense.
Launch current_launch();

// The same for a trace, which states the number of ranks. Throws ValueError if the launcher does not tell it.
Launch counted_launch();

// This process's share of the machine's processors, or of a container's CPU quota if that is less.
int default_thread_count();

// The same for a process that may run on `own` of the `machine` processors, and is one of `sharers` ranks there.
// `root` is as for read_cgroup_limits.
int share_of_processors(int own, int machine, int sharers, const std::string& root = "");

}  // namespace samebits
