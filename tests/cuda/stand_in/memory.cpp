#include "cuda/stand_in/memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <deque>

#include "cuda/stand_in/calls.h"
#include "samebits/core/free_ranges.h"

namespace stand_in {
namespace {

constexpr std::size_t kQuarantinedAllocations = 256;
constexpr std::size_t kReturnedBytes = 256 << 10;

struct Pages {
  Pages() {
    arena.start = reinterpret_cast<std::uintptr_t>(map_zeros(kArenaBytes, PROT_NONE));
    unused.give(1, kArenaBytes / kPageBytes - 1);
  }
  samebits::FreeRanges unused;
  std::deque<std::pair<std::size_t, std::size_t>> quarantine;
  std::array<std::uint16_t*, kMostGpus> live_bytes_of_gpu{};
};

Pages& pages() {
  static auto* const instance = new Pages;
  return *instance;
}

std::size_t page_of(std::uintptr_t address) { return (address - arena.start) / kPageBytes; }
std::size_t pages_for(std::size_t bytes) { return (bytes + kPageBytes - 1) / kPageBytes + 1; }

void protect_arena(int protection) {
  const int result = mprotect(reinterpret_cast<void*>(arena.start), kArenaBytes, protection);
  require(result == 0, kOutOfMemory, "the host refused to map the GPU's memory");
}

}  // namespace

void* map_zeros(std::size_t bytes, int protection) {
  void* memory = mmap(nullptr, bytes, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  require(memory != MAP_FAILED, kOutOfMemory, "the host refused {} bytes of addresses", bytes);
  return memory;
}

std::uintptr_t reserve(std::size_t bytes) {
  const std::optional<std::size_t> page = pages().unused.take(pages_for(bytes));
  require(page.has_value(), kOutOfMemory, "no addresses are left");
  return arena.start + *page * kPageBytes;
}

void bring_alive(std::uintptr_t address, std::size_t bytes, bool is_poisoned) {
  if (is_poisoned) std::memset(reinterpret_cast<void*>(address), kPoison, bytes);
  for (std::size_t done = 0; done < bytes; done += kPageBytes) {
    arena.live_bytes[page_of(address + done)] = static_cast<std::uint16_t>(std::min(bytes - done, kPageBytes));
  }
}

void retire(std::uintptr_t address, std::size_t bytes) {
  std::fill_n(arena.live_bytes + page_of(address), pages_for(bytes), 0);
  // Each resident page slows open_memory down. Where the host's pages are larger than ours, they stay.
  if (bytes >= kReturnedBytes && getpagesize() == kPageBytes)
    madvise(reinterpret_cast<void*>(address), bytes, MADV_DONTNEED);
  auto& quarantine = pages().quarantine;
  quarantine.emplace_back(page_of(address), pages_for(bytes));
  if (quarantine.size() <= kQuarantinedAllocations && bytes < kArenaBytes / kQuarantinedAllocations) return;
  pages().unused.give(quarantine.front().first, quarantine.front().second);
  quarantine.pop_front();
}

void open_memory(int gpu) {
  std::uint16_t*& own = pages().live_bytes_of_gpu.at(gpu);
  if (own == nullptr) {
    own = static_cast<std::uint16_t*>(
        map_zeros(kArenaBytes / kPageBytes * sizeof(std::uint16_t), PROT_READ | PROT_WRITE));
  }
  arena.live_bytes = own;
  protect_arena(PROT_READ | PROT_WRITE);
}

void close_memory() { protect_arena(PROT_NONE); }

bool is_live(std::uintptr_t address, std::size_t bytes) {
  if (address - arena.start >= kArenaBytes) return false;
  for (const std::uintptr_t end = address + bytes; address < end;) {
    const std::size_t offset = address % kPageBytes;
    const std::size_t part = std::min(end - address, kPageBytes - offset);
    if (offset + part > arena.live_bytes[page_of(address)]) return false;
    address += part;
  }
  return true;
}

}  // namespace stand_in
