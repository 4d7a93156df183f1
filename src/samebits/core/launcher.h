#pragma once

// What mpirun, or a launcher like it, tells each process through the environment. Asking loads no MPI library.

#include <cstdint>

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

// This process's share of the machine's processors.
int default_thread_count();

}  // namespace samebits
