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
  RecurrentCall(bool is_lstm, bool is_backward, const Argument& gates, const Argument& weight, const Argument& reverse)
      : gate_count_(is_lstm ? 4 : 3), is_reversed_(std::get<Scalar>(reverse).to_int() != 0) {
    constexpr std::int64_t kLeastSteps = 5;
    const Shape& shape = std::get<TensorRef>(gates).shape;
    suits_ = shape.size() == 3 && shape[0] >= kLeastSteps && shape[1] > 0 && shape[2] >= gate_count_ &&
             get_mode() != Mode::Reference;
    if (!suits_) return;
    layer.is_lstm = is_lstm;
    layer.is_backward = is_backward;
    layer.length = shape[0];
    layer.batch = shape[1];
    layer.width = shape[2] / gate_count_;
    const std::int64_t all_gates = gate_count_ * layer.width;
    if (const TensorRef* found =
            floats(weight, is_backward ? Shape{all_gates, layer.width} : Shape{layer.width, all_gates}))
      layer.weight = {reinterpret_cast<float*>(found->data), found->strides[0], found->strides[1]};
  }

  // Each gives nothing for None.
  StepRows gates(const Argument& argument) {
    return rows(argument, {layer.length, layer.batch, gate_count_ * layer.width});
  }
  StepRows states(const Argument& argument) { return rows(argument, {layer.length, layer.batch, layer.width}); }
  StepRows state(const Argument& argument) { return rows(argument, {layer.batch, layer.width}); }
  StepRows bias(const Argument& argument) { return rows(argument, {gate_count_ * layer.width}); }

  // `results` are the states that the overload returns.
  bool run(Caller& caller, std::initializer_list<StepRows*> results) {
    if (!suits_) return false;
    std::size_t position = 0;
    for (StepRows* result : results) {
      std::byte* data = caller.allocate(position++, {layer.batch, layer.width}, {layer.width, 1},
                                        ScalarType::of(DType::Float32), Device::Cpu);
      *result = {reinterpret_cast<float*>(data), 0, layer.width};
    }
    const std::string_view isa = runtime::current_backend().name();
    runtime::host().run_blocking([&] { cpu::run_recurrence(layer, isa, get_num_threads()); });
    return true;
  }

  cpu::Recurrence layer{};

 private:
  const TensorRef* floats(const Argument& argument, const Shape& shape) {
    const auto* tensor = std::get_if<TensorRef>(&argument);
    if (tensor == nullptr) return nullptr;
    suits_ = suits_ && tensor->type.native() == DType::Float32 && tensor->shape == shape && tensor->data != nullptr;
    return suits_ ? tensor : nullptr;
  }

  StepRows rows(const Argument& argument, const Shape& shape) {
    const TensorRef* tensor = floats(argument, shape);
    if (tensor == nullptr) return {};
    const Shape& strides = tensor->strides;
    suits_ = strides.back() == 1 || shape.back() == 1;
    const StepRows found{reinterpret_cast<float*>(tensor->data), shape.size() > 2 ? strides[0] : 0,
                         shape.size() > 1 ? strides[shape.size() - 2] : 0};
    return is_reversed_ ? StepRows{found.at(layer.length - 1, 0), -found.step_stride, found.row_stride} : found;
  }

  std::int64_t gate_count_;
  bool is_reversed_;
  bool suits_;
};

}  // namespace

bool lstm_steps_by_kernel(Arguments in, Caller& caller) {
  enum : std::uint8_t { kInputGates, kHidden, kCell, kWeight, kBias, kReverse, kAllHidden, kAllGates, kAllCells };
  RecurrentCall call(/*is_lstm=*/true, /*is_backward=*/false, in[kInputGates], in[kWeight], in[kReverse]);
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
  RecurrentCall call(/*is_lstm=*/true, /*is_backward=*/true, in[kAllGates], in[kWeight], in[kReverse]);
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
  RecurrentCall call(/*is_lstm=*/false, /*is_backward=*/false, in[kInputGates], in[kWeight], in[kReverse]);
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
  RecurrentCall call(/*is_lstm=*/false, /*is_backward=*/true, in[kAllGates], in[kWeight], in[kReverse]);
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
