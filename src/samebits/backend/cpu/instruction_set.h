#pragma once

#include <array>
#include <string_view>

#include "samebits/backend/cpu/kernel.h"
#include "samebits/backend/cpu/kernels/reduce/driver/column_reducer.h"

namespace samebits::cpu {

// The entry points that kernel.h declares, for one instruction set.
struct InstructionSet {
  std::string_view name;
  TileFunction (*tile_function)(graph::Op op, DType operand, DType result);
  SourceFunction (*source_function)(graph::Op op, DType result);
  RowReducer (*row_reducer)(graph::Op op, DType dtype);
  ColumnReducer (*column_reducer)(graph::Op op, DType dtype);
  std::array<Kernel (*)(graph::Op op, DType dtype), 7> families;
};

// The op's kernel, be it the instruction set's own or one that all share. Empty if there is none.
Kernel find_kernel(const InstructionSet& isa, graph::Op op, DType dtype);

}  // namespace samebits::cpu
