#pragma once

// The container of a checkpoint, for each language's own objects: tensors and a JSON object under two versions and a
// checksum. docs/files.md describes it. Not part of the public interface.

#include <filesystem>
#include <map>
#include <string>

#include "samebits/nn/state.h"

namespace samebits::internal {

inline constexpr int kCheckpointVersion = 1;

struct CheckpointFile {
  std::string state;  // valid JSON of bounded depth
  std::map<std::string, Tensor> tensors;
};

void write_checkpoint_file(const CheckpointFile& contents, const std::filesystem::path& path);
CheckpointFile read_checkpoint_file(const std::filesystem::path& path);

}  // namespace samebits::internal
