#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "samebits/backend/cpu/execution/memory.h"
#include "samebits/backend/cpu/kernels/reduce/driver/reduction.h"
#include "samebits/backend/cpu/program/tile_program.h"

namespace samebits::cpu {

// A step of a plan, bound to one instruction set's functions. The plan must outlive it.
class BoundStep {
 public:
  // `shared` is as for a TileProgram.
  BoundStep(const plan::Step& step, const InstructionSet& isa, const std::vector<bool>& shared);

  std::size_t workspace_bytes(std::span<const backend::Argument> arguments, int threads) const;
  void run(const Memory& memory, std::byte* workspace, int threads) const;
  std::size_t footprint() const;

 private:
  // Where the parts of a call's workspace lie.
  struct CallLayout {
    std::size_t inputs;
    std::size_t epilogue;
    std::size_t kernel;
  };

  CallLayout call_layout(int threads) const;
  void run_call(const Memory& memory, std::byte* workspace, int threads) const;

  const plan::Call* call_ = nullptr;
  Kernel kernel_;
  std::vector<ArrayRef> inputs_;  // without their data
  std::optional<TileProgram> program_;
  std::optional<Reducer> reducer_;
};

}  // namespace samebits::cpu
