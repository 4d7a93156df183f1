#pragma once

#include <cstdint>
#include <optional>

#include "samebits/backend/cpu/instruction_set.h"

namespace samebits::cpu {

// The inner loops of one reduction on one dtype. For ArgMax and ArgMin the first three are those of Max and Min.
struct ReductionFunctions {
  ReductionFunctions(graph::Op op, DType dtype, const InstructionSet& isa);

  RowReducer rows = nullptr;
  TileFunction combine = nullptr;
  ColumnReducer columns = nullptr;  // null for integers, ArgMax and ArgMin
  // The bits that Sum and Prod start from. The others start from their first element.
  std::optional<std::uint64_t> identity;

  // The rest is null but for ArgMax and ArgMin.
  // The first position of `extreme` among `values`, which hold it.
  std::int64_t (*find)(const void* values, const void* extreme) = nullptr;
  // Where one of `count` values supersedes its `best`, it takes that place and its `where` becomes `index`.
  void (*challenge)(void* best, std::int64_t* where, const void* values, std::int64_t count,
                    std::int64_t index) = nullptr;
};

}  // namespace samebits::cpu
