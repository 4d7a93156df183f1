#pragma once

// Fused elementwise work as source code, in the form that kernels/program.cuh describes.

#include "samebits/backend/cuda/builder.h"

namespace samebits::cuda {

// How many positions a thread should take at once: a power of two up to `most`, and fewer for a long program.
int batch_for(const Builder& builder, const plan::Program& program, int most);

// `finish` returns the program's value number `result`. The program has no draws.
Fields reduced_program(Builder& builder, const plan::Program& program, int result);

// What becomes of the result of the step's call: its epilogue, if any, and a store, if anything else reads it.
Fields epilogue(Builder& builder, int most_batch);

Fields read_program(const Address& data);
Fields write_program(const Address& data);

DType dtype_of_value(const plan::Program& program, int value);

}  // namespace samebits::cuda
