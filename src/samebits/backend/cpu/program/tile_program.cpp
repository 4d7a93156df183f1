#include "samebits/backend/cpu/program/tile_program.h"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <utility>

#include "samebits/backend/cpu/execution/memory.h"
#include "samebits/backend/cpu/execution/parallel.h"
#include "samebits/backend/cpu/execution/strided.h"
#include "samebits/backend/cpu/program/tile_body.h"
#include "samebits/core/check.h"

namespace samebits::cpu {
namespace {

using graph::Op;
using Operation = TileProgram::Operation;

// A tile's registers and streams should stay in the first-level cache together.
constexpr std::int64_t kTileBytes = 24 << 10;
constexpr std::int64_t kShortestTile = 64;
constexpr std::int64_t kLongestTile = 2048;

// Smaller arrays are likely to be in cache, and shorter programs keep the processor's own prefetcher busy.
constexpr std::int64_t kSmallestPrefetched = 32 << 10;
constexpr std::size_t kShortestPrefetching = 3;
constexpr int kMostPrefetched = 8;

// Smaller programs do not repay the tens of microseconds that machine code takes to make.
constexpr std::int64_t kSmallestCompiled = 2048;
constexpr std::int64_t kShortestCompiledRow = 16;

constexpr std::int64_t kPanelRows = 16;
constexpr std::int64_t kLongestPanel = 64 << 10;
constexpr int kMostPanels = 4;

// How often a value changes, in rising order.
enum class Pace : std::uint8_t { Constant, PerTile, PerElement };

struct ValueInfo {
  DType dtype = DType::Float32;
  Pace pace = Pace::PerElement;
  bool placed = false;    // has memory, so needs no register
  bool uncached = false;  // is stored past the cache
  bool pending = false;   // a strided load that is yet to be gathered
};

std::int64_t cost_of(Op op) {
  if (op == Op::Div || op == Op::Sqrt) return 4;
  const bool is_function = op >= Op::Exp || op == Op::Pow || op == Op::Atan2 || op == Op::Fmod || op == Op::RandomBits;
  return is_function ? 12 : 1;
}

// If all of the program can be one loop that steps from row to row, the length of those rows. Otherwise 0.
std::int64_t shared_row_length(const plan::Program& program) {
  constexpr std::int64_t kFewestInRows = 128;
  std::int64_t length = 0;
  std::vector<DType> dtypes;
  for (const plan::Access& load : program.loads) {
    dtypes.push_back(load.dtype);
    const std::int64_t stride = load.shape.empty() ? 1 : load.strides.back();
    if (stride != 1 && (stride != 0 || load.dtype == DType::Bool)) return 0;
    if (load.shape.size() < 2) continue;
    if ((length != 0 && load.shape.back() != length) || numel(ShapeView(load.shape).last(2)) < kFewestInRows) return 0;
    length = load.shape.back();
  }
  for (const plan::Instruction& instruction : program.code) {
    if (instruction.operands.empty() ||
        !jit::can_compile(instruction.op, dtypes[instruction.operands.back()], instruction.dtype)) {
      return 0;
    }
    dtypes.push_back(instruction.dtype);
  }
  return length >= kShortestCompiledRow ? length : 0;
}

class Translator {
 public:
  Translator(TileProgram& out, const InstructionSet& isa)
      : out_(out),
        program_(*out.program),
        isa_(isa),
        compiles_(program_.size >= kSmallestCompiled && jit::has_generator(isa.name)),
        row_length_(compiles_ ? shared_row_length(program_) : 0) {}

  void translate(int result, const std::vector<bool>& shared) {
    const std::size_t count = program_.loads.size() + program_.code.size();
    values_.reserve(count + 2);
    values_.resize(count);
    body_.reserve(program_.code.size());
    out_.streams.reserve(program_.loads.size() + 1);
    int value = 0;
    for (const plan::Access& load : program_.loads) add_load(value++, load);
    const auto loaded_streams = static_cast<int>(out_.streams.size());
    for (const plan::Instruction& instruction : program_.code) add_instruction(value++, instruction);
    if (result >= 0) expose(result);
    out_.value_count = static_cast<int>(values_.size());
    for (const TileProgram::Stream& stream : out_.streams) {
      values_[stream.value].uncached = stream.store >= 0 && shared[stream.store];
    }
    for (Draft& draft : body_) {
      draft.is_placed = values_[draft.statement.result.value].placed;
      draft.statement.is_uncached = values_[draft.statement.result.value].uncached;
    }
    if (compiles_)
      body_ = compile_runs(std::move(body_), out_.value_count, isa_.name, !out_.stretches.empty(), out_.code);
    for (const Draft& draft : body_) out_.body.push_back(draft.operation);
    out_.is_one_loop = out_.body.size() == 1 && !out_.code.empty() && panels_ == 0;
    out_.row_length = out_.is_one_loop ? row_length_ : 0;
    allocate_temporaries();
    if (out_.code.empty() && program_.size >= kSmallestPrefetched &&
        out_.body.size() >= (result >= 0 ? 1 : kShortestPrefetching)) {
      out_.prefetched_streams = std::min(loaded_streams, kMostPrefetched);
    }
    out_.cost = std::max<std::int64_t>(out_.cost, 1);
    out_.grain = round_up(grain_for(out_.cost), longest_panel_ > 0 ? longest_panel_ : out_.tile);
  }

 private:
  int width(int value) const { return static_cast<int>(size_of(values_[value].dtype)); }

  void add_stream(int value, int store) {
    values_[value].placed = true;
    out_.streams.push_back({value, width(value), store});
    stream_bytes_ += width(value);
    out_.cost += kMemoryCost;
  }

  // Cutting tiles at a run's end costs a call for each instruction, so longer programs need longer runs.
  bool is_long_run(std::int64_t length) const {
    return length == row_length_ || length >= std::clamp<std::int64_t>(32 * std::ssize(program_.code), 32, 128);
  }

  // The positions to transpose at a time, or 0 if the load is not a transposed matrix.
  std::int64_t panel_length(const plan::Access& load) const {
    const std::size_t rank = load.shape.size();
    if (rank < 2 || load.strides[rank - 2] != 1 || std::abs(load.strides.back()) < kPanelRows) return 0;
    const std::int64_t run = load.shape.back();
    if (run * kPanelRows <= kLongestTile / 4 || panels_ == kMostPanels) return 0;
    const std::int64_t rows = std::min(kPanelRows, kLongestPanel / run / 4 * 4);
    return std::min(rows * run, program_.size);
  }

  void add_load(int value, const plan::Access& load) {
    ValueInfo& info = values_[value];
    info.dtype = load.dtype;
    info.placed = true;
    const std::size_t rank = load.shape.size();
    const std::int64_t stride = rank == 0 ? 1 : load.strides.back();
    if (rank <= 1 && stride == 1) {
      add_stream(value, -1);
    } else if (rank == 1 && stride == 0) {
      info.pace = Pace::Constant;
    } else if ((stride == 0 || stride == 1) && is_long_run(load.shape.back())) {
      info.pace = stride == 0 ? Pace::PerTile : Pace::PerElement;
      out_.stretches.push_back({value, width(value), 0, 0});
      stream_bytes_ += stride * width(value);
      out_.cost += stride * kMemoryCost;
    } else if (const std::int64_t length = panel_length(load); length > 0) {
      ++panels_;
      longest_panel_ = std::max(longest_panel_, length);
      out_.stretches.push_back({value, width(value), length, scratch_.add(length * width(value))});
      stream_bytes_ += width(value);
      out_.cost += kScalarCost;
    } else {
      info.placed = false;
      info.pending = true;
    }
  }

  jit::Operand describe(int value) const {
    return {value, values_[value].dtype, values_[value].pace != Pace::PerElement};
  }

  void append(const Operation& operation, Op op = Op::Input, std::span<const int> operands = {}) {
    Draft& draft = body_.emplace_back(Draft{operation, {op, {}, describe(operation.result)}});
    for (const int operand : operands) draft.statement.operands.push_back(describe(operand));
  }

  void add_gather(int load, int result) {
    append({.kind = Operation::Kind::Gather, .result = result, .operands = {load}});
    out_.cost += std::abs(program_.loads[load].strides.back()) <= 1 ? 2 * kMemoryCost : kScalarCost;
  }

  // Strided loads are gathered as late as possible, to hold a register briefly.
  void gather_if_pending(int value) {
    if (std::exchange(values_[value].pending, false)) add_gather(value, value);
  }

  bool copies_pending_load(const plan::Instruction& instruction) const {
    const ValueInfo& operand = values_[instruction.operands[0]];
    return instruction.op == Op::Cast && operand.pending && operand.dtype == instruction.dtype;
  }

  Operation bind(Op op, int result, std::span<const int> operands) {
    for (const int operand : operands) gather_if_pending(operand);
    const DType given = values_[operands.back()].dtype;
    Operation operation{.result = result, .tile = isa_.tile_function(op, given, values_[result].dtype)};
    SAMEBITS_CHECK(operation.tile != nullptr, "{}: no {} kernel for {}", graph::info(op).name, isa_.name,
                   to_string(given));
    operation.operands.fill(operands[0]);
    for (std::size_t i = 0; i < operands.size(); ++i) {
      operation.operands[i] = operands[i];
      if (values_[operands[i]].pace != Pace::PerElement) operation.uniform_operands |= 1U << i;
    }
    return operation;
  }

  // Returns a new value that holds every element of `value`.
  int add_copy(int value) {
    const auto copy = static_cast<int>(values_.size());
    values_.push_back({.dtype = values_[value].dtype});
    append(bind(Op::Cast, copy, {&value, 1}), Op::Cast, {&value, 1});
    ++out_.cost;
    return copy;
  }

  void add_instruction(int value, const plan::Instruction& instruction) {
    values_[value].dtype = instruction.dtype;
    Pace pace = Pace::PerElement;
    if (instruction.operands.empty()) {
      const SourceFunction source = isa_.source_function(instruction.op, instruction.dtype);
      SAMEBITS_CHECK(source != nullptr, "{}: no {} kernel for {}", graph::info(instruction.op).name, isa_.name,
                     to_string(instruction.dtype));
      append({.kind = Operation::Kind::Source, .result = value, .source = source});
    } else if (copies_pending_load(instruction)) {
      add_gather(instruction.operands[0], value);
    } else {
      pace = Pace::Constant;
      for (const int operand : instruction.operands) pace = std::max(pace, values_[operand].pace);
      Operation operation = bind(instruction.op, value, instruction.operands);
      if (pace != Pace::PerElement) {
        operation.kind = Operation::Kind::Uniform;
        operation.uniform_operands = 0;
      }
      if (pace == Pace::Constant) {
        out_.prologue.push_back(operation);
      } else {
        append(operation, instruction.op, instruction.operands);
      }
    }
    values_[value].pace = pace;
    if (pace == Pace::PerElement) out_.cost += cost_of(instruction.op);
    if (instruction.store >= 0) add_stream(pace == Pace::PerElement ? value : add_copy(value), instruction.store);
  }

  // The result is left in its slot if it has one, and is otherwise computed straight into the caller's memory.
  void expose(int value) {
    out_.result_is_stream = std::any_of(out_.streams.begin(), out_.streams.end(),
                                        [&](const TileProgram::Stream& stream) { return stream.value == value; });
    gather_if_pending(value);
    if (!out_.result_is_stream && (values_[value].placed || values_[value].pace != Pace::PerElement)) {
      value = add_copy(value);
    }
    values_[value].placed = true;
    out_.result = value;
    out_.result_width = width(value);
  }

  void allocate_temporaries() {
    const std::int64_t register_bytes = assign_tile_registers(body_, out_.value_count, out_.temporaries);

    // A long program works on a few of its streams at a time.
    const std::int64_t bytes = register_bytes + std::clamp<std::int64_t>(stream_bytes_, 1, 32);
    const auto fitting = static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(kTileBytes / bytes)));
    out_.tile = std::max(kShortestTile, std::min({fitting, kLongestTile, round_up(program_.size, kShortestTile)}));
    const std::size_t first_register = scratch_.add(register_bytes * out_.tile);
    for (TileProgram::Temporary& temporary : out_.temporaries) {
      temporary.offset = first_register + temporary.offset * out_.tile;
    }

    std::size_t cell = scratch_.bytes();
    for (int value = static_cast<int>(program_.loads.size()); value < out_.value_count; ++value) {
      if (values_[value].pace == Pace::PerElement) continue;
      out_.temporaries.push_back({value, std::exchange(cell, cell + sizeof(std::uint64_t))});
    }
    out_.scratch_bytes = cell;
  }

  TileProgram& out_;
  const plan::Program& program_;
  const InstructionSet& isa_;
  bool compiles_;
  std::int64_t row_length_;
  std::vector<Draft> body_;
  std::vector<ValueInfo> values_;
  WorkspaceLayout scratch_;
  std::int64_t stream_bytes_ = 0;
  std::int64_t longest_panel_ = 0;
  int panels_ = 0;
};

}  // namespace

TileProgram::TileProgram(const plan::Program& program, int result, const InstructionSet& isa,
                         const std::vector<bool>& shared)
    : program(&program) {
  Translator(*this, isa).translate(result, shared);
}

std::size_t TileProgram::footprint() const {
  std::size_t code_bytes = heap_bytes(code);
  for (const auto& piece : code) code_bytes += piece->bytes;
  return code_bytes + heap_bytes(prologue) + heap_bytes(body) + heap_bytes(streams) + heap_bytes(stretches) +
         heap_bytes(temporaries);
}

}  // namespace samebits::cpu
