// The elementwise part of one step of an LSTM or GRU, for some hidden units of one row of the batch.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "samebits/backend/cpu/recurrence.h"
#include "samebits/backend/cpu/simd/stored.h"
#include "samebits/math/functions.h"

SAMEBITS_BEGIN_KERNELS
namespace samebits::cpu::SAMEBITS_ISA {

// What storing as S and loading again would give, but for the bits of a NaN.
template <class S>
SAMEBITS_INLINE Vec<float> as_stored(Vec<float> x) {
  if constexpr (std::is_same_v<S, float>) {
    return x;
  } else {
    const Vec<std::uint32_t> bits = to_bits(x);
    return select(is_nan(x), x, from_bits((bits + 0x7fffU + (shift_right<16>(bits) & 1U)) & 0xffff0000U));
  }
}

// Up to a vector's worth of hidden units. Each op's result is rounded to the type that PyTorch would give it: `as_gate`
// where all its operands are gates, and `as_state` otherwise. Writing rounds too.
template <class Gate, class State, bool kIsWhole>
struct Cells {
  using V = Vec<float>;

  const Recurrence& layer;
  std::int64_t step;
  std::int64_t row;
  std::int64_t unit;
  std::size_t count;

  // `products` has the row's product with the weight, `gate_stride` apart for each gate.
  SAMEBITS_INLINE void lstm(const float* products, std::int64_t gate_stride) const {
    V sums[4];
#pragma GCC unroll 4
    for (int gate = 0; gate < 4; ++gate) {
      sums[gate] = as_gate(biased(products + gate * gate_stride, gate) + read_gate(layer.input_gates, gate));
      if (layer.gates.data != nullptr) write_gate(sums[gate], layer.gates, gate);
    }
    const V earlier = read_state(step == 0 ? layer.first_cell : layer.last_cell);
    const V update = as_gate(sigmoid(sums[0]) * as_gate(math::tanh(sums[2])));
    const V cell = as_state(as_state(sigmoid(sums[1]) * earlier) + update);
    write_state(cell, layer.last_cell);
    if (layer.cells.data != nullptr) write_state(cell, layer.cells);
    write_state(sigmoid(sums[3]) * as_state(math::tanh(cell)), layer.hidden);
  }

  SAMEBITS_INLINE void gru(const float* products, std::int64_t gate_stride) const {
    V gates[3];
#pragma GCC unroll 3
    for (int gate = 0; gate < 3; ++gate) {
      gates[gate] = biased(products + gate * gate_stride, gate);
      if (layer.gates.data != nullptr) write_gate(gates[gate], layer.gates, gate);
    }
    const V update = gru_gate(gates[1], 1);
    const V candidate = gru_candidate(gates[2], gru_gate(gates[0], 0));
    const V change = as_state(read_earlier(layer.hidden, layer.first_hidden) - candidate);
    write_state(as_state(change * update) + candidate, layer.hidden);
  }

  // `product` has the gradient through the next step's gates, unless this step is the last.
  SAMEBITS_INLINE void lstm_backward(const float* product) const {
    const V input = sigmoid(read_gate(layer.gates, 0));
    const V forget = sigmoid(read_gate(layer.gates, 1));
    const V candidate = as_gate(math::tanh(read_gate(layer.gates, 2)));
    V for_cell = carried();
    V for_output = zero<float>();
    if (!is_last() || layer.for_hidden.data != nullptr || layer.last_through.data != nullptr) {
      const V for_hidden = as_state(term(layer.for_hidden) + through(product));
      const V output = sigmoid(read_gate(layer.gates, 3));
      const V squashed = as_state(math::tanh(read_state(layer.cells)));
      for_output = before_sigmoid(for_hidden * squashed, output);
      for_cell = as_state(for_cell + as_state(before_tanh(as_state(for_hidden * output), squashed)));
    }
    const V for_update = as_gate(for_cell);
    write_gate(before_sigmoid(for_update * candidate, input), layer.for_gates, 0);
    write_gate(before_sigmoid(for_cell * read_earlier(layer.cells, layer.first_cell), forget), layer.for_gates, 1);
    write_gate(before_tanh(as_gate(for_update * input), candidate), layer.for_gates, 2);
    write_gate(for_output, layer.for_gates, 3);
    write_state(for_cell * forget, layer.first_carried);
  }

  SAMEBITS_INLINE void gru_backward(const float* product) const {
    const V reset = gru_gate(read_gate(layer.gates, 0), 0);
    const V update = gru_gate(read_gate(layer.gates, 1), 1);
    const V remembered = read_gate(layer.gates, 2);
    const V candidate = gru_candidate(remembered, reset);
    const V for_hidden = as_state(as_state(term(layer.for_hidden) + carried()) + through(product));
    const V direct = for_hidden * update;
    const V for_update = before_sigmoid(for_hidden * as_state(read_state(layer.hidden) - candidate), update);
    const V for_candidate = as_gate(before_tanh(as_gate(as_gate(for_hidden) - as_gate(direct)), candidate));
    const V for_reset = before_sigmoid(for_candidate * remembered, reset);
    write_state(direct, layer.first_carried);
    write_gate(for_reset, layer.for_input_gates, 0);
    write_gate(for_update, layer.for_input_gates, 1);
    write_gate(for_candidate, layer.for_input_gates, 2);
    write_gate(for_reset, layer.for_gates, 0);
    write_gate(for_update, layer.for_gates, 1);
    write_gate(for_candidate * reset, layer.for_gates, 2);
  }

  // `product` has the gradient through the first step's gates.
  SAMEBITS_INLINE void finish_backward(const float* product) const {
    write_state(as_gate(load(product)), layer.first_through);
  }

 private:
  static SAMEBITS_INLINE V as_gate(V x) { return as_stored<Gate>(x); }
  static SAMEBITS_INLINE V as_state(V x) { return as_stored<State>(x); }
  static SAMEBITS_INLINE V sigmoid(V x) { return as_gate(splat(1.0F) / (math::exp(-x) + 1.0F)); }
  static SAMEBITS_INLINE V before_sigmoid(V g, V y) { return as_gate(g) * ((splat(1.0F) - y) * y); }
  static SAMEBITS_INLINE V before_tanh(V g, V y) { return g * (splat(1.0F) - y * y); }

  SAMEBITS_INLINE V gru_gate(V from_hidden, int gate) const {
    return sigmoid(as_gate(from_hidden + read_gate(layer.input_gates, gate)));
  }
  SAMEBITS_INLINE V gru_candidate(V remembered, V reset) const {
    return as_gate(math::tanh(as_gate(read_gate(layer.input_gates, 2) + as_gate(remembered * reset))));
  }

  template <class S>
  SAMEBITS_INLINE V read_at(const S* from) const {
    return kIsWhole ? load_stored(from) : load_stored(from, count);
  }
  SAMEBITS_INLINE V read_gate(const StepRows& from, int gate) const {
    return read_at(from.at<Gate>(step, row) + gate * layer.width + unit);
  }
  SAMEBITS_INLINE V read_state(const StepRows& from) const { return read_at(from.at<State>(step, row) + unit); }
  SAMEBITS_INLINE V read_earlier(const StepRows& states, const StepRows& first) const {
    return read_at((step == 0 ? first.at<State>(0, row) : states.at<State>(step - 1, row)) + unit);
  }
  SAMEBITS_INLINE V biased(const float* product, int gate) const {
    return as_gate(layer.bias.data != nullptr ? load(product) + read_gate(layer.bias, gate) : load(product));
  }

  // With the canonical NaN, which rounding gives by itself.
  template <class S>
  SAMEBITS_INLINE void write_at(V x, S* to) const {
    if constexpr (std::is_same_v<S, float>) x = select(is_nan(x), std::numeric_limits<float>::quiet_NaN(), x);
    kIsWhole ? store_as(x, to) : store_as(x, to, count);
  }
  SAMEBITS_INLINE void write_gate(V x, const StepRows& to, int gate) const {
    write_at(x, to.at<Gate>(step, row) + gate * layer.width + unit);
  }
  SAMEBITS_INLINE void write_state(V x, const StepRows& to) const { write_at(x, to.at<State>(step, row) + unit); }

  // Adding -0 changes nothing, so it stands for a gradient that is not there.
  SAMEBITS_INLINE V term(const StepRows& from) const { return from.data != nullptr ? read_state(from) : splat(-0.0F); }
  SAMEBITS_INLINE bool is_last() const { return step + 1 == layer.length; }
  SAMEBITS_INLINE V carried() const { return term(is_last() ? layer.last_carried : layer.first_carried); }
  SAMEBITS_INLINE V through(const float* product) const {
    return is_last() ? term(layer.last_through) : as_gate(load(product));
  }
};

}  // namespace samebits::cpu::SAMEBITS_ISA
SAMEBITS_END_KERNELS
