#include "samebits/io/checkpoint_file.h"

#include "samebits/core/check.h"
#include "samebits/core/float_environment.h"
#include "samebits/core/thread_state.h"
#include "samebits/core/version.h"
#include "samebits/io/json.h"
#include "samebits/io/tensor_file.h"

namespace samebits::internal {
namespace {

constexpr const char* kFormatKey = "samebits.format";
constexpr const char* kNumericsKey = "samebits.numerics";
constexpr const char* kStateKey = "samebits.state";

// Whatever is written can be read again, and equal states give equal text.
std::string canonical_state(const std::string& text) {
  const FloatEnvironmentGuard environment;
  return parse_json_object(text, "the state").dump();
}

}  // namespace

void write_checkpoint_file(const CheckpointFile& contents, const std::filesystem::path& path) {
  with_file_named("save_checkpoint", path, [&] {
    const Metadata metadata{{kFormatKey, std::to_string(kCheckpointVersion)},
                            {kNumericsKey, std::to_string(kNumericsVersion)},
                            {kStateKey, canonical_state(contents.state)}};
    write_tensor_file({contents.tensors.begin(), contents.tensors.end()}, path, metadata, /*with_checksum=*/true);
  });
}

CheckpointFile read_checkpoint_file(const std::filesystem::path& path) {
  CheckpointFile contents;
  with_file_named("load_checkpoint", path, [&] {
    const DeviceGuard placed(Device::Cpu);
    TensorFile file = read_tensor_file(path);
    SAMEBITS_CHECK_AS(ValueError, file.metadata.contains(kFormatKey) || file.checksum_verified,
                      "this safetensors file is no checkpoint; `load` reads its tensors");
    SAMEBITS_CHECK_AS(ValueError, file.metadata[kFormatKey] == std::to_string(kCheckpointVersion),
                      "the checkpoint has format version {}, and this samebits reads version {}",
                      shown(file.metadata[kFormatKey]), kCheckpointVersion);
    SAMEBITS_CHECK_AS(ValueError, file.checksum_verified,
                      "the checkpoint is damaged, or was rewritten by another program: it does not start with its "
                      "checksum");
    SAMEBITS_CHECK_AS(ValueError, file.metadata[kNumericsKey] == std::to_string(kNumericsVersion),
                      "the run used numerics version {}, and would go on with other bits under this samebits' version "
                      "{}; `load` still reads its tensors",
                      shown(file.metadata[kNumericsKey]), kNumericsVersion);
    contents = {canonical_state(file.metadata[kStateKey]), std::move(file.tensors)};
  });
  return contents;
}

}  // namespace samebits::internal
