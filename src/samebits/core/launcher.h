#pragma once

// What mpirun, or a launcher like it, tells each process through the environment. Asking loads no MPI library.

#include <cstdint>
#include <string>

namespace samebits {

struct Launch {
  // Whose protocol the launcher speaks. Slurm may speak either.
  enum class Family : std::uint8_t { Unknown, OpenMpi, Mpich };

  Family family = Family::Unknown;
  int rank = 0;
  int ranks = 1;
  int ranks_on_machine = 1;
};

// One rank of one if no launcher started this process. Throws ValueError if the variables make no sense.
Launch current_launch();

// This process's share of the machine's processors, or of a container's CPU quota if that is less.
int default_thread_count();

// The same for a process that may run on `own` of the `machine` processors, and is one of `sharers` ranks there.
// `root` is as for read_cgroup_limits.
int share_of_processors(int own, int machine, int sharers, const std::string& root = "");

}  // namespace samebits
