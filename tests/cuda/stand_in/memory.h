#pragma once

#include <cstddef>
#include <cstdint>

namespace stand_in {

// GPU memory: whole pages, with an unused one after each allocation.
inline constexpr std::size_t kPageBytes = 4096;
inline constexpr std::size_t kArenaBytes = std::size_t{32} << 30;
inline constexpr int kMostGpus = 8;
inline constexpr int kPoison = 0xff;  // NaN in every floating-point type

struct Arena {
  std::uintptr_t start = 0;
  std::uint16_t* live_bytes = nullptr;  // of each page, from its start, as the running GPU sees them
};
inline Arena arena;

void* map_zeros(std::size_t bytes, int protection);

// An address is reserved at the call, and then comes alive and dies in the stream's order. It stays unused for a while.
std::uintptr_t reserve(std::size_t bytes);
void bring_alive(std::uintptr_t address, std::size_t bytes, bool is_poisoned);
void retire(std::uintptr_t address, std::size_t bytes);

// Only while a stream runs can GPU memory be touched at all, and only that GPU's is live.
void open_memory(int gpu);
void close_memory();

bool is_live(std::uintptr_t address, std::size_t bytes);

}  // namespace stand_in
