#include "samebits/io/safetensors.h"

#include "samebits/core/check.h"
#include "samebits/core/thread_state.h"
#include "samebits/io/header.h"
#include "samebits/io/json.h"
#include "samebits/io/shards.h"
#include "samebits/io/tensor_file.h"

namespace samebits {

void save(const nn::NamedTensors& tensors, const std::filesystem::path& path, const Metadata& metadata) {
  internal::with_file_named("save", path, [&] {
    for (const auto& entry : metadata) {
      SAMEBITS_CHECK_AS(ValueError, !entry.first.starts_with("samebits."), "the metadata key {} is reserved",
                        internal::shown(entry.first));
    }
    internal::write_tensor_file(tensors, path, metadata, /*with_checksum=*/false);
  });
}

nn::NamedTensors load(const std::filesystem::path& path, Device device) {
  const DeviceGuard placed(device);
  internal::TensorFile file;
  internal::with_file_named("load", path, [&] {
    const std::optional<internal::ShardIndex> index = internal::read_shard_index(path);
    file.tensors = index ? internal::read_shards(*index, path.parent_path()) : internal::read_tensor_file(path).tensors;
  });
  return {file.tensors.begin(), file.tensors.end()};
}

Metadata load_metadata(const std::filesystem::path& path) {
  Metadata metadata;
  internal::with_file_named("load_metadata", path, [&] {
    const std::optional<internal::ShardIndex> index = internal::read_shard_index(path);
    internal::InputFile file(path);
    metadata = index ? index->metadata : internal::read_header(file).metadata;
  });
  return metadata;
}

}  // namespace samebits
