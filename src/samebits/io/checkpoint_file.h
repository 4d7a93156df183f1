#pragma once

// The container of a checkpoint, for each language's own objects: tensors and a JSON object under two versions and a
// checksum. docs/guides/files.md describes it. Not part of the public interface.

#include <filesystem>
#include <map>
#include <string>

#include "samebits/core/version.h"
#include "samebits/nn/state.h"

namespace samebits::internal {

inline constexpr int kCheckpointVersion = 2;

struct CheckpointFile {
  std::string state;  // valid JSON of bounded depth
  std::map<std::string, Tensor> tensors;
  int numerics = kNumericsVersion;  // of the run that it was read from
};

void write_checkpoint_file(const CheckpointFile& contents, const std::filesystem::path& path);
CheckpointFile read_checkpoint_file(const std::filesystem::path& path);

// The line for standard error after resuming a run of an earlier numerics version. It is empty for the present version,
// on ranks other than 0, and from the second call for a path.
std::string take_numerics_notice(const std::filesystem::path& path, int numerics);

}  // namespace samebits::internal
