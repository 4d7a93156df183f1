// Several steps of an LSTM or GRU layer as one plan, forward and backward.
//
// The steps are the ops that PyTorch composes a cell from, each rounded to its own dtype, and the gradients are added
// as autograd would add them. So the bits are those of the single ops, which dispatch/_recurrent_layers.py also has.
// Tensors with a time dimension are in the sequence's order, and a reversed layer walks them from the end.

#include <algorithm>

#include "samebits/aten/adapters/recurrent_kernel.h"
#include "samebits/aten/overloads.h"
#include "samebits/core/check.h"
#include "samebits/graph/build.h"
#include "samebits/ops/elementwise/activation.h"
#include "samebits/ops/elementwise/arithmetic.h"
#include "samebits/ops/elementwise/functions.h"
#include "samebits/ops/linalg/matmul.h"
#include "samebits/ops/reduction/reduction.h"
#include "samebits/ops/shape/arrange.h"
#include "samebits/ops/shape/creation.h"
#include "samebits/ops/shape/views.h"
#include "samebits/tensor/impl.h"

namespace samebits::aten {
namespace {

Shape times_of(T sequence, bool from_the_end) {
  Shape times;
  for (std::int64_t t = 0; t < sequence.size(0); ++t) times.push_back(from_the_end ? sequence.size(0) - 1 - t : t);
  return times;
}

Tensor at_time(T sequence, std::int64_t t) { return sequence.defined() ? select(sequence, 0, t) : Tensor(); }

// An undefined gradient is no term at all. A zero would change the sign of -0.
Tensor accumulated(T total, T term) {
  return total.defined() && term.defined() ? total + term : total.defined() ? total : term;
}

Tensor backward_of(std::string_view overload, T gradient, T result) {
  return apply(overloads().by_name().find(overload)->second, {to(gradient, result.dtype()), result}, caller())[0];
}
Tensor before_sigmoid(T gradient, T result) { return backward_of("aten::sigmoid_backward", gradient, result); }
Tensor before_tanh(T gradient, T result) { return backward_of("aten::tanh_backward", gradient, result); }

// Under autocast the weight is narrower than the state.
Tensor hidden_gates_of(T hidden, T transposed_weight, T bias) {
  const Tensor rows = to(hidden, transposed_weight.dtype());
  return bias.defined() ? addmm(bias, rows, transposed_weight) : mm(rows, transposed_weight);
}

Tensor hidden_gradient_of(T gate_gradients, T weight, DType state) { return to(mm(gate_gradients, weight), state); }

Tensor stacked_if(T is_wanted, const Tensors& steps) { return is_wanted.defined() ? stack(steps) : Tensor(); }

struct LstmGates {
  explicit LstmGates(T gates) {
    const Tensors parts = chunk(gates, 4, 1);
    input = sigmoid(parts[0]);
    forget = sigmoid(parts[1]);
    candidate = tanh(parts[2]);
    output = sigmoid(parts[3]);
  }

  Tensor input;
  Tensor forget;
  Tensor candidate;
  Tensor output;
};

// Returns the last cell state. Writes each step's hidden state and, if they are given, its gates and cell state.
Tensors lstm_steps(T input_gates, T first_hidden, T first_cell, T transposed_weight, Optional bias, bool is_reversed,
                   T /*all_hidden*/, Optional all_gates, Optional all_cells) {
  const auto count = static_cast<std::size_t>(input_gates.size(0));
  Tensors hiddens(count);
  Tensors gates(count);
  Tensors cells(count);
  Tensor hidden = first_hidden;
  Tensor cell = first_cell;
  for (const std::int64_t t : times_of(input_gates, is_reversed)) {
    gates[t] = hidden_gates_of(hidden, transposed_weight, bias) + at_time(input_gates, t);
    const LstmGates gate(gates[t]);
    cells[t] = cell = gate.forget * cell + gate.input * gate.candidate;
    hiddens[t] = hidden = gate.output * tanh(cell);
  }
  return {cell, stack(hiddens), stacked_if(all_gates, gates), stacked_if(all_cells, cells)};
}

// From the gradients of the hidden states and of the last states, returns those of the first states and writes those of
// the gates. At least one gradient is given.
Tensors lstm_steps_backward(Optional all_gradients, Optional last_hidden_gradient, Optional last_cell_gradient,
                            T all_gates, T all_cells, T first_cell, T weight, bool is_reversed, T /*gate_gradients*/) {
  const Shape times = times_of(all_gates, !is_reversed);
  const DType narrow = all_gates.dtype();
  Tensors gate_gradients(times.size());
  Tensor for_hidden = last_hidden_gradient;
  Tensor for_cell = last_cell_gradient;
  for (std::size_t i = 0; i < times.size(); ++i) {
    const std::int64_t t = times[i];
    const LstmGates gate(at_time(all_gates, t));
    const Tensor earlier_cell = i + 1 < times.size() ? at_time(all_cells, times[i + 1]) : first_cell;
    for_hidden = accumulated(at_time(all_gradients, t), for_hidden);
    Tensor for_output = zeros_like(gate.output);
    if (for_hidden.defined()) {
      const Tensor squashed = tanh(at_time(all_cells, t));
      for_output = before_sigmoid(for_hidden * squashed, gate.output);
      for_cell = accumulated(for_cell, before_tanh(for_hidden * gate.output, squashed));
    }
    const Tensor for_update = to(for_cell, narrow);
    gate_gradients[t] = cat(
        {before_sigmoid(for_update * gate.candidate, gate.input), before_sigmoid(for_cell * earlier_cell, gate.forget),
         before_tanh(for_update * gate.input, gate.candidate), for_output},
        1);
    for_cell = for_cell * gate.forget;
    for_hidden = hidden_gradient_of(gate_gradients[t], weight, all_cells.dtype());
  }
  return {for_hidden, for_cell, stack(gate_gradients)};
}

struct GruGates {
  GruGates(T input_gates, T hidden_gates) {
    const Tensors from_input = chunk(input_gates, 3, 1);
    const Tensors from_hidden = chunk(hidden_gates, 3, 1);
    reset = sigmoid(from_hidden[0] + from_input[0]);
    update = sigmoid(from_hidden[1] + from_input[1]);
    remembered = from_hidden[2];
    candidate = tanh(from_input[2] + remembered * reset);
  }

  Tensor reset;
  Tensor update;
  Tensor remembered;
  Tensor candidate;
};

// Writes each step's hidden state and, if they are given, the gates that the state before it gave.
Tensors gru_steps(T input_gates, T first_hidden, T transposed_weight, Optional bias, bool is_reversed, T /*all_hidden*/,
                  Optional all_gates) {
  const auto count = static_cast<std::size_t>(input_gates.size(0));
  Tensors hiddens(count);
  Tensors gates(count);
  Tensor hidden = first_hidden;
  for (const std::int64_t t : times_of(input_gates, is_reversed)) {
    gates[t] = hidden_gates_of(hidden, transposed_weight, bias);
    const GruGates gate(at_time(input_gates, t), gates[t]);
    hiddens[t] = hidden = (hidden - gate.candidate) * gate.update + gate.candidate;
  }
  return {stack(hiddens), stacked_if(all_gates, gates)};
}

// A state's gradient has three terms: from the layer's output, from the next update, and through the next gates. The
// last two pass from one call to the next apart, since the first is added to them in turn.
Tensors gru_steps_backward(Optional all_gradients, Optional last_direct, Optional last_through_gates, T input_gates,
                           T all_gates, T earlier_hidden, T weight, bool is_reversed, T /*input_gate_gradients*/,
                           T /*hidden_gate_gradients*/) {
  const DType narrow = all_gates.dtype();
  Tensors for_input_gates(static_cast<std::size_t>(all_gates.size(0)));
  Tensors for_hidden_gates(for_input_gates.size());
  Tensor direct = last_direct;
  Tensor through_gates = last_through_gates;
  for (const std::int64_t t : times_of(all_gates, !is_reversed)) {
    const GruGates gate(at_time(input_gates, t), at_time(all_gates, t));
    const Tensor for_hidden = accumulated(accumulated(at_time(all_gradients, t), direct), through_gates);
    direct = for_hidden * gate.update;
    const Tensor for_update = before_sigmoid(for_hidden * (at_time(earlier_hidden, t) - gate.candidate), gate.update);
    const Tensor for_candidate = before_tanh(to(for_hidden, narrow) + to(-direct, narrow), gate.candidate);
    const Tensor for_reset = before_sigmoid(for_candidate * gate.remembered, gate.reset);
    for_input_gates[t] = cat({for_reset, for_update, for_candidate}, 1);
    for_hidden_gates[t] = cat({for_reset, for_update, for_candidate * gate.reset}, 1);
    through_gates = hidden_gradient_of(for_hidden_gates[t], weight, earlier_hidden.dtype());
  }
  return {direct, through_gates, stack(for_input_gates), stack(for_hidden_gates)};
}

// The gradients of the hidden weight and its bias: each step's in float32 at least, added from the layer's last step.
Tensors recurrent_weight_gradients(T gate_gradients, T earlier_hidden, bool is_reversed) {
  SAMEBITS_CHECK(gate_gradients.dim() == 3 && earlier_hidden.dim() == 3 && gate_gradients.numel() > 0 &&
                     gate_gradients.size(0) == earlier_hidden.size(0) &&
                     gate_gradients.size(1) == earlier_hidden.size(1) &&
                     gate_gradients.size(1) <= graph::kMatmulChunk && gate_gradients.dtype() == earlier_hidden.dtype(),
                 "recurrent_weight_gradients: got gradients of {} for states of {}", to_string(gate_gradients.shape()),
                 to_string(earlier_hidden.shape()));
  const auto from_last_step = [&](T sequence, const Shape& order) {
    Layout layout = Layout::contiguous(sequence.shape()).permuted(order);
    if (!is_reversed) {
      layout.offset = (layout.shape[0] - 1) * layout.strides[0];
      layout.strides[0] = -layout.strides[0];
    }
    return graph::view(node_of(sequence), layout.shape, layout.strides, layout.offset);
  };
  const graph::NodePtr for_weight =
      graph::make(graph::Op::MatmulSum, gate_gradients.dtype(), {gate_gradients.size(2), earlier_hidden.size(2)},
                  {from_last_step(gate_gradients, {0, 2, 1}), from_last_step(earlier_hidden, {0, 1, 2})});
  const Tensor sums = sum(gate_gradients, {1});
  Tensor for_bias;
  for (const std::int64_t t : times_of(sums, !is_reversed)) for_bias = accumulated(for_bias, at_time(sums, t));
  return {wrap(for_weight), for_bias};
}

}  // namespace

void add_recurrent_adapters(Overloads& all) {
  all.add("samebits::lstm_steps",
          {.traits = kStored, .function = lstm_steps, .writes = {6, 7, 8}, .shortcut = lstm_steps_by_kernel});
  all.add(
      "samebits::lstm_steps_backward",
      {.traits = kStored, .function = lstm_steps_backward, .writes = {8}, .shortcut = lstm_steps_backward_by_kernel});
  all.add("samebits::gru_steps",
          {.traits = kStored, .function = gru_steps, .writes = {5, 6}, .shortcut = gru_steps_by_kernel});
  all.add(
      "samebits::gru_steps_backward",
      {.traits = kStored, .function = gru_steps_backward, .writes = {8, 9}, .shortcut = gru_steps_backward_by_kernel});
  all.add("samebits::recurrent_weight_gradients", kPlain, recurrent_weight_gradients);
}

}  // namespace samebits::aten
