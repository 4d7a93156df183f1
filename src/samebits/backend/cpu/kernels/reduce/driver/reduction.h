#pragma once

#include <cstddef>
#include <vector>

#include "samebits/backend/cpu/execution/memory.h"
#include "samebits/backend/cpu/kernels/reduce/driver/reduction_pass.h"
#include "samebits/backend/cpu/program/tile_program.h"

namespace samebits::cpu {

// Runs a program and reduces its result: a first pass over the program, then passes over the blocks' totals.
class Reducer {
 public:
  Reducer(const plan::Reduction& reduction, const TileProgram& program, const InstructionSet& isa);

  std::size_t workspace_bytes(const TileProgram& program, int threads) const;
  void run(const TileProgram& program, const Memory& memory, std::byte* workspace, int threads) const;
  std::size_t footprint() const { return heap_bytes(passes_); }

 private:
  std::size_t totals_bytes(const ReductionPass& pass) const;
  void fill_with_identity(std::byte* out) const;

  const plan::Reduction* reduction_;
  DType dtype_;
  std::vector<ReductionPass> passes_;  // none if there is nothing to reduce
};

}  // namespace samebits::cpu
