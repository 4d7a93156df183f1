#pragma once

// The last two passes over a TileProgram's body: making loops of it, and giving its temporaries their memory.

#include <memory>
#include <string_view>
#include <vector>

#include "samebits/backend/cpu/program/jit/loop.h"
#include "samebits/backend/cpu/program/tile_program.h"

namespace samebits::cpu {

// An operation of the body, with what it reads and writes.
struct Draft {
  TileProgram::Operation operation;
  jit::Statement statement;       // without operands for a source or a gather
  bool is_placed = false;         // the result has memory, and so needs no register
  std::vector<Draft> parts = {};  // those that a loop stands for
};

// Replaces runs of operations by loops, whose code it adds to `code`. One operation gains nothing from that, unless it
// is the whole body of a program that `has_rows`.
std::vector<Draft> compile_runs(std::vector<Draft> body, int value_count, std::string_view isa, bool has_rows,
                                std::vector<std::shared_ptr<const jit::Code>>& code);

// Adds the temporaries that hold a tile, with their offsets in bytes per position, and returns the sum of those bytes.
int assign_tile_registers(const std::vector<Draft>& body, int value_count,
                          std::vector<TileProgram::Temporary>& temporaries);

}  // namespace samebits::cpu
