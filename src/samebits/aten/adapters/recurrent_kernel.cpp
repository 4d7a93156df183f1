#include "samebits/aten/adapters/recurrent_kernel.h"

#include <initializer_list>

#include "samebits/backend/backend.h"
#include "samebits/backend/cpu/recurrence.h"
#include "samebits/runtime/host.h"
#include "samebits/runtime/settings.h"

namespace samebits::aten {
namespace {

using cpu::StepRows;

// Fills in a layer from a call's arguments, and notes whether the kernel can take them all.
class RecurrentCall {
 public:
  RecurrentCall(bool is_lstm, bool is_backward, const Argument& gates, const Argument& state, const Argument& weight,
                const Argument& reverse)
      : gate_count_(is_lstm ? 4 : 3), is_reversed_(std::get<Scalar>(reverse).to_int() != 0) {
    constexpr std::int64_t kLeastSteps = 5;
    const Shape& shape = std::get<TensorRef>(gates).shape;
    layer.gate_type = std::get<TensorRef>(gates).type.native().value_or(DType::Bool);
    layer.state_type = std::get<TensorRef>(state).type.native().value_or(DType::Bool);
    const bool has_types = (layer.gate_type == DType::Float32 || layer.gate_type == DType::BFloat16) &&
                           (layer.state_type == DType::Float32 || layer.state_type == layer.gate_type);
    suits_ = has_types && shape.size() == 3 && shape[0] >= kLeastSteps && shape[1] > 0 && shape[2] >= gate_count_ &&
             get_mode() != Mode::Reference;
    if (!suits_) return;
    layer.is_lstm = is_lstm;
    layer.is_backward = is_backward;
    layer.length = shape[0];
    layer.batch = shape[1];
    layer.width = shape[2] / gate_count_;
    const std::int64_t all_gates = gate_count_ * layer.width;
    if (const TensorRef* found = expect(weight, layer.gate_type,
                                        is_backward ? Shape{all_gates, layer.width} : Shape{layer.width, all_gates}))
      layer.weight = {found->data, found->strides[0], found->strides[1]};
  }

  // Each gives nothing for None.
  StepRows gates(const Argument& argument) {
    return rows(argument, layer.gate_type, {layer.length, layer.batch, gate_count_ * layer.width});
  }
  StepRows states(const Argument& argument) {
    return rows(argument, layer.state_type, {layer.length, layer.batch, layer.width});
  }
  StepRows state(const Argument& argument) { return rows(argument, layer.state_type, {layer.batch, layer.width}); }
  StepRows bias(const Argument& argument) { return rows(argument, layer.gate_type, {gate_count_ * layer.width}); }

  // `results` are the states that the overload returns.
  bool run(Caller& caller, std::initializer_list<StepRows*> results) {
    if (!suits_) return false;
    std::size_t position = 0;
    for (StepRows* result : results) {
      std::byte* data = caller.allocate(position++, {layer.batch, layer.width}, {layer.width, 1},
                                        ScalarType::of(layer.state_type), Device::Cpu);
      *result = {data, 0, layer.width};
    }
    const std::string_view isa = runtime::current_backend().name();
    runtime::host().run_blocking([&] { cpu::run_recurrence(layer, isa, get_num_threads()); });
    return true;
  }

  cpu::Recurrence layer{};

 private:
  const TensorRef* expect(const Argument& argument, DType dtype, const Shape& shape) {
    const auto* tensor = std::get_if<TensorRef>(&argument);
    if (tensor == nullptr) return nullptr;
    suits_ = suits_ && tensor->type.native() == dtype && tensor->shape == shape && tensor->data != nullptr;
    return suits_ ? tensor : nullptr;
  }

  StepRows rows(const Argument& argument, DType dtype, const Shape& shape) {
    const TensorRef* tensor = expect(argument, dtype, shape);
    if (tensor == nullptr) return {};
    const Shape& strides = tensor->strides;
    suits_ = strides.back() == 1 || shape.back() == 1;
    const StepRows found{tensor->data, shape.size() > 2 ? strides[0] : 0,
                         shape.size() > 1 ? strides[shape.size() - 2] : 0};
    if (!is_reversed_) return found;
    return {found.data + (layer.length - 1) * found.step_stride * static_cast<std::int64_t>(size_of(dtype)),
            -found.step_stride, found.row_stride};
  }

  std::int64_t gate_count_;
  bool is_reversed_;
  bool suits_;
};

}  // namespace

bool lstm_steps_by_kernel(Arguments in, Caller& caller) {
  enum : std::uint8_t { kInputGates, kHidden, kCell, kWeight, kBias, kReverse, kAllHidden, kAllGates, kAllCells };
  RecurrentCall call(/*is_lstm=*/true, /*is_backward=*/false, in[kInputGates], in[kHidden], in[kWeight], in[kReverse]);
  call.layer.input_gates = call.gates(in[kInputGates]);
  call.layer.first_hidden = call.state(in[kHidden]);
  call.layer.first_cell = call.state(in[kCell]);
  call.layer.bias = call.bias(in[kBias]);
  call.layer.hidden = call.states(in[kAllHidden]);
  call.layer.gates = call.gates(in[kAllGates]);
  call.layer.cells = call.states(in[kAllCells]);
  return call.run(caller, {&call.layer.last_cell});
}

bool lstm_steps_backward_by_kernel(Arguments in, Caller& caller) {
  enum : std::uint8_t { kForAll, kForHidden, kForCell, kAllGates, kAllCells, kCell, kWeight, kReverse, kForGates };
  RecurrentCall call(/*is_lstm=*/true, /*is_backward=*/true, in[kAllGates], in[kAllCells], in[kWeight], in[kReverse]);
  call.layer.for_hidden = call.states(in[kForAll]);
  call.layer.last_through = call.state(in[kForHidden]);
  call.layer.last_carried = call.state(in[kForCell]);
  call.layer.gates = call.gates(in[kAllGates]);
  call.layer.cells = call.states(in[kAllCells]);
  call.layer.first_cell = call.state(in[kCell]);
  call.layer.for_gates = call.gates(in[kForGates]);
  return call.run(caller, {&call.layer.first_through, &call.layer.first_carried});
}

bool gru_steps_by_kernel(Arguments in, Caller& caller) {
  enum : std::uint8_t { kInputGates, kHidden, kWeight, kBias, kReverse, kAllHidden, kAllGates };
  RecurrentCall call(/*is_lstm=*/false, /*is_backward=*/false, in[kInputGates], in[kHidden], in[kWeight], in[kReverse]);
  call.layer.input_gates = call.gates(in[kInputGates]);
  call.layer.first_hidden = call.state(in[kHidden]);
  call.layer.bias = call.bias(in[kBias]);
  call.layer.hidden = call.states(in[kAllHidden]);
  call.layer.gates = call.gates(in[kAllGates]);
  return call.run(caller, {});
}

bool gru_steps_backward_by_kernel(Arguments in, Caller& caller) {
  enum : std::uint8_t {
    kForAll,
    kDirect,
    kThrough,
    kInputGates,
    kAllGates,
    kEarlier,
    kWeight,
    kReverse,
    kForInput,
    kForGates
  };
  RecurrentCall call(/*is_lstm=*/false, /*is_backward=*/true, in[kAllGates], in[kEarlier], in[kWeight], in[kReverse]);
  call.layer.for_hidden = call.states(in[kForAll]);
  call.layer.last_carried = call.state(in[kDirect]);
  call.layer.last_through = call.state(in[kThrough]);
  call.layer.input_gates = call.gates(in[kInputGates]);
  call.layer.gates = call.gates(in[kAllGates]);
  call.layer.hidden = call.states(in[kEarlier]);
  call.layer.for_input_gates = call.gates(in[kForInput]);
  call.layer.for_gates = call.gates(in[kForGates]);
  return call.run(caller, {&call.layer.first_carried, &call.layer.first_through});
}

}  // namespace samebits::aten
