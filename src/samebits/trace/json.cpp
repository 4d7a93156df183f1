#include "samebits/trace/json.h"

#include "samebits/core/check.h"
#include "samebits/trace/diff.h"

namespace samebits::trace {
namespace {

constexpr std::string_view kRoleNames[] = {"compute", "move",   "constant", "data",  "weights", "random",
                                           "carried", "opaque", "output",   "state", "variable"};
constexpr std::string_view kPhaseNames[] = {"forward", "backward", "update"};

}  // namespace

std::string text_of(const Json& json) { return json.dump(-1, ' ', true, Json::error_handler_t::replace); }

const std::string& name_of(const Op& op) { return op.name.empty() ? op.kind : op.name; }

Json json_of(const Site& site) {
  Json json = {{"file", site.file}, {"line", site.line}, {"module", site.module}, {"class", site.module_class}};
  json["library"] = site.library_file.empty() ? Json() : Json{{"file", site.library_file}, {"line", site.library_line}};
  return json;
}

Json json_of(const Summary& summary, const Reader& reader) {
  Json json;
  json["hash"] = to_string(summary.hash);
  json["dtype"] = info(summary.type).name;
  json["shape"] = std::vector(summary.shape.begin(), summary.shape.end());
  json["min"] = summary.statistics.min;
  json["max"] = summary.statistics.max;
  json["mean"] = summary.statistics.mean;
  json["not_finite"] = summary.statistics.not_finite;
  json["kept"] = reader.has_elements(summary.hash);
  return json;
}

Json json_of(const Op& op, std::uint64_t index, std::uint64_t step, const Reader& reader) {
  Json json;
  json["op"] = name_of(op);
  json.update(json_of(op.site));
  json["index"] = index;
  json["step"] = step;
  json["kind"] = op.kind;
  json["attributes"] = op.attributes;
  json["role"] = kRoleNames[static_cast<int>(op.role)];
  json["phase"] = kPhaseNames[static_cast<int>(op.phase)];
  json["replay"] = op.replay;
  json["seed"] = op.seed;
  json["operands"] = Json::array();
  json["outputs"] = Json::array();
  for (const Summary& output : op.outputs) json["outputs"].push_back(json_of(output, reader));
  return json;
}

Json json_of(const Overview& overview) {
  Json json;
  json["path"] = overview.path;
  json["rank"] = overview.header.rank;
  json["ranks"] = 1;
  json["steps"] = overview.steps.size() - overview.first_step + overview.merged_steps;
  json["first_step"] = overview.first_step;
  json["ops"] = overview.ops;
  json["complete"] = overview.problem.empty();
  json["status"] = overview.status;
  json["problem"] = overview.problem.empty() ? Json() : Json(overview.problem);
  json["environment"] = overview.environment.entries;
  json["notes"] = Json::array();
  for (const auto& [step, note] : overview.notes) {
    json["notes"].push_back({{"step", step}, {"text", note.text}, {"file", note.site.file}, {"line", note.site.line}});
  }
  return json;
}

std::string overview_as_json(const std::string& path) {
  check_unpack_limit(path);
  Reader reader(path);
  Overview overview(path, reader);
  while (const Record* record = reader.next()) overview.add(*record);
  overview.finish(reader);
  return text_of(json_of(overview));
}

std::string ops_as_json(const std::string& path) {
  check_unpack_limit(path);
  Reader reader(path);
  Json ops = Json::array();
  std::vector<std::pair<std::size_t, std::size_t>> places;  // of each value: its op and output
  std::uint64_t step = 0;
  while (const Record* record = reader.next()) {
    if (std::holds_alternative<StepEnd>(*record)) ++step;
    const Op* op = std::get_if<Op>(record);
    if (op == nullptr) continue;
    Json json = json_of(*op, ops.size(), step, reader);
    json["inputs"] = Json::array();
    for (const ValueId id : op->operands) {
      const auto [producer, output] = places[id - 1];
      json["operands"].push_back(ops[producer]["outputs"][output]);
      json["inputs"].push_back(producer);
    }
    for (std::size_t i = 0; i < op->outputs.size(); ++i) places.emplace_back(ops.size(), i);
    ops.push_back(std::move(json));
  }
  return text_of(ops);
}

std::optional<std::string> kept_elements(const std::string& path, const std::string& hash) {
  constexpr std::size_t kHalf = 16;
  SAMEBITS_CHECK_AS(ValueError, hash.size() == 2 * kHalf && hash.find_first_not_of("0123456789abcdef") == hash.npos,
                    "expected a hash of 32 hexadecimal digits, got {}", hash);
  const Hash wanted{std::stoull(hash.substr(0, kHalf), nullptr, 16), std::stoull(hash.substr(kHalf), nullptr, 16)};
  Reader reader(path);
  while (reader.next() != nullptr) {
  }
  return reader.elements(wanted);
}

}  // namespace samebits::trace
