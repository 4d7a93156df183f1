#include "samebits/io/shards.h"

#include <algorithm>
#include <vector>

#include "samebits/core/check.h"
#include "samebits/io/file.h"
#include "samebits/io/json.h"
#include "samebits/io/tensor_file.h"

namespace samebits::internal {
namespace {

constexpr std::uint64_t kLongestIndex = 100'000'000;

// An index may come from anyone, so it must not reach other files of the user's.
bool stays_in_folder(const std::string& name) {
  const std::filesystem::path path(name);
  return !name.empty() && name.find('\0') == std::string::npos && path.is_relative() &&
         std::none_of(path.begin(), path.end(), [](const std::filesystem::path& part) { return part == ".."; });
}

}  // namespace

std::optional<ShardIndex> read_shard_index(const std::filesystem::path& path) {
  InputFile file(path);
  // A safetensors file starts with a length, whose upper bytes are zeros.
  std::string text(std::min<std::uint64_t>(file.size(), sizeof(std::uint64_t)), '\0');
  file.read(std::as_writable_bytes(std::span(text)));
  if (text.size() < sizeof(std::uint64_t) || text[0] != '{' || text.find('\0') != std::string::npos)
    return std::nullopt;
  SAMEBITS_CHECK_AS(ValueError, file.size() <= kLongestIndex,
                    "this is no safetensors file, and an index of shards has at most {} bytes", kLongestIndex);
  text.resize(file.size());
  file.read(std::as_writable_bytes(std::span(text)).subspan(sizeof(std::uint64_t)));

  const Json root = parse_json_object(text, "the index of shards");
  SAMEBITS_CHECK_AS(ValueError, root.contains("weight_map"),
                    "this is no safetensors file but JSON, and no index of shards: it has no weight_map");
  ShardIndex index;
  for (const auto& item : field(root, "weight_map", Json::value_t::object).items()) {
    SAMEBITS_CHECK_AS(ValueError, item.value().is_string() && stays_in_folder(item.value().get<std::string>()),
                      "expected a file in the index's folder as the shard of {}, got {}", shown(item.key()),
                      shown(item.value()));
    index.shard_of.emplace(item.key(), item.value().get<std::string>());
  }
  if (!root.contains("metadata") || root.at("metadata").is_null()) return index;
  for (const auto& item : field(root, "metadata", Json::value_t::object).items()) {
    index.metadata.emplace(item.key(),
                           item.value().is_string() ? item.value().get<std::string>() : item.value().dump());
  }
  return index;
}

std::map<std::string, Tensor> read_shards(const ShardIndex& index, const std::filesystem::path& folder) {
  std::map<std::filesystem::path, std::vector<std::string>> names_in;
  for (const auto& [name, shard] : index.shard_of) names_in[(folder / shard).lexically_normal()].push_back(name);
  std::map<std::string, Tensor> tensors;
  for (const auto& shard : names_in) {
    with_file_named("its shard", shard.first, [&] {
      TensorFile file = read_tensor_file(shard.first);
      for (const std::string& name : shard.second) {
        SAMEBITS_CHECK_AS(ValueError, file.tensors.contains(name), "it lacks the tensor {}", shown(name));
        tensors.insert(file.tensors.extract(name));
      }
    });
  }
  return tensors;
}

}  // namespace samebits::internal
