// Checks each access of a kernel. The compiler's instrumentation calls this just before it.

#include <dlfcn.h>

#include <cstring>
#include <vector>

#include "cuda/stand_in/blocks.h"
#include "cuda/stand_in/calls.h"
#include "cuda/stand_in/control.h"
#include "cuda/stand_in/memory.h"

namespace stand_in {
namespace {

constexpr std::size_t kMostSharedBytes = 48 << 10;
constexpr std::size_t kWordBytes = 4;

enum class Access : std::uint8_t { Read, Write, Atomic };

struct Visit {
  std::uint32_t time = 0;
  int thread = 0;
};

// The history of the access that starts at one byte of shared memory, or of a word of a wider one.
struct History {
  Visit write;
  Visit read;
  Visit other_read;  // by a thread that was not ordered with `read`
  std::uint32_t poison_time = 0;
};
std::vector<History> shared_history;

// Whether no barrier separates an earlier visit of another thread from what the running thread does now.
bool races(const Visit& visit) {
  if (visit.time < running.barrier_time || visit.thread == running.thread) return false;
  const bool is_same_warp = visit.thread / kWarpLanes == running.thread / kWarpLanes;
  return !is_same_warp || visit.time >= running.warp_barrier_time[running.thread] ||
         (running.warp_barrier_mask[running.thread] >> visit.thread % kWarpLanes & 1) == 0;
}

[[noreturn, gnu::cold]] void report_race(Access access, const Visit& earlier, const char* earlier_verb) {
  fault(fmt::format("{} shared memory that thread {} {}, with no barrier between them",
                    access == Access::Read ? "reads" : "writes", earlier.thread, earlier_verb));
}

void access_shared(std::size_t offset, std::size_t bytes, Access access) {
  if (shared_history.size() < offset + bytes) shared_history.resize(2 * (offset + bytes));
  for (const std::size_t end = offset + bytes; offset < end; offset += kWordBytes) {
    const std::size_t word = offset / kWordBytes * kWordBytes;
    if (shared_history[word].poison_time != running.start_time) {
      shared_history[word].poison_time = running.start_time;
      std::memset(running.entry->shared_begin + word, kPoison, kWordBytes);
      if ((running.shared_bytes += kWordBytes) > kMostSharedBytes) fault("uses more than 48 KB of shared memory");
    }
    History& history = shared_history[offset];
    if (races(history.write)) report_race(access, history.write, "wrote");
    if (access == Access::Read) {
      if (races(history.read)) history.other_read = history.read;
      history.read = {running.time, running.thread};
      continue;
    }
    if (races(history.read)) report_race(access, history.read, "read");
    if (races(history.other_read)) report_race(access, history.other_read, "read");
    if (access == Access::Write) history.write = {running.time, running.thread};
  }
}

// A unit's constants lie between its start and its shared memory.
bool is_constant(std::uintptr_t address) {
  static const Entry* known = nullptr;
  static std::uintptr_t unit_start = 0;
  if (known != running.entry) {
    Dl_info info{};
    dladdr(known = running.entry, &info);
    unit_start = reinterpret_cast<std::uintptr_t>(info.dli_fbase);
  }
  return address >= unit_start && address < reinterpret_cast<std::uintptr_t>(running.entry->shared_begin);
}

[[gnu::noinline]] void check_beyond_stack(std::uintptr_t address, std::size_t bytes, std::size_t alignment,
                                          Access access) {
  const char* verb = access == Access::Read ? "reads" : "writes";
  const auto shared = reinterpret_cast<std::uintptr_t>(running.entry->shared_begin);
  if (address - arena.start < kArenaBytes) {
    if (!is_live(address, bytes))
      fault(fmt::format("{} {} bytes at {:#x}, which is out of bounds or freed", verb, bytes, address));
    static long& bytes_read = counter("bytes_read");
    if (access == Access::Read) bytes_read += static_cast<long>(bytes);
  } else if (address >= shared && address + bytes <= reinterpret_cast<std::uintptr_t>(running.entry->shared_end)) {
    access_shared(address - shared, bytes, access);
  } else if (access == Access::Read && is_constant(address)) {
    return;
  } else {
    fault(fmt::format("{} {} bytes at {:#x}, which is not GPU memory", verb, bytes, address));
  }
  if ((address & (alignment - 1)) != 0)
    fault(fmt::format("{} {} bytes at {:#x}, which is misaligned", verb, bytes, address));
}

void check_access(const void* pointer, std::size_t bytes, std::size_t alignment, Access access) {
  const auto address = reinterpret_cast<std::uintptr_t>(pointer);
  if (address - running.stacks >= (kMostThreads + 1) * kStackBytes)
    check_beyond_stack(address, bytes, alignment, access);
}

}  // namespace

STAND_IN_EXPORT void stand_in_atomic_access(const void* address, std::size_t bytes) {
  check_access(address, bytes, bytes, Access::Atomic);
}

// NOLINTBEGIN(readability-identifier-naming)
STAND_IN_EXPORT void __tsan_init() {}

#define STAND_IN_ACCESSES(name, access)                                                                  \
  STAND_IN_EXPORT void __tsan_##name##1(const void* address) { check_access(address, 1, 1, access); }    \
  STAND_IN_EXPORT void __tsan_##name##2(const void* address) { check_access(address, 2, 2, access); }    \
  STAND_IN_EXPORT void __tsan_##name##4(const void* address) { check_access(address, 4, 4, access); }    \
  STAND_IN_EXPORT void __tsan_##name##8(const void* address) { check_access(address, 8, 8, access); }    \
  STAND_IN_EXPORT void __tsan_##name##16(const void* address) { check_access(address, 16, 16, access); } \
  STAND_IN_EXPORT void __tsan_##name##_range(const void* address, std::size_t bytes) {                   \
    check_access(address, bytes, 1, access);                                                             \
  }
STAND_IN_ACCESSES(read, Access::Read)
STAND_IN_ACCESSES(write, Access::Write)
// NOLINTEND(readability-identifier-naming)

}  // namespace stand_in
