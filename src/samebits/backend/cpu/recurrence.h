#pragma once

// The steps of an LSTM or GRU layer of float32 or bfloat16, with the bits of the ops in aten/adapters/recurrent.cpp.
// The weight is packed once for all of them.

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "samebits/core/dtype.h"

namespace samebits::cpu {

// A matrix for each step, in the order in which the layer takes them. Its rows are runs. Null where it is optional.
struct StepRows {
  std::byte* data = nullptr;
  std::int64_t step_stride = 0;  // in elements
  std::int64_t row_stride = 0;

  template <class T>
  T* at(std::int64_t step, std::int64_t row) const {
    return reinterpret_cast<T*>(data) + step * step_stride + row * row_stride;
  }
};

struct Recurrence {
  bool is_lstm;
  bool is_backward;
  DType gate_type;   // of the weight, the bias, and all gates and their gradients
  DType state_type;  // of the rest. It is float32 or the gates'
  std::int64_t length;
  std::int64_t batch;
  std::int64_t width;
  StepRows weight;  // what a step multiplies by: `step_stride` is along the depth, and `row_stride` along the columns

  StepRows input_gates;   // an LSTM's backward pass does not read them
  StepRows gates;         // an LSTM's sums, or a GRU's hidden gates. The forward pass writes them if they are given
  StepRows cells;         // likewise, for an LSTM
  StepRows hidden;        // the forward pass writes each step's. A GRU's backward pass reads the one before each step
  StepRows first_hidden;  // forward
  StepRows first_cell;
  StepRows bias;       // forward, and optional
  StepRows last_cell;  // written forward

  // A state's gradient comes through the next step's gates, and is carried past them: by the cell or the update.
  StepRows for_hidden;  // these three are optional
  StepRows last_through;
  StepRows last_carried;
  StepRows for_gates;  // the rest are written
  StepRows for_input_gates;
  StepRows first_through;
  StepRows first_carried;
};

// No size is 0, and nothing that is written overlaps anything else. `isa` names a back end.
void run_recurrence(const Recurrence& layer, std::string_view isa, int threads);

struct RecurrenceKernel {
  std::int64_t (*workspace_bytes)(const Recurrence& layer, int threads);
  void (*run)(const Recurrence& layer, int threads, std::byte* workspace);
};

}  // namespace samebits::cpu

#define SAMEBITS_DECLARE_RECURRENCE(isa)                       \
  namespace samebits::cpu::isa {                               \
  RecurrenceKernel recurrence_kernel(const Recurrence& layer); \
  }
SAMEBITS_DECLARE_RECURRENCE(portable)
SAMEBITS_DECLARE_RECURRENCE(avx2)
SAMEBITS_DECLARE_RECURRENCE(avx512)
SAMEBITS_DECLARE_RECURRENCE(neon)
#undef SAMEBITS_DECLARE_RECURRENCE
