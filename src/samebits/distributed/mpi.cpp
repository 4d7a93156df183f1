#include "samebits/distributed/mpi.h"

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <string>
#include <thread>

#include "samebits/core/check.h"

namespace samebits::distributed::internal {
namespace {

using Family = Launch::Family;

struct KnownLibrary {
  Family family;
  const char* name;
};
constexpr KnownLibrary kKnownLibraries[] = {
    {Family::OpenMpi, "libmpi.so.40"}, {Family::Mpich, "libmpich.so.12"}, {Family::Mpich, "libmpi.so.12"}};

// Open MPI's handles are the addresses of its objects, and those of the MPICH ABI are fixed integers.
constexpr const char* kOpenMpiWorld = "ompi_mpi_comm_world";
constexpr const char* kOpenMpiByte = "ompi_mpi_byte";
constexpr int kMpichWorld = 0x44000000;
constexpr int kMpichByte = 0x4c00010d;
constexpr int kThreadSerialized = 2;  // in both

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
  LoadedMpi(void* library, Handle world, Handle byte) : library_(library), world_(world), byte_(byte) {
    int was_started = 0, threading = 0;
    MpiFunction<int*>(library, "MPI_Initialized")(&was_started);
    is_ours_ = was_started == 0;
    if (is_ours_) {
      MpiFunction<int*, char***, int, int*>(library, "MPI_Init_thread")(nullptr, nullptr, kThreadSerialized,
                                                                        &threading);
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
    post(exchange.sends, send_);
    return wait(requests, patience);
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
  };

  // Testing one request moves all of them.
  std::optional<int> wait(std::vector<Request>& requests, Seconds patience) const {
    using Clock = std::chrono::steady_clock;
    std::array<std::int64_t, 8> status{};  // larger than either MPI_Status
    for (Request& request : requests) {
      const Clock::time_point start = Clock::now();
      for (int is_done = 0;;) {
        test_(&request.handle, &is_done, status.data());
        if (is_done != 0) break;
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
  std::vector<std::string> names;
  for (const KnownLibrary& known : kKnownLibraries) {
    if (launcher == Family::Unknown || launcher == known.family) names.emplace_back(known.name);
  }
  return names;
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
      "distributed: this process was started as rank {} of {}, but no MPI library loads ({}); install the launcher's "
      "library, or name it in SAMEBITS_MPI_LIBRARY",
      launch.rank, launch.ranks, reasons);
}

}  // namespace

std::unique_ptr<Mpi> start_mpi(const Launch& launch) {
  const auto [library, name] = load_library(launch);
  SAMEBITS_CHECK(dlsym(library, "MPI_Init_thread") != nullptr, "distributed: {} is no MPI library", name);
  void* const open_mpi_world = dlsym(library, kOpenMpiWorld);
  const Family family = open_mpi_world != nullptr ? Family::OpenMpi : Family::Mpich;
  SAMEBITS_CHECK(launch.family == Family::Unknown || launch.family == family,
                 "distributed: the launcher is {}'s, but the library {} is {}'s; name the launcher's own library in "
                 "SAMEBITS_MPI_LIBRARY",
                 family_name(launch.family), name, family_name(family));
  std::unique_ptr<Mpi> mpi;
  if (family == Family::OpenMpi) {
    mpi = std::make_unique<LoadedMpi<void*>>(library, open_mpi_world, find_symbol(library, kOpenMpiByte));
  } else {
    mpi = std::make_unique<LoadedMpi<int>>(library, kMpichWorld, kMpichByte);
  }
  SAMEBITS_CHECK(mpi->rank() == launch.rank && mpi->size() == launch.ranks,
                 "distributed: this process was started as rank {} of {}, but {} makes it rank {} of {}; name the "
                 "launcher's own library in SAMEBITS_MPI_LIBRARY",
                 launch.rank, launch.ranks, name, mpi->rank(), mpi->size());
  return mpi;
}

}  // namespace samebits::distributed::internal
