// The elementwise part of one step of an LSTM or GRU, for some hidden units of one row of the batch.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>

#include "samebits/backend/cpu/recurrence.h"
#include "samebits/backend/cpu/simd/simd.h"
#include "samebits/math/functions.h"

SAMEBITS_BEGIN_KERNELS
namespace samebits::cpu::SAMEBITS_ISA {

// Up to a vector's worth of hidden units.
template <bool kIsWhole>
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
      sums[gate] = biased(products + gate * gate_stride, gate) + read(layer.input_gates, gate);
      if (layer.gates.data != nullptr) write(sums[gate], layer.gates, gate);
    }
    const V earlier = read(step == 0 ? layer.first_cell : layer.last_cell);
    const V cell = sigmoid(sums[1]) * earlier + sigmoid(sums[0]) * math::tanh(sums[2]);
    write(cell, layer.last_cell);
    if (layer.cells.data != nullptr) write(cell, layer.cells);
    write(sigmoid(sums[3]) * math::tanh(cell), layer.hidden);
  }

  SAMEBITS_INLINE void gru(const float* products, std::int64_t gate_stride) const {
    V gates[3];
#pragma GCC unroll 3
    for (int gate = 0; gate < 3; ++gate) {
      gates[gate] = biased(products + gate * gate_stride, gate);
      if (layer.gates.data != nullptr) write(gates[gate], layer.gates, gate);
    }
    const V reset = sigmoid(gates[0] + read(layer.input_gates, 0));
    const V update = sigmoid(gates[1] + read(layer.input_gates, 1));
    const V candidate = math::tanh(read(layer.input_gates, 2) + gates[2] * reset);
    write((read_earlier(layer.hidden, layer.first_hidden) - candidate) * update + candidate, layer.hidden);
  }

  // `product` has the gradient through the next step's gates, unless this step is the last.
  SAMEBITS_INLINE void lstm_backward(const float* product) const {
    const V input = sigmoid(read(layer.gates, 0));
    const V forget = sigmoid(read(layer.gates, 1));
    const V candidate = math::tanh(read(layer.gates, 2));
    V for_cell = carried();
    V for_output = zero<float>();
    if (!is_last() || layer.for_hidden.data != nullptr || layer.last_through.data != nullptr) {
      const V for_hidden = term(layer.for_hidden) + through(product);
      const V output = sigmoid(read(layer.gates, 3));
      const V squashed = math::tanh(read(layer.cells));
      for_output = before_sigmoid(for_hidden * squashed, output);
      for_cell = for_cell + before_tanh(for_hidden * output, squashed);
    }
    write(before_sigmoid(for_cell * candidate, input), layer.for_gates, 0);
    write(before_sigmoid(for_cell * read_earlier(layer.cells, layer.first_cell), forget), layer.for_gates, 1);
    write(before_tanh(for_cell * input, candidate), layer.for_gates, 2);
    write(for_output, layer.for_gates, 3);
    write(for_cell * forget, layer.first_carried);
  }

  SAMEBITS_INLINE void gru_backward(const float* product) const {
    const V reset = sigmoid(read(layer.gates, 0) + read(layer.input_gates, 0));
    const V update = sigmoid(read(layer.gates, 1) + read(layer.input_gates, 1));
    const V remembered = read(layer.gates, 2);
    const V candidate = math::tanh(read(layer.input_gates, 2) + remembered * reset);
    const V for_hidden = (term(layer.for_hidden) + carried()) + through(product);
    const V direct = for_hidden * update;
    const V for_update = before_sigmoid(for_hidden * (read(layer.hidden) - candidate), update);
    const V for_candidate = before_tanh(for_hidden - direct, candidate);
    const V for_reset = before_sigmoid(for_candidate * remembered, reset);
    write(direct, layer.first_carried);
    write(for_reset, layer.for_input_gates, 0);
    write(for_update, layer.for_input_gates, 1);
    write(for_candidate, layer.for_input_gates, 2);
    write(for_reset, layer.for_gates, 0);
    write(for_update, layer.for_gates, 1);
    write(for_candidate * reset, layer.for_gates, 2);
  }

  // With the canonical NaN.
  SAMEBITS_INLINE void write(V x, const StepRows& to, int gate = 0) const {
    x = select(is_nan(x), std::numeric_limits<float>::quiet_NaN(), x);
    float* place = to.at(step, row) + gate * layer.width + unit;
    if constexpr (kIsWhole) {
      store(x, place);
    } else {
      store_partial(x, place, count);
    }
  }

 private:
  static SAMEBITS_INLINE V sigmoid(V x) { return splat(1.0F) / (math::exp(-x) + 1.0F); }
  static SAMEBITS_INLINE V before_sigmoid(V g, V y) { return g * ((splat(1.0F) - y) * y); }
  static SAMEBITS_INLINE V before_tanh(V g, V y) { return g * (splat(1.0F) - y * y); }

  SAMEBITS_INLINE V read_at(const float* from) const { return kIsWhole ? load(from) : load_partial(from, count); }
  SAMEBITS_INLINE V read(const StepRows& from, int gate = 0) const {
    return read_at(from.at(step, row) + gate * layer.width + unit);
  }
  SAMEBITS_INLINE V read_earlier(const StepRows& states, const StepRows& first) const {
    return read_at((step == 0 ? first.at(0, row) : states.at(step - 1, row)) + unit);
  }
  SAMEBITS_INLINE V biased(const float* product, int gate) const {
    return layer.bias.data != nullptr ? load(product) + read(layer.bias, gate) : load(product);
  }

  // Adding -0 changes nothing, so it stands for a gradient that is not there.
  SAMEBITS_INLINE V term(const StepRows& from) const { return from.data != nullptr ? read(from) : splat(-0.0F); }
  SAMEBITS_INLINE bool is_last() const { return step + 1 == layer.length; }
  SAMEBITS_INLINE V carried() const { return term(is_last() ? layer.last_carried : layer.first_carried); }
  SAMEBITS_INLINE V through(const float* product) const { return is_last() ? term(layer.last_through) : load(product); }
};

}  // namespace samebits::cpu::SAMEBITS_ISA
SAMEBITS_END_KERNELS
