#pragma once

#include <cstddef>
#include <cstdint>

#include "samebits/backend/cpu/execution/memory.h"
#include "samebits/backend/cpu/program/span.h"
#include "samebits/backend/cpu/program/tile_program.h"

namespace samebits::cpu {

// One launch of a TileProgram. Workers may run it at the same time, on different positions. A program may overwrite
// what it loads, so each position must run exactly once.
class Interpreter {
 public:
  static std::size_t workspace_bytes(const TileProgram& program, int threads);

  Interpreter(const TileProgram& program, const Memory& memory, std::byte* workspace, int threads);

  // Runs the span. If the program has a result, returns where those elements of it lie: in a slot, or else in `spare`,
  // which must have room for them.
  const std::byte* run(const Span& span, int worker, std::byte* spare = nullptr) const;
  void run(const Region& region, int worker) const;

 private:
  struct Cursor;
  struct Frame;

  // Where the parts of a worker's Frame lie in its share of the workspace, after a flag that says they are set up.
  struct FrameLayout {
    explicit FrameLayout(const TileProgram& program);

    std::size_t values;
    std::size_t origins;
    std::size_t row_bytes;
    std::size_t cursors;
    std::size_t scratch;
    std::size_t bytes;
  };

  Frame frame_of(int worker) const;
  void set_up(const Frame& frame) const;
  void seek(const TileProgram::Stretch& stretch, const Frame& frame, Cursor& cursor, std::int64_t position,
            std::int64_t end) const;
  void execute(const TileProgram::Operation& operation, const Frame& frame, std::int64_t position,
               std::int64_t count) const;
  void execute_tile(const Frame& frame, std::int64_t position, std::int64_t count, std::int64_t ahead) const;
  Cursor& reach(std::size_t stretch, const Frame& frame, std::int64_t position, std::int64_t end) const;
  std::int64_t run_rows(const Frame& frame, const Region& region) const;
  void read_load(int load, const Frame& frame, std::int64_t position, std::int64_t count, std::byte* to) const;

  const TileProgram& program_;
  const Memory& memory_;
  std::byte* workspace_;
  FrameLayout layout_;
};

}  // namespace samebits::cpu
