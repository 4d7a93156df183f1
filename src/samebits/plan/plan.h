#pragma once

// A graph as steps over memory. The planner decides what is fused and where values live; a back end only runs it.

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "samebits/graph/graph.h"
#include "samebits/plan/kernel_extras.h"

namespace samebits::plan {

// One piece of memory, holding values in row-major order. Values that are computed in place share a slot.
struct Slot {
  enum class Home : std::uint8_t {
    Input,   // the buffer of the run's argument `args.source`
    Scalar,  // the first word of `args`
    Arena,   // at `arena_offset` in the run's temporary memory
    Fresh,   // a new buffer that outlives the run
  };
  Home home = Home::Arena;
  std::size_t bytes = 0;
  std::size_t arena_offset = 0;
  graph::ArgsRef args;
};

// A strided read of a slot, starting at the element that the first word of `offset` gives as a signed integer.
struct Access {
  int slot = -1;
  DType dtype = DType::Float32;
  Shape shape;
  Shape strides;
  graph::ArgsRef offset;
};

// An op with a kernel of its own. The result is contiguous and not empty. For the Overwrite kind, `output` may be the
// first input's slot, which is then contiguous; otherwise it overlaps no input.
struct Call {
  graph::Op op = graph::Op::Matmul;
  graph::Attrs attrs;
  graph::ArgsRef args;
  std::vector<Access> inputs;
  Access output;
};

// An op of the Elementwise or Source kind. A program's values are numbered with its loads first, then its
// instructions; `operands` are such numbers.
struct Instruction {
  graph::Op op = graph::Op::Cast;
  DType dtype = DType::Float32;
  InlineVector<int, 3> operands;
  graph::ArgsRef args;
  // The slot that receives the result, or -1. It may be the slot of a contiguous load of the same element size that
  // no later instruction, nor the reduction, reads: the result can always be written straight to it.
  int store = -1;
};

// Elementwise work over the row-major positions [0, size). Each load has `size` elements, in a collapsed shape of its
// own, so reshapes cost nothing: no dimensions when size is 1, and one of stride 0 for a broadcast scalar.
struct Program {
  std::int64_t size = 0;
  std::vector<Access> loads;
  std::vector<Instruction> code;
};

// Reduces one of a program's values, seen as `shape`, over `axes`. The result is not empty, but the program may be,
// for Sum and Prod. `output` overlaps nothing that the program reads or writes.
struct Reduction {
  graph::Op op = graph::Op::Sum;
  int value = 0;
  Shape shape;
  graph::Attrs axes;
  int output = -1;
};

// One kernel launch, in one of these forms:
//   a call alone
//   a call, then the program as its epilogue: the program has the call's size, reads the call's result only
//     contiguously, and stores to nothing that the call reads
//   a program alone
//   a program, perhaps with no code, that ends in a reduction
struct Step {
  std::optional<Call> call;
  std::optional<Program> program;
  std::optional<Reduction> reduction;
  int cause = -1;  // that of its call, or else of its last value
};

struct Plan {
  std::vector<Slot> slots;
  std::vector<Step> steps;
  // For each output of the graph, its slot: Fresh, or an overwritten Input. All Fresh slots are here.
  std::vector<int> outputs;
  std::size_t arena_bytes = 0;
  // The first step that overwrites an input, or the number of steps. A run may be abandoned only up to here.
  std::size_t point_of_no_return = 0;
};

// What a back end can do, as far as planning goes.
struct Target {
  // Whether the composite has a tuned kernel for these operands. If not, it is decomposed.
  bool (*has_kernel)(const graph::Graph& graph, const graph::Value& composite) = nullptr;
  // Whether the op's kernel can run an epilogue.
  bool (*has_epilogue)(graph::Op op, DType dtype) = nullptr;
  // If positive, a program stops growing once it has this many instructions.
  int longest_program = 0;
  // Whether a pass over memory is so much cheaper than a product that an operand is better computed again than kept.
  bool recomputes = false;
  // If not null, how many of the value's operands, from the first on, its kernel takes as they are stored if all of
  // those are of type `half`. Its result keeps its type.
  std::size_t (*half_operands)(const graph::Graph& graph, const graph::Value& value, DType half) = nullptr;
  // If not null, what the value's kernel can do to its result besides.
  KernelExtras (*extras_of)(const graph::Graph& graph, const graph::Value& value) = nullptr;
};

// Takes time close to linear in the graph. Steps keep the order of the graph's values as far as fusion allows.
Plan make_plan(graph::Graph graph, const Target& target);

// The memory that the plan itself takes.
std::size_t footprint(const Plan& plan);

// A short name for profiles, such as "matmul+add+maximum".
std::string name_of(const Step& step);

}  // namespace samebits::plan
