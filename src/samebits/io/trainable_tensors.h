#pragma once

// What a checkpoint says across its parts about their trainable tensors: their pending gradients, and which of them
// each optimizer trains. Both languages use it. Not part of the public interface.

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "samebits/io/checkpoint_file.h"

namespace samebits::internal {

// By the part's name. An optimizer's tensors are named by their positions.
using TrainableTensors = std::map<std::string, nn::NamedTensors>;

// Adds to a file that holds the parts' own records.
void save_trainable(const TrainableTensors& parts, CheckpointFile& file);

// Checks what save_trainable added, and returns the function that sets every tensor's gradient, which cannot fail.
std::function<void()> prepare_trainable(const TrainableTensors& parts, const CheckpointFile& file);

}  // namespace samebits::internal
