#include "samebits/distributed/mpi.h"

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <thread>

#include "samebits/core/check.h"

namespace samebits::distributed::internal {
namespace {

using Family = Launch::Family;

// By the launcher, in the order in which they are tried. Slurm's PMI-2 is MPICH's own protocol.
std::vector<std::string> known_libraries(Family launcher) {
  const std::string open_mpi = "libmpi.so.40", mpich = "libmpich.so.12", mpich_abi = "libmpi.so.12";
  if (launcher == Family::OpenMpi) return {open_mpi};
  if (launcher == Family::Mpich) return {mpich, mpich_abi};
  return launcher == Family::SlurmPmi2 ? std::vector{mpich, mpich_abi, open_mpi}
                                       : std::vector{open_mpi, mpich, mpich_abi};
}

// Open MPI's handles are the addresses of its objects, and those of the MPICH ABI are fixed integers. The standard ABI
// of MPI 5, in libmpi_abi.so, has fixed integers of a pointer's size.
constexpr const char* kOpenMpiWorld = "ompi_mpi_comm_world";
constexpr const char* kOpenMpiByte = "ompi_mpi_byte";
constexpr int kMpichWorld = 0x44000000;
constexpr int kMpichByte = 0x4c00010d;
constexpr int kThreadSerialized = 2;  // in both
constexpr std::uintptr_t kStandardWorld = 0x101;
constexpr std::uintptr_t kStandardByte = 0x247;
constexpr int kStandardThreadSerialized = 2048;

// Time for the messages of an exchange that has timed out to be cancelled, or to complete after all.
constexpr Seconds kTimeToWithdraw{1};

// MPI counts in int.
constexpr std::size_t kLongestMessage = std::size_t{1} << 30;

const char* family_name(Family family) { return family == Family::OpenMpi ? "Open MPI" : "MPICH"; }

void* find_symbol(void* library, const char* name) {
  void* address = dlsym(library, name);
  SAMEBITS_CHECK(address != nullptr, "distributed: expected an MPI library, but the one that was loaded lacks {}",
                 name);
  return address;
}

template <class... Arguments>
class MpiFunction {
 public:
  MpiFunction(void* library, const char* name)
      : name_(name), function_(reinterpret_cast<int (*)(Arguments...)>(find_symbol(library, name))) {}

  void operator()(Arguments... arguments) const {
    const int code = function_(arguments...);
    SAMEBITS_CHECK(code == 0, "distributed: {} failed with code {}", name_, code);
  }

 private:
  const char* name_;
  int (*function_)(Arguments...);
};

// MPI's own waits spin, which takes the processor from the very rank that is awaited when ranks outnumber cores.
void rest(Seconds waited) {
  using namespace std::chrono_literals;
  if (waited < 2ms) return std::this_thread::yield();
  std::this_thread::sleep_for(std::min<Seconds>(waited / 64, 2ms));
}

template <class Handle>
class LoadedMpi final : public Mpi {
 public:
  LoadedMpi(void* library, Handle world, Handle byte, int thread_level)
      : library_(library), world_(world), byte_(byte) {
    int was_started = 0, threading = 0;
    MpiFunction<int*>(library, "MPI_Initialized")(&was_started);
    is_ours_ = was_started == 0;
    if (is_ours_) {
      MpiFunction<int*, char***, int, int*>(library, "MPI_Init_thread")(nullptr, nullptr, thread_level, &threading);
    }
    MpiFunction<Handle, Handle*>(library, "MPI_Comm_dup")(world, &ranks_);
    MpiFunction<Handle, int*>(library, "MPI_Comm_rank")(ranks_, &rank_);
    MpiFunction<Handle, int*>(library, "MPI_Comm_size")(ranks_, &size_);
  }

  int rank() const override { return rank_; }
  int size() const override { return size_; }

  std::optional<int> run(const Exchange& exchange, Seconds patience) override {
    std::vector<Request> requests;
    const auto post = [&](const auto& messages, const auto& start) {
      for (const auto& message : messages) {
        for (std::size_t done = 0; done < message.bytes.size(); done += kLongestMessage) {
          const auto count = static_cast<int>(std::min(message.bytes.size() - done, kLongestMessage));
          start(message.bytes.data() + done, count, byte_, message.peer, static_cast<int>(exchange.channel), ranks_,
                &requests.emplace_back(Request{message.peer, {}}).handle);
        }
      }
    };
    post(exchange.receives, receive_);
    const std::size_t receives = requests.size();
    post(exchange.sends, send_);
    const std::optional<int> late = wait(requests, patience);
    if (late) withdraw(requests, receives, *late, patience);
    return late;
  }

  bool is_running() const override {
    int has_ended = 0;
    MpiFunction<int*>(library_, "MPI_Finalized")(&has_ended);
    return has_ended == 0;
  }

  void finalize() override {
    if (is_ours_) MpiFunction<>(library_, "MPI_Finalize")();
  }

  void abort(int status) override { MpiFunction<Handle, int>(library_, "MPI_Abort")(world_, status); }

 private:
  struct Request {
    int peer;
    Handle handle;
    int is_done = 0;
  };

  // The caller is about to free the messages' memory, so MPI must let go of it. Only the first `receives` requests can
  // be cancelled, and only until their messages have begun. If any other stays open, the job has to end here.
  void withdraw(std::vector<Request>& requests, std::size_t receives, int late, Seconds patience) {
    const MpiFunction<Handle*> cancel(library_, "MPI_Cancel");
    for (Request& request : std::span(requests).first(receives)) {
      if (request.is_done == 0) cancel(&request.handle);
    }
    if (!wait(requests, kTimeToWithdraw)) return;
    std::fprintf(stderr, "samebits: rank %d has waited %g s for rank %d in the middle of a message, and ends the job\n",
                 rank_, patience.count(), late);
    std::fflush(nullptr);
    abort(1);
    std::_Exit(1);
  }

  // Testing one request moves all of them.
  std::optional<int> wait(std::vector<Request>& requests, Seconds patience) const {
    using Clock = std::chrono::steady_clock;
    std::array<std::int64_t, 8> status{};  // larger than either MPI_Status
    for (Request& request : requests) {
      const Clock::time_point start = Clock::now();
      while (request.is_done == 0) {
        test_(&request.handle, &request.is_done, status.data());
        if (request.is_done != 0) break;
        const Seconds waited = Clock::now() - start;
        if (waited > patience) return request.peer;
        rest(waited);
      }
    }
    return std::nullopt;
  }

  void* library_;
  Handle world_, byte_, ranks_{};
  bool is_ours_ = false;
  int rank_ = 0, size_ = 1;
  MpiFunction<const void*, int, Handle, int, int, Handle, Handle*> send_{library_, "MPI_Isend"};
  MpiFunction<void*, int, Handle, int, int, Handle, Handle*> receive_{library_, "MPI_Irecv"};
  MpiFunction<Handle*, int*, void*> test_{library_, "MPI_Test"};
};

std::vector<std::string> library_candidates(Family launcher) {
  if (const char* chosen = std::getenv("SAMEBITS_MPI_LIBRARY"); chosen != nullptr && *chosen != '\0') return {chosen};
  return known_libraries(launcher);
}

std::string place_of(const Launch& launch) {
  if (launch.ranks == Launch::kUncounted) return fmt::format("rank {}", launch.rank);
  return fmt::format("rank {} of {}", launch.rank, launch.ranks);
}

// For a library that has started, but has not joined the launcher's ranks.
const char* advice_for(const Launch& launch) {
  if (launch.family == Family::Slurm || launch.family == Family::SlurmPmi2) {
    return "use `srun --mpi=pmix` for Open MPI or `srun --mpi=pmi2` for MPICH, or mpirun within the allocation";
  }
  return launch.ranks == Launch::kUncounted
             ? "name the launcher's own library in SAMEBITS_MPI_LIBRARY, or run a single rank without the launcher"
             : "name the launcher's own library in SAMEBITS_MPI_LIBRARY";
}

// Whether its handles are those of MPI 5's standard ABI. Any other library lacks the function, or answers -1.
bool has_standard_abi(void* library, const std::string& name) {
  int major = -1, minor = -1;
  if (dlsym(library, "MPI_Abi_get_version") != nullptr) {
    MpiFunction<int*, int*>(library, "MPI_Abi_get_version")(&major, &minor);
  }
  const bool is_draft = major < 1 && name.find("libmpi_abi") != std::string::npos;
  SAMEBITS_CHECK(major <= 1 && !is_draft,
                 "distributed: {} has a draft or a later version of MPI's standard ABI, and samebits knows version 1; "
                 "name the libmpi.so beside it in SAMEBITS_MPI_LIBRARY",
                 name);
  return major == 1;
}

// The library and its name.
std::pair<void*, std::string> load_library(const Launch& launch) {
  std::string reasons;
  for (const std::string& name : library_candidates(launch.family)) {
    // Open MPI's plug-ins expect to find its symbols.
    if (void* library = dlopen(name.c_str(), RTLD_NOW | RTLD_GLOBAL)) return {library, name};
    reasons += fmt::format("{}{}", reasons.empty() ? "" : "; ", dlerror());
  }
  fail(
      "distributed: this process was started as {}, but no MPI library loads ({}); install the launcher's "
      "library, or name it in SAMEBITS_MPI_LIBRARY",
      place_of(launch), reasons);
}

}  // namespace

std::unique_ptr<Mpi> start_mpi(const Launch& launch) {
  const auto [library, name] = load_library(launch);
  SAMEBITS_CHECK(dlsym(library, "MPI_Init_thread") != nullptr, "distributed: {} is no MPI library", name);
  const bool is_standard = has_standard_abi(library, name);
  void* const open_mpi_world = dlsym(library, kOpenMpiWorld);
  const Family family = open_mpi_world != nullptr ? Family::OpenMpi : Family::Mpich;
  const bool needs_its_own = launch.family == Family::OpenMpi || launch.family == Family::Mpich;
  SAMEBITS_CHECK(is_standard || !needs_its_own || launch.family == family,
                 "distributed: the launcher is {}'s, but the library {} is {}'s; name the launcher's own library in "
                 "SAMEBITS_MPI_LIBRARY",
                 family_name(launch.family), name, family_name(family));
  std::unique_ptr<Mpi> mpi;
  if (is_standard) {
    mpi =
        std::make_unique<LoadedMpi<std::uintptr_t>>(library, kStandardWorld, kStandardByte, kStandardThreadSerialized);
  } else if (family == Family::OpenMpi) {
    mpi = std::make_unique<LoadedMpi<void*>>(library, open_mpi_world, find_symbol(library, kOpenMpiByte),
                                             kThreadSerialized);
  } else {
    mpi = std::make_unique<LoadedMpi<int>>(library, kMpichWorld, kMpichByte, kThreadSerialized);
  }
  // A library that cannot reach the launcher takes each process for a job of one rank.
  const bool has_all = launch.ranks == Launch::kUncounted ? mpi->size() > 1 : mpi->size() == launch.ranks;
  SAMEBITS_CHECK(mpi->rank() == launch.rank && has_all,
                 "distributed: this process was started as {}, but {} makes it rank {} of {}; {}", place_of(launch),
                 name, mpi->rank(), mpi->size(), advice_for(launch));
  return mpi;
}

}  // namespace samebits::distributed::internal
