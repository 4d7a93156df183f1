#pragma once

// Each add_ function adds the launches of the builder's present step, for one family of ops.

#include "samebits/backend/cuda/builder.h"

namespace samebits::cuda {

void add_program(Builder& builder, const plan::Program& program);
void add_reduction(Builder& builder, const plan::Program& program, const plan::Reduction& reduction);
void add_rows(Builder& builder);  // softmax, normalisation and their gradients
void add_matmul(Builder& builder);
void add_masked_chain(Builder& builder);
void add_conv(Builder& builder);
void add_attention(Builder& builder);
void add_pool(Builder& builder);
void add_concat(Builder& builder);
void add_update(Builder& builder);
void add_gather(Builder& builder);
void add_scatter(Builder& builder);
void add_cumsum(Builder& builder);
void add_argsort(Builder& builder);

// Gives the output of an op of the Overwrite kind its first input's values, unless it is that input.
void start_overwrite(Builder& builder);

}  // namespace samebits::cuda
