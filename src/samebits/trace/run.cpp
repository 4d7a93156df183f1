#include "samebits/trace/run.h"

#include <algorithm>
#include <numeric>
#include <unordered_set>

#include "samebits/core/check.h"

namespace samebits::trace {
namespace {

// The most moves, such as two transposes, that are recognised as leading back to where they began.
constexpr int kLongestDetour = 4;
constexpr std::size_t kLongestKeptAttributes = 256;

std::uint64_t hash_of_text(std::string_view text) {
  return text.empty() ? 0 : hash_bytes(std::as_bytes(std::span(text))).low;
}

// Without its folder, since one script may lie elsewhere on another machine.
std::uint64_t hash_of_file_name(std::string_view path) { return hash_of_text(path.substr(path.rfind('/') + 1)); }

Algebra algebra_of(const Op& op) {
  constexpr std::string_view kFolds[] = {"sum", "mean", "prod", "norm", "linalg_vector_norm"};
  constexpr std::pair<std::string_view, Algebra> kArithmetic[] = {{"add", Algebra::Add},
                                                                  {"sub", Algebra::Sub},
                                                                  {"mul", Algebra::Mul},
                                                                  {"div", Algebra::Div},
                                                                  {"square", Algebra::Square}};
  if (op.role != Role::Compute || op.outputs.size() != 1 || op.operands.empty()) return Algebra::None;
  if (std::find(std::begin(kFolds), std::end(kFolds), op.kind) != std::end(kFolds)) return Algebra::Fold;
  const bool is_one_scalar = op.attributes.starts_with("other=") && op.attributes.find(',') == std::string::npos;
  if (!op.attributes.empty() && !is_one_scalar) return Algebra::None;
  for (const auto& [kind, algebra] : kArithmetic) {
    if (kind == op.kind) return algebra;
  }
  return Algebra::None;
}

}  // namespace

void Overview::add(const Record& record) {
  if (const Op* op = std::get_if<Op>(&record)) {
    if (!is_sink(op->role) && op->role != Role::Carried) ++ops;
  } else if (const auto* entries = std::get_if<Environment>(&record)) {
    for (const auto& [name, value] : entries->entries) environment.entries[name] = value;
    environment.entries.erase(kShardEntry);
  } else if (const auto* note = std::get_if<Note>(&record)) {
    notes.emplace_back(steps.size(), *note);
  } else if (const auto* step = std::get_if<StepEnd>(&record)) {
    steps.push_back({step->state, step->site, step->training});
  } else if (const auto* end = std::get_if<RunEnd>(&record)) {
    status = end->status;
  }
}

void Overview::finish(const Reader& reader) {
  problem = reader.problem();
  if (problem.empty() && status != 0) {
    problem = fmt::format("{} is incomplete: the program failed with status {}", path, status);
  }
}

Index Run::value_of(Index node) const {
  if (is_sink(nodes[node].role)) return operands(node)[0];
  return nodes[node].output_count > 0 ? nodes[node].first_output : kNone;
}

Index Run::begin_of(std::uint64_t step) const {
  const auto is_earlier = [&](const Node& node) { return node.step < step; };
  return static_cast<Index>(std::partition_point(nodes.begin(), nodes.end(), is_earlier) - nodes.begin());
}

Shard Run::shard_of(Index node) const {
  const auto has_begun = [&](const auto& start) { return start.first <= node; };
  const auto next = std::partition_point(shard_starts_.begin(), shard_starts_.end(), has_begun);
  return next == shard_starts_.begin() ? std::nullopt : std::prev(next)->second;
}

void Run::list_users() {
  first_user_.assign(nodes.size() + 1, 0);
  for (const Index value : operands_) ++first_user_[values[value].producer];
  std::partial_sum(first_user_.begin(), first_user_.end(), first_user_.begin());
  users_.resize(operands_.size());
  for (auto node = static_cast<Index>(nodes.size()); node-- > 0;) {
    for (const Index value : operands(node)) users_[--first_user_[values[value].producer]] = node;
  }
}

void Run::find_training_without_steps(std::span<const std::string> labels) {
  const auto is_backward = [](const Node& node) { return node.phase == Phase::Backward; };
  if (!overview.steps.empty() || std::none_of(nodes.begin(), nodes.end(), is_backward)) return;
  std::vector<bool> is_from_gradient(nodes.size());
  for (Index op = 0; op < nodes.size(); ++op) {
    is_from_gradient[op] = nodes[op].phase != Phase::Forward;
    for (const Index operand : operands(op)) {
      if (is_from_gradient[values[operand].producer]) is_from_gradient[op] = true;
    }
  }
  const auto is_trained = [&](const Named& tensor) -> bool { return is_from_gradient[tensor.sink]; };
  // A program without modules holds its weights in plain variables, which then have gradients.
  if (weights.empty()) {
    std::unordered_set<std::string_view> names;
    for (const Named& variable : variables) names.insert(labels[variable.label]);
    const auto is_weight = [&](const Named& x) { return is_trained(x) && names.contains(labels[x.label] + ".grad"); };
    std::copy_if(variables.begin(), variables.end(), std::back_inserter(weights), is_weight);
    std::erase_if(variables, is_weight);
    for (const Named& weight : weights) nodes[weight.sink].is_weight = true;
  }
  trains_without_steps = std::any_of(weights.begin(), weights.end(), is_trained);
}

Runs::Runs(const Source& source_a, const Source& source_b, Steps steps, std::optional<Join> joined,
           std::span<const StepEnd> skipped)
    : join(joined), runs_{Run(source_a), Run(source_b)}, steps_(steps) {
  if (join) {
    Overview& resumed = runs_[join->resumed].overview;
    resumed.first_step = join->step;
    resumed.steps.assign(skipped.begin(), skipped.end());
    for (std::uint64_t* bound : {&resumed.header.detail.first, &resumed.header.detail.end}) {
      *bound += std::min(join->step, StepRange().end - *bound);
    }
  }
  const Overview &a = runs_[kA].overview, &b = runs_[kB].overview;
  detail = {std::max(a.header.detail.first, b.header.detail.first), std::min(a.header.detail.end, b.header.detail.end)};
  ContentIds ids;
  for (const Side side : kSides) load(side, ids);

  whole_steps = std::min(a.steps.size(), b.steps.size());
  has_state = whole_steps > 0;
  // A finished run's tail is comparable only with another tail.
  const auto ends_here = [&](const Overview& run) { return run.problem.empty() && run.steps.size() == whole_steps; };
  const auto goes_on = [&](const Overview& run) { return run.steps.size() > whole_steps; };
  if (ends_here(a) && ends_here(b)) {
    ++whole_steps;
  } else {
    has_partial_step = !(ends_here(a) && goes_on(b)) && !(ends_here(b) && goes_on(a));
  }
}

void Runs::load(Side side, ContentIds& ids) {
  Run& run = runs_[side];
  while (const Record* record = run.reader.next()) {
    const auto* end = std::get_if<StepEnd>(record);
    if (end != nullptr && steps_ == Steps::Merged) {
      ++run.overview.merged_steps;
      continue;
    }
    if (end != nullptr) add_gradients(side, *end, ids);
    run.overview.add(*record);
    if (Shard shard; read_shard_mark(*record, shard)) run.shard_starts_.emplace_back(run.nodes.size(), shard);
    if (const Op* op = std::get_if<Op>(record)) add_op(side, *op, ids);
  }
  run.overview.finish(run.reader);
  run.list_users();
  run.find_training_without_steps(labels);
}

void Runs::add_gradients(Side side, const StepEnd& end, ContentIds& ids) {
  const auto step = static_cast<Index>(runs_[side].overview.steps.size());
  if (!detail.contains(step)) return;
  for (const Gradient& gradient : end.gradients) {
    const Index value = value_with(side, content_of(gradient.hash, ids));
    if (value != kNone) runs_[side].gradients.push_back({value, label_of(gradient.label), step});
  }
}

std::string_view Runs::text(std::uint64_t hash) const {
  const auto found = texts_.find(hash);
  return found != texts_.end() ? found->second : std::string_view();
}

Index Runs::label_of(const std::string& label) {
  const auto [entry, is_new] = label_ids_.try_emplace(label, static_cast<Index>(labels.size()));
  if (is_new) labels.push_back(label);
  return entry->second;
}

Index Runs::content_of(const Hash& hash, ContentIds& ids) {
  // Half of the hash finds a candidate, and the whole confirms it.
  for (std::uint64_t key = hash.low;; key = mix(key, hash.high)) {
    const Index content = ids.at(key, static_cast<Index>(hashes_.size()));
    if (content == hashes_.size()) {
      hashes_.push_back(hash);
      statistics_.emplace_back();
      latest_.push_back({kNone, kNone});
    }
    if (hashes_[content] == hash) return content;
  }
}

void Runs::add_op(Side side, const Op& op, ContentIds& ids) {
  Run& run = runs_[side];
  const std::size_t step = run.overview.steps.size();
  constexpr std::size_t kMostItems = kNone / 4;
  SAMEBITS_CHECK(std::max({run.nodes.size(), run.values.size(), run.operands_.size(), step}) < kMostItems,
                 "{} has too many ops to compare; record fewer steps in detail", run.overview.path);
  Node node;
  node.step = static_cast<Index>(step);
  node.phase = op.phase;
  node.site = op.site.line == 0 ? 0 : mix(hash_of_file_name(op.site.file), op.site.line);
  node.is_weight = op.role == Role::Variable && op.name == kWeightsName;
  node.is_in_library = op.site.library_line != 0;
  if (node.is_in_library)
    node.site = mix(mix(node.site, hash_of_file_name(op.site.library_file)), op.site.library_line);
  node.first_operand = static_cast<Index>(run.operands_.size());
  node.first_output = static_cast<Index>(run.values.size());
  node.output_count = static_cast<Index>(op.outputs.size());
  const bool is_read = (op.role == Role::Output && (!join || step >= join->step)) || op.role == Role::Variable;
  const bool is_merged_away = op.role == Role::State && steps_ == Steps::Merged;
  node.role = (detail.contains(step) && !is_merged_away) || is_read ? op.role : Role::Carried;
  has_outputs = has_outputs || op.role == Role::Output;
  if (node.role != Role::Carried) {
    node.kind = hash_of_text(op.kind);
    node.attributes = hash_of_text(op.attributes);
    texts_.try_emplace(node.kind, op.kind);
    if (op.role == Role::Compute && op.attributes.size() <= kLongestKeptAttributes)
      texts_.try_emplace(node.attributes, op.attributes);
    node.algebra = algebra_of(op);
    node.operand_count = static_cast<Index>(op.operands.size());
    for (const ValueId id : op.operands) run.operands_.push_back(static_cast<Index>(id - 1));
  }
  const auto index = static_cast<Index>(run.nodes.size());
  for (const Summary& output : op.outputs) {
    const Index content = content_of(output.hash, ids);
    latest_[content][side] = static_cast<Index>(run.values.size());
    statistics_[content] = output.statistics;
    const auto shape = std::accumulate(output.shape.begin(), output.shape.end(), std::uint64_t{0}, mix);
    shapes_.try_emplace(shape, output.shape);
    run.values.push_back({shape, numel(output.shape), content, index, output.type});
  }
  run.nodes.push_back(node);
  if (node.role == Role::State || node.role == Role::Variable) {
    auto& list = node.role == Role::State ? run.state : node.is_weight ? run.weights : run.variables;
    list.push_back({run.value_of(index), label_of(op.site.module), node.step, index});
  } else if (node.role == Role::Random || (node.role == Role::Data && !op.seed.empty())) {
    run.draws.push_back({index, hash_of_text(op.seed), op.generator});
  }
  if (node.output_count != 1) return;
  for (const Index operand : run.operands(index)) {
    if (run.values[operand].content == run.values.back().content) run.nodes.back().passes_on = operand;
  }
  Index move = index;
  for (int back = 0; back < kLongestDetour && run.nodes.back().passes_on == kNone; ++back) {
    if (run.nodes[move].role != Role::Move || run.nodes[move].operand_count != 1) break;
    const Index earlier = run.operands(move)[0];
    if (run.values[earlier].content == run.values.back().content) run.nodes.back().passes_on = earlier;
    move = run.values[earlier].producer;
  }
}

std::optional<Pair> Runs::first_difference(Pair nodes) const {
  const Node &a = runs_[kA].nodes[nodes[kA]], &b = runs_[kB].nodes[nodes[kB]];
  const Index count = is_sink(a.role) && is_sink(b.role) ? 1 : std::min(a.output_count, b.output_count);
  for (Index i = 0; i < count; ++i) {
    const Pair values{runs_[kA].value_of(nodes[kA]) + i, runs_[kB].value_of(nodes[kB]) + i};
    if (!equal(values)) return values;
  }
  return std::nullopt;
}

}  // namespace samebits::trace
