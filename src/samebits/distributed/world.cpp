// The process's one group, from the start of MPI to the exit.

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <future>
#include <limits>
#include <string>
#include <thread>

#include "samebits/core/check.h"
#include "samebits/distributed/group.h"
#include "samebits/distributed/mpi.h"
#include "samebits/runtime/host.h"

namespace samebits::distributed::internal {
namespace {

// Time for the other ranks to meet the same error and say so, before the job is aborted.
constexpr Seconds kPatienceAfterFailure{2};
// Some launchers drop the output that they have not passed on when a job is aborted.
constexpr Seconds kTimeForLastWords{0.25};
// A rank that is done waits for as long as another has work of its own.
constexpr Seconds kEndlessPatience{std::numeric_limits<double>::infinity()};

struct World {
  std::unique_ptr<Mpi> mpi;
  Launch::Family launcher = Launch::Family::None;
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
  const int failure = status != 0 ? status : 1;
  // Open MPI's mpirun ends the job for this status too. In 4.1 it often reads garbage for MPI_Abort's message.
  if (self.launcher == Launch::Family::OpenMpi) std::_Exit(failure);
  self.mpi->abort(failure);
}

// A launcher overlooks a rank that ends with status 0 before any has started MPI, and the others would wait for ever.
std::unique_ptr<Mpi> join_ranks(const Launch& launch, Seconds patience) {
  // The caller refuses a patience that is not positive, and a clock cannot count to an endless one.
  patience = patience.count() > 0 ? std::min(patience, Seconds(1e9)) : kDefaultPatience;
  std::future<void> watchdog;
  std::promise<void> joining;  // its end, which comes first, releases the watchdog
  watchdog = std::async(std::launch::async, [&launch, patience, joined = joining.get_future()] {
    if (joined.wait_for(patience) == std::future_status::ready) return;
    std::fprintf(stderr, "samebits: rank %d has waited %g s for the other ranks to join, and ends the job\n",
                 launch.rank, patience.count());
    std::_Exit(1);
  });
  return start_mpi(launch);
}

// A rank's children inherit the launcher's variables, and MPI would abort one that joined in its name.
void claim_rank(const Launch& launch) {
  constexpr const char* kHolder = "SAMEBITS_RANK_HOLDER";
  const std::string own = std::to_string(getpid());
  const char* const holder = std::getenv(kHolder);
  SAMEBITS_CHECK(holder == nullptr || holder == own, "distributed: a child of process {} cannot speak for its rank {}",
                 holder, launch.rank);
  setenv(kHolder, own.c_str(), /*overwrite=*/1);
}

// Never destroyed.
World* start_world(Seconds patience) {
  const Launch launch = current_launch();
  if (launch.ranks == 1) return new World;
  SAMEBITS_CHECK(launch.family != Launch::Family::Torchrun,
                 "distributed: torchrun or the like started this process as rank {} of {} (RANK and WORLD_SIZE), but "
                 "the ranks of samebits.distributed meet through MPI, which it does not start; use `mpirun -n {}`",
                 launch.rank, launch.ranks, launch.ranks);
  claim_rank(launch);
  auto* const started = new World{join_ranks(launch, patience), launch.family};
#if defined(__GLIBC__)
  on_exit(end_rank, started);
#else
  static World* const ending = started;
  std::atexit([] { end_rank(0, ending); });
#endif
  return started;
}

}  // namespace

Group& world(Seconds patience) {
  static std::atomic<World*> known = nullptr;
  if (known == nullptr) {
    // A second thread waits for the first here, so it must not hold the host's lock either.
    runtime::host().run_blocking([&] {
      static World* const started = start_world(patience);
      known = started;
    });
  }
  World* const instance = known;
  SAMEBITS_CHECK(instance->mpi == nullptr || instance->process == getpid(),
                 "distributed: a forked child cannot speak for rank {}", instance->group.rank());
  return instance->group;
}

}  // namespace samebits::distributed::internal
