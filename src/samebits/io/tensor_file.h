#pragma once

// What `save` and checkpoints share: a safetensors file, which may carry a checksum. Not part of the public interface.

#include <filesystem>
#include <map>
#include <string>

#include "samebits/io/safetensors.h"

namespace samebits::internal {

// The metadata key of the XXH3-128 of the whole file, taken with zeros in place of its own 32 hex digits. It must sort
// first, which puts the digits at a fixed offset.
inline constexpr const char* kChecksumKey = "samebits.checksum";

struct TensorFile {
  std::map<std::string, Tensor> tensors;
  Metadata metadata;
  bool checksum_verified = false;
};

void write_tensor_file(const nn::NamedTensors& tensors, const std::filesystem::path& path, Metadata metadata,
                       bool with_checksum);
// Refuses a file that does not match its checksum.
TensorFile read_tensor_file(const std::filesystem::path& path);

}  // namespace samebits::internal
