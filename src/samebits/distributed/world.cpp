// The process's one group, from the start of MPI to the exit.

#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <limits>
#include <thread>

#include "samebits/core/check.h"
#include "samebits/distributed/group.h"
#include "samebits/distributed/mpi.h"
#include "samebits/runtime/host.h"

namespace samebits::distributed::internal {
namespace {

// Time for the other ranks to meet the same error and say so, before the job is aborted.
constexpr Seconds kPatienceAfterFailure{2};
// An abort may overtake output that the launcher has not yet passed on.
constexpr Seconds kTimeForLastWords{0.25};
// A rank that is done waits for as long as another has work of its own.
constexpr Seconds kEndlessPatience{std::numeric_limits<double>::infinity()};

struct World {
  std::unique_ptr<Mpi> mpi;
  Group group{mpi.get()};
  pid_t process = getpid();
};

void end_rank(int status, void* argument) {
  World& self = *static_cast<World*>(argument);
  if (getpid() != self.process || !self.mpi->is_running()) return;
  status &= 0xFF;
  std::fflush(nullptr);
  const std::optional<std::string> problem = self.group.leave(status == 0 ? kEndlessPatience : kPatienceAfterFailure);
  if (!problem) return self.mpi->finalize();
  std::fprintf(stderr, "samebits: rank %d exits with status %d and ends the job: %s\n", self.group.rank(), status,
               problem->c_str());
  std::this_thread::sleep_for(kTimeForLastWords);
  self.mpi->abort(status != 0 ? status : 1);
}

// Never destroyed.
World* start_world() {
  const Launch launch = current_launch();
  if (launch.ranks == 1) return new World;
  std::unique_ptr<Mpi> mpi;
  runtime::host().run_blocking([&] { mpi = start_mpi(launch); });
  auto* const started = new World{std::move(mpi)};
#if defined(__GLIBC__)
  on_exit(end_rank, started);
#else
  static World* const ending = started;
  std::atexit([] { end_rank(0, ending); });
#endif
  return started;
}

}  // namespace

Group& world() {
  static World* const instance = start_world();
  SAMEBITS_CHECK(instance->mpi == nullptr || instance->process == getpid(),
                 "distributed: a forked child cannot speak for rank {}", instance->group.rank());
  return instance->group;
}

}  // namespace samebits::distributed::internal
