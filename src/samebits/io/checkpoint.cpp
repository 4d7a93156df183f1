#include "samebits/io/checkpoint.h"

#include <cstdio>
#include <set>

#include "samebits/core/check.h"
#include "samebits/core/float_environment.h"
#include "samebits/core/thread_state.h"
#include "samebits/distributed/random_streams.h"
#include "samebits/io/checkpoint_file.h"
#include "samebits/io/part_codec.h"
#include "samebits/io/trainable_tensors.h"

namespace samebits {
namespace internal {
namespace {

void check_part_names(const CheckpointParts& parts) {
  std::set<std::string_view> names;
  for (const auto& part : parts) {
    const std::string& name = part.first;
    SAMEBITS_CHECK_AS(ValueError, !name.empty() && name.find('/') == std::string::npos,
                      "expected a part's name to be neither empty nor hold a slash, got {}", shown(name));
    SAMEBITS_CHECK_AS(ValueError, names.insert(name).second, "the part {} is given twice", shown(name));
  }
}

Json values_to_json(const CheckpointValues& values) {
  Json object = Json::object();
  for (const auto& [name, value] : values) {
    const auto* real = std::get_if<double>(&value);
    object[name] =
        real != nullptr ? real_to_json(*real) : std::visit([](const auto& plain) { return Json(plain); }, value);
  }
  return object;
}

CheckpointValue value_from_json(const std::string& name, const Json& value) {
  if (value.is_boolean()) return value.get<bool>();
  if (value.is_string()) return value.get<std::string>();
  if (value.is_number_float() || value.contains("float")) return real_from_json(value);
  SAMEBITS_CHECK_AS(
      ValueError, value.is_number_integer() && !(value.is_number_unsigned() && value.get<std::uint64_t>() > INT64_MAX),
      "C++ reads a bool, an int64, a double or a string as the value {}, got {}", shown(name), shown(value));
  return value.get<std::int64_t>();
}

void check_keys(std::string_view what, const Json& saved, const Json& present, bool strict) {
  for (const auto& item : present.items()) {
    SAMEBITS_CHECK_AS(ValueError, saved.contains(item.key()), "the checkpoint lacks the {} {}", what,
                      shown(item.key()));
  }
  for (const auto& item : saved.items()) {
    SAMEBITS_CHECK_AS(ValueError, !strict || present.contains(item.key()),
                      "the checkpoint has the {} {}, which this run lacks", what, shown(item.key()));
  }
}

void check_settings(const Json& saved, const Json& present, bool strict) {
  check_keys("setting", saved, present, strict);
  for (const auto& item : present.items()) check_same(item.key(), saved[item.key()], item.value());
}

void prepare_part(const std::string& name, const PartCodec& codec, const Json& record, const TensorsByName& all,
                  Restoration& restoration) try {
  const std::string prefix = name + "/";
  TensorsByName own;
  for (auto entry = all.lower_bound(prefix); entry != all.end() && entry->first.starts_with(prefix); ++entry) {
    own.emplace(entry->first.substr(prefix.size()), entry->second);
  }
  check_same("the kind", field(record, "kind"), codec.kind());
  codec.prepare(record, own, restoration);
} catch (const OutOfMemoryError&) {
  throw;
} catch (const Error& error) {
  fail<ValueError>("part {}: {}", shown(name), error.what());
}

TrainableTensors trainable_of(const CheckpointParts& parts) {
  TrainableTensors tensors;
  for (const auto& [name, part] : parts) tensors[name] = part.codec().trainable();
  return tensors;
}

CheckpointFile collect_checkpoint(const CheckpointParts& parts, const CheckpointValues& values,
                                  const CheckpointValues& settings) {
  check_part_names(parts);
  const FloatEnvironmentGuard environment;
  CheckpointFile file;
  Json state{{"parts", Json::object()},
             {"values", values_to_json(values)},
             {"settings", values_to_json(settings)},
             {"shard_streams", distributed::internal::process_streams().taken()},
             {"default_generator", Json::object()}};
  CheckpointPart(default_generator()).codec().save(state["default_generator"], file.tensors);
  for (const auto& [name, part] : parts) {
    TensorsByName own;
    part.codec().save(state["parts"][name] = {{"kind", part.codec().kind()}}, own);
    for (const auto& [key, tensor] : own) file.tensors.emplace(fmt::format("{}/{}", name, key), tensor);
  }
  try {
    file.state = state.dump();
    save_trainable(trainable_of(parts), file);
  } catch (const Json::type_error&) {
    fail<ValueError>("expected names, values and settings in UTF-8");
  }
  return file;
}

// Every part that spans ranks checks that they agree, and the last decides who writes.
void write_as_arranged(const CheckpointParts& parts, FunctionRef<void()> write) {
  const PartCodec* last = nullptr;
  for (const auto& part : parts) {
    if (!part.second.codec().spans_ranks()) continue;
    if (last != nullptr) last->write_once([] {});
    last = &part.second.codec();
  }
  last != nullptr ? last->write_once(write) : write();
}

CheckpointValues restore_checkpoint(const CheckpointFile& file, const CheckpointParts& parts,
                                    const CheckpointValues& settings, bool strict) {
  constexpr Json::value_t kObject = Json::value_t::object;
  check_part_names(parts);
  const FloatEnvironmentGuard environment;
  const Json state = parse_json_object(file.state, "the state");
  check_settings(field(state, "settings", kObject), values_to_json(settings), strict);
  const Json& records = field(state, "parts", kObject);
  Json names = Json::object();
  for (const auto& part : parts) names[part.first] = true;
  check_keys("part", records, names, strict);

  CheckpointValues values;
  for (const auto& item : field(state, "values", kObject).items()) {
    values.emplace(item.key(), value_from_json(item.key(), item.value()));
  }
  Restoration restoration;
  restoration.strict = strict;
  const std::int64_t streams = state.contains("shard_streams") ? count_field(state, "shard_streams") : 0;
  restoration.steps.emplace_back([streams] { distributed::internal::process_streams().restore(streams); });
  CheckpointPart(default_generator()).codec().prepare(field(state, "default_generator"), {}, restoration);
  for (const auto& [name, part] : parts) prepare_part(name, part.codec(), records[name], file.tensors, restoration);
  restoration.steps.push_back(prepare_trainable(trainable_of(parts), file));

  // Nothing is computed from here on, so nothing can run out of memory or be interrupted half way.
  const runtime::EvaluationPause pause;
  restoration.writes.commit();
  for (const auto& step : restoration.steps) step();
  return values;
}

}  // namespace
}  // namespace internal

void save_checkpoint(const CheckpointParts& parts, const std::filesystem::path& path, const CheckpointValues& values,
                     const CheckpointValues& settings) {
  internal::write_as_arranged(parts, [&] {
    internal::CheckpointFile file;
    internal::with_file_named("save_checkpoint", path,
                              [&] { file = internal::collect_checkpoint(parts, values, settings); });
    internal::write_checkpoint_file(file, path);
  });
}

CheckpointValues load_checkpoint(const CheckpointParts& parts, const std::filesystem::path& path,
                                 const CheckpointValues& settings, bool strict) {
  const InferenceModeGuard writable_later(false);
  const internal::CheckpointFile file = internal::read_checkpoint_file(path);
  CheckpointValues values;
  internal::with_file_named("load_checkpoint", path,
                            [&] { values = internal::restore_checkpoint(file, parts, settings, strict); });
  std::fputs(internal::take_numerics_notice(path, file.numerics).c_str(), stderr);
  return values;
}

}  // namespace samebits
