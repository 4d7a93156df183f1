#include "samebits/backend/cuda/program.h"

#include <algorithm>
#include <bit>

#include "samebits/backend/cuda/draws.h"
#include "samebits/backend/cuda/steps.h"
#include "samebits/core/check.h"

namespace samebits::cuda {
namespace {

using graph::Op;

bool is_immediate(const Builder& builder, const plan::Access& load) {
  return builder.slot(load.slot).home == plan::Slot::Home::Scalar;
}

bool is_uniform(const plan::Access& load) {
  return std::all_of(load.strides.begin(), load.strides.end(), [](std::int64_t stride) { return stride == 0; });
}

// Roughly, the length of an op's machine code.
int code_weight(Op op) {
  constexpr int kLong = 32;
  switch (op) {
#define SAMEBITS_CASE(Enumerator, function) case Op::Enumerator:
    SAMEBITS_FLOAT_FUNCTIONS(SAMEBITS_CASE)
#undef SAMEBITS_CASE
    case Op::Pow:
    case Op::Atan2:
    case Op::Fmod:
      return kLong;
    case Op::Div:
      return kLong / 4;
    default:
      return 1;
  }
}

// Value n of the program is the variable vn. What it needs from the host are members whose names end in n.
class ProgramWriter {
 public:
  // Loads of `given_slot` stand for the element that an epilogue is given.
  ProgramWriter(Builder& builder, const plan::Program& program, int given_slot = -1) : builder_(builder) {
    builder.reach(program.size);
    for (const plan::Access& load : program.loads) add_load(load, given_slot);
    for (const plan::Instruction& instruction : program.code) add_instruction(instruction);
  }

  void store(std::string_view variable, const Address& address) {
    fields_.pointer(fmt::format("{}_out", variable), address);
    body_ += fmt::format("  {0}_out[in.position] = {0};\n", variable);
  }

  Fields finish(std::string_view more_parameters, std::string_view last_statement) {
    if (!drawn_members_.empty()) {
      fields_.code(fmt::format("struct Drawn {{{} }};", drawn_members_));
      fields_.code(fmt::format("__forceinline__ Drawn draw(Index i) const {{ return {{{}}}; }}", drawn_values_));
    }
    return fields_.code(fmt::format("struct Loaded {{ Index position;{} }};", loaded_members_))
        .code(fmt::format("__forceinline__ Loaded load(Index i) const {{ return {{i{}}}; }}", loaded_values_))
        .code(fmt::format("__forceinline__ auto finish(const Loaded& in{}) const {{\n{}{}}}", more_parameters, body_,
                          last_statement));
  }

 private:
  void define(DType dtype, std::string_view expression) {
    body_ += fmt::format("  const {} v{} = {};\n", type_name(dtype), next_++, expression);
  }

  void add_load(const plan::Access& load, int given_slot) {
    const std::string name = fmt::format("in{}", next_);
    if (load.slot == given_slot) return define(load.dtype, "given");
    if (is_immediate(builder_, load)) {
      fields_.argument(type_name(load.dtype), name, builder_.slot(load.slot).args);
      return define(load.dtype, name);
    }
    const Array array = builder_.array(load);
    fields_.pointer(name, array.address);
    std::string offset = "0";
    if (!is_uniform(load) && is_contiguous(load.shape, load.strides)) {
      offset = std::string("i");
    } else if (!is_uniform(load)) {
      fields_.layout(name + "_layout", array, 2);
      offset = name + "_layout.offset(i)";
    }
    loaded_members_ += fmt::format(" {} v{};", type_name(load.dtype), next_);
    loaded_values_ += fmt::format(", {}[{}]", name, offset);
    define(load.dtype, fmt::format("in.v{}", next_));
  }

  void add_instruction(const plan::Instruction& instruction) {
    define(instruction.dtype, expression(instruction));
    if (instruction.store >= 0) {
      store(fmt::format("v{}", next_ - 1), builder_.address(instruction.store, instruction.dtype));
    }
  }

  std::string expression(const plan::Instruction& instruction) {
    const auto& operands = instruction.operands;
    switch (instruction.op) {
      case Op::Iota:
        return "in.position";
      case Op::RandomBits:
        fields_.argument("std::uint64_t", fmt::format("key{}", next_), instruction.args, 0);
        fields_.argument("std::uint64_t", fmt::format("draw{}", next_), instruction.args, 1);
        drawn_members_ += fmt::format(" RandomBits<{}> v{};", type_name(instruction.dtype), next_);
        drawn_values_ += fmt::format("{{key{0}, draw{0}, i}}, ", next_);
        return fmt::format("drawn.v{}.at(in.position)", next_);
      case Op::Cast:
        return fmt::format("convert<{}>(v{})", type_name(instruction.dtype), operands[0]);
      case Op::Where:
        return fmt::format("v{} ? v{} : v{}", operands[0], operands[1], operands[2]);
      default:
        break;
    }
    std::string list;
    for (const int operand : operands) list += fmt::format("{}v{}", list.empty() ? "" : ", ", operand);
    return fmt::format("apply<{}>({})", op_name(instruction.op), list);
  }

  Builder& builder_;
  Fields fields_;
  std::string loaded_members_;
  std::string loaded_values_;
  std::string drawn_members_;
  std::string drawn_values_;
  std::string body_;
  int next_ = 0;
};

Fields plain_program(std::string_view name, const Address& data) {
  return Fields().extended_by(name).type("T", data.dtype).pointer("data", data);
}

}  // namespace

int batch_for(const Builder& builder, const plan::Program& program, int most) {
  constexpr int kMostLoads = 16;
  constexpr int kMostWeight = 160;
  int loads = 0;
  int weight = 1;
  for (const plan::Access& load : program.loads) loads += is_immediate(builder, load) || is_uniform(load) ? 0 : 1;
  for (const plan::Instruction& instruction : program.code) weight += code_weight(instruction.op);
  const int batch = std::clamp(std::min(kMostLoads / std::max(loads, 1), kMostWeight / weight), 1, most);
  return static_cast<int>(std::bit_floor(static_cast<unsigned>(batch)));
}

Fields reduced_program(Builder& builder, const plan::Program& program, int result) {
  // A reduction of a plain array then has the kernel of its own later levels.
  if (program.code.empty() && program.loads.size() == 1) {
    const plan::Access& load = program.loads[0];
    if (!is_immediate(builder, load) && is_contiguous(load.shape, load.strides)) {
      return read_program(builder.array(load).address);
    }
  }
  return ProgramWriter(builder, program).finish("", fmt::format("  return v{};\n", result));
}

Fields epilogue(Builder& builder, int most_batch) {
  const Address output = builder.output().address;
  const std::optional<plan::Program>& whole = builder.step().program;
  if (!whole) return write_program(output);
  const plan::Program program = launch_draws(builder, *whole);
  ProgramWriter writer(builder, program, output.slot);
  const bool is_replaced = std::any_of(program.code.begin(), program.code.end(),
                                       [&](const plan::Instruction& each) { return each.store == output.slot; });
  if (!is_replaced && builder.outlives_step(output.slot)) writer.store("given", output);
  return writer.finish(fmt::format(", {} given", type_name(output.dtype)), "")
      .constant("kBatch", batch_for(builder, program, most_batch));
}

Fields read_program(const Address& data) { return plain_program("Read", data); }
Fields write_program(const Address& data) { return plain_program("Write", data); }

DType dtype_of_value(const plan::Program& program, int value) {
  const auto number = static_cast<std::size_t>(value);
  return number < program.loads.size() ? program.loads[number].dtype
                                       : program.code[number - program.loads.size()].dtype;
}

void add_program(Builder& builder, const plan::Program& program) {
  const int batch = batch_for(builder, program, kDrawBatch);
  const bool draws = has_draws(program);
  Fields fields;
  fields.index("size", program.size);
  fields.nest(
      "program",
      ProgramWriter(builder, program).finish(draws ? ", const Drawn& drawn" : "", "").constant("kBatch", batch));
  builder.launch(draws ? KernelName{"draws", "run_drawing_program"} : KernelName{"program", "run_program"}, fields,
                 program.size, std::int64_t{kBlockThreads} * (draws ? kDrawBatch : batch));
}

}  // namespace samebits::cuda
