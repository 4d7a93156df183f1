#include "samebits/io/checkpoint_file.h"

#include <mutex>
#include <set>

#include "samebits/core/check.h"
#include "samebits/core/float_environment.h"
#include "samebits/core/launcher.h"
#include "samebits/core/thread_state.h"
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

// 0 unless `text` is a version from 1 to `newest`.
int known_version(const std::string& text, int newest) {
  int version = newest;
  while (version > 0 && text != std::to_string(version)) --version;
  return version;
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
    SAMEBITS_CHECK_AS(ValueError, known_version(file.metadata[kFormatKey], kCheckpointVersion) > 0,
                      "the checkpoint has format version {}, and this samebits reads versions up to {}",
                      shown(file.metadata[kFormatKey]), kCheckpointVersion);
    SAMEBITS_CHECK_AS(ValueError, file.checksum_verified,
                      "the checkpoint is damaged, or was rewritten by another program: it lacks its checksum");
    const int numerics = known_version(file.metadata[kNumericsKey], kNumericsVersion);
    SAMEBITS_CHECK_AS(ValueError, numerics > 0,
                      "the run used numerics version {}, and this samebits has version {}; resume it with a newer "
                      "samebits. `load` still reads its tensors",
                      shown(file.metadata[kNumericsKey]), kNumericsVersion);
    contents = {canonical_state(file.metadata[kStateKey]), std::move(file.tensors), numerics};
  });
  return contents;
}

std::string take_numerics_notice(const std::filesystem::path& path, int numerics) {
  if (numerics == kNumericsVersion || current_launch().rank != 0) return "";
  static std::mutex mutex;
  static std::set<std::filesystem::path> noticed;
  const std::lock_guard lock(mutex);
  if (!noticed.insert(path).second) return "";
  return fmt::format(
      "samebits: {} was saved under numerics version {}, and the run goes on in version {}, so its bits may differ "
      "from here on. The file lacks the settings of schedules and layers, which were not checked\n",
      path.string(), numerics, kNumericsVersion);
}

}  // namespace samebits::internal
