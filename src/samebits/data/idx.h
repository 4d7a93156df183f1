#pragma once

#include <string>

#include "samebits/tensor/tensor.h"

namespace samebits::utils::data {

// Reads an array in the IDX format of MNIST and its kin, gzipped or not. 8-bit and 16-bit signed integers become int32.
// A file that is missing, damaged, or shorter or longer than its header says gives a ValueError that names it.
// So does a gzipped one whose tensor would take more than 128 MiB plus 100 times the file's size.
Tensor read_idx(const std::string& path);

}  // namespace samebits::utils::data
