#pragma once

// Weights in several safetensors files, with an index such as model.safetensors.index.json. Not part of the public
// interface.

#include <filesystem>
#include <map>
#include <optional>
#include <string>

#include "samebits/io/safetensors.h"

namespace samebits::internal {

struct ShardIndex {
  std::map<std::string, std::string> shard_of;  // for each tensor, a file in the index's folder or below it
  Metadata metadata;                            // a value that is no string is given as its JSON
};

// Nothing if the file does not start as JSON does.
std::optional<ShardIndex> read_shard_index(const std::filesystem::path& path);

// The tensors that the index lists.
std::map<std::string, Tensor> read_shards(const ShardIndex& index, const std::filesystem::path& folder);

}  // namespace samebits::internal
