#pragma once

// Consecutive float32 and bfloat16 operations of a fused step as one loop of machine code, which keeps their values in
// registers. It does the same IEEE operations as the tile functions that it stands for, so where there is none they
// serve.

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

#include "samebits/core/inline_vector.h"
#include "samebits/graph/op.h"

namespace samebits::cpu::jit {

struct Operand {
  int value;  // its place among the loop's `values`
  DType dtype;
  bool is_uniform;  // one element stands for a whole row
};

struct Statement {
  graph::Op op;
  InlineVector<Operand, 3> operands;
  Operand result;
  bool is_stored = false;    // otherwise only later statements of the loop can read the result
  bool is_uncached = false;  // a hint to store floats past the cache
};

// `operand` is the last operand's dtype. Bools must not be uniform.
bool can_compile(graph::Op op, DType operand, DType result);

// Whether there is a code generator for the instruction set of this name.
bool has_generator(std::string_view isa);

// Runs `rows` rows of `count` elements, both positive. `values` points at each value's first row. Between rows each
// is moved on by its entry in `row_bytes`, which is not read for one row. A stored result may be the very memory of a
// value that no later statement reads.
using Loop = void (*)(std::byte** values, std::int64_t count, std::int64_t rows, const std::int64_t* row_bytes);

struct Code {
  Loop loop;
  std::size_t bytes;
};

// Null if the loop needs more registers than there are, or the system gives no executable memory. Equal loops share
// their code while any is in use.
std::shared_ptr<const Code> compile(std::span<const Statement> statements, std::string_view isa);

}  // namespace samebits::cpu::jit
