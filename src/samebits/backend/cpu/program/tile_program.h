#pragma once

// A plan::Program translated for the interpreter, which runs it over one cache-sized tile of positions at a time.

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "samebits/backend/cpu/instruction_set.h"
#include "samebits/backend/cpu/program/jit/loop.h"
#include "samebits/plan/plan.h"

namespace samebits::cpu {

// Values keep the program's numbers, and the copies that translation adds come after them. While a tile runs, each
// value is a pointer to its elements or, if it is uniform over the tile, to the one element that they all equal.
struct TileProgram {
  struct Operation {
    enum class Kind : std::uint8_t {
      Elements,  // `tile` on every element
      Uniform,   // `tile` on one element
      Source,    // `source`, for the instruction `result`
      Gather,    // reads the strided load that is its first operand
      Compiled,  // `loop`, which stands for several operations on every element
    };
    Kind kind = Kind::Elements;
    std::uint8_t uniform_operands = 0;
    int result = 0;
    std::array<int, 3> operands{};
    TileFunction tile = nullptr;
    SourceFunction source = nullptr;
    jit::Loop loop = nullptr;
  };

  // A value that lies in row-major order in a slot: a contiguous load, or a result that is stored.
  struct Stream {
    int value;
    int width;
    int store;  // the slot, or -1 for a load
  };

  // A strided load that is at hand for a stretch of positions, beyond which no tile may reach. That is either one
  // run of its last dimension, read in place, or a panel of several transposed rows.
  struct Stretch {
    int load;
    int width;
    std::int64_t panel_length;  // 0 if read in place
    std::size_t panel;          // the offset in a worker's scratch memory
  };

  // A value at a fixed offset in a worker's scratch memory.
  struct Temporary {
    int value;
    std::size_t offset;
  };

  // `result` is the value that the caller wants to see, or -1. The program must outlive this. `shared` marks the
  // slots that other cores hold in their caches, which are cheaper to overwrite past the cache.
  TileProgram(const plan::Program& program, int result, const InstructionSet& isa, const std::vector<bool>& shared);

  std::size_t footprint() const;

  const plan::Program* program;
  std::vector<Operation> prologue;  // what is the same at every position
  std::vector<Operation> body;
  std::vector<Stream> streams;  // loads first
  std::vector<Stretch> stretches;
  std::vector<Temporary> temporaries;
  std::vector<std::shared_ptr<const jit::Code>> code;  // of the body's loops
  // The body is one loop and needs no scratch memory, so a tile may be any number of rows of any length.
  bool is_one_loop = false;
  // If so, the length of a run of every stretch, or 0 if there is none or they differ.
  std::int64_t row_length = 0;
  int prefetched_streams = 0;  // the first so many
  int value_count = 0;
  int result = -1;
  int result_width = 0;
  bool result_is_stream = false;
  std::size_t scratch_bytes = 0;
  std::int64_t tile = 0;   // the most positions at a time
  std::int64_t cost = 0;   // of one position, in the unit of parallel.h
  std::int64_t grain = 0;  // the positions that make a task
};

}  // namespace samebits::cpu
