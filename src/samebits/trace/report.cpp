// Puts a comparison's outcome into JSON.

#include "samebits/trace/report.h"

#include <algorithm>
#include <optional>
#include <set>
#include <utility>

#include "samebits/trace/difference.h"
#include "samebits/trace/excerpt.h"
#include "samebits/trace/json.h"
#include "samebits/trace/origins.h"
#include "samebits/trace/report_runs.h"
#include "samebits/trace/values/ending.h"
#include "samebits/trace/wording.h"

namespace samebits::trace {
namespace {

constexpr int kReportVersion = 1;
constexpr std::size_t kOriginsWithGraphs = 20;

std::vector<std::int64_t> index_in(const Shape& shape, std::int64_t position) {
  std::vector<std::int64_t> index(shape.size());
  for (std::size_t dim = shape.size(); dim-- > 0; position /= shape[dim]) index[dim] = position % shape[dim];
  return index;
}

// Whether one run trains with an optimizer, and the other by hand.
bool has_steps_in_one_run_only(const Runs& runs) {
  return std::any_of(kSides.begin(), kSides.end(), [&](Side side) {
    return runs[side].trains_without_steps && !runs[other(side)].overview.steps.empty();
  });
}

class Report {
 public:
  Report(Runs& runs, const Analysis& analysis, const Outcome& outcome, std::optional<double> rtol)
      : runs_(runs),
        rtol_(rtol),
        analysis_(analysis),
        outcome_(outcome),
        origins_(std::span(outcome.origins).first(std::min(outcome.origins.size(), kMostListed))),
        harmless_(std::span(outcome.harmless).first(std::min(outcome.harmless.size(), kMostListed))),
        excerpts_{Excerpt(runs[kA]), Excerpt(runs[kB])} {
    for (std::size_t i = 0; i < origins_.size(); ++i) {
      const Finding& origin = origins_[i];
      spellings_.push_back(origin.tree ? analysis.terms.spell(*origin.values, *origin.tree) : std::nullopt);
      for (const Side side : kSides) want(side, i);
    }
    for (const HarmlessOps& ops : harmless_) excerpts_[ops.side].want(ops.first);
    if (outcome.parting) want(*outcome.parting);
    if (!origins_.empty() || outcome.within_tolerance > 0) {
      depth_step_ = origins_.empty() ? runs.detail.first : origins_[0].step;
      depth_ = distances_by_depth(analysis, runs, depth_step_);
    }
    for (const DepthPoint& point : depth_) excerpts_[kA].want(point.op);
    for (Excerpt& excerpt : excerpts_) excerpt.read();
  }

  Json json() {
    const bool is_identical = origins_.empty() && outcome_.problems.empty();
    Json json;
    json["version"] = kReportVersion;
    json["identical"] = is_identical;
    json["verdict"] = is_identical ? "identical" : origins_.empty() ? "unknown" : "different";
    json["problems"] = outcome_.problems;
    // Runs that agree across versions are identical all the same.
    if (const auto problem = numerics_problem(runs_); problem && !origins_.empty())
      json["problems"].push_back(*problem);
    json["rtol"] = rtol_ ? Json(*rtol_) : Json();
    json["ending"] = ending_json(analysis_, runs_, rtol_, outcome_.outputs);
    json["resume"] = resume_json(runs_, outcome_);
    json["steps_merged"] = runs_[kA].overview.merged_steps + runs_[kB].overview.merged_steps > 0;
    json["origins"] = Json::array();
    for (std::size_t i = 0; i < origins_.size(); ++i) json["origins"].push_back(origin_json(i));
    json["unlisted_origins"] = outcome_.origins.size() - origins_.size();
    json["inherited"] = outcome_.inherited;
    json["matched"] = outcome_.matched;
    json["within_tolerance"] = outcome_.within_tolerance;
    json["harmless"] = Json::array();
    for (const HarmlessOps& ops : harmless_) {
      Json row = {
          {"run", kSideKeys[ops.side]}, {"step", analysis_.node(ops.side, ops.first).step}, {"count", ops.count}};
      row.update(brief_json(ops.side, ops.first));
      json["harmless"].push_back(std::move(row));
    }
    json["environment"] = environment_differences(runs_);
    json["steps"] = step_ranges(runs_, outcome_.origins);
    json["hyper_parameters"] = origins_.empty() ? Json() : hyper_parameters_json(runs_, origins_[0].step);
    json["generators_part"] = step_where_generators_part(runs_);
    json["distances"] = distances_json();
    json["notes"] = Json::array();
    for (const Side side : kSides) {
      const Json run = json_of(runs_[side].overview);
      for (Json note : run["notes"]) {
        note["run"] = kSideKeys[side];
        json["notes"].push_back(std::move(note));
      }
      json["runs"][kSideKeys[side]] = run;
    }
    return json;
  }

 private:
  std::vector<Index> graph_of(Side side, std::size_t i) const {
    const Index op = origins_[i].ops[side];
    return i < kOriginsWithGraphs && op != kNone ? ops_around(runs_[side], op) : std::vector<Index>();
  }

  void want(Side side, std::size_t i) {
    Excerpt& excerpt = excerpts_[side];
    if (origins_[i].ops[side] != kNone) excerpt.want_with_operands(origins_[i].ops[side]);
    if (origins_[i].values) excerpt.want_value((*origins_[i].values)[side]);
    for (const Index node : graph_of(side, i)) excerpt.want(node);
    if (!spellings_[i]) return;
    for (const Index term : spellings_[i]->terms[side]) excerpt.want_value(term);
    for (const Index node : spellings_[i]->scalars[side]) excerpt.want(node);
  }

  Json brief_json(Side side, Index node) const {
    const Op& op = excerpts_[side].op(node);
    Json json = {{"op", name_of(op)}};
    json.update(json_of(op.site));
    return json;
  }

  void want(const Parting& parting) {
    for (const Side side : kSides) {
      for (const Index op : parting.between[side]) excerpts_[side].want(op);
      for (const std::optional<Pair>& values : {parting.agreed, parting.differing}) {
        if (values) excerpts_[side].want_value((*values)[side]);
      }
    }
  }

  const Parting* parting_of(const Finding& origin) const {
    const std::optional<Parting>& parting = outcome_.parting;
    return parting && origin.ops == Pair{parting->blame[kA].op, parting->blame[kB].op} ? &*parting : nullptr;
  }

  // Two values that stand for each other, with the ops that made them.
  Json values_json(std::optional<Pair> values, std::optional<double> distance) const {
    if (!values) return {};
    Json json = {{"relative", distance ? Json(*distance) : Json()}};
    for (const Side side : kSides) {
      json[kSideKeys[side]] = brief_json(side, runs_.producers(*values)[side]);
      json[kSideKeys[side]]["value"] = json_of(excerpts_[side].summary((*values)[side]), runs_[side].reader);
    }
    return json;
  }

  // Each line once, with its first op.
  Json lines_json(Side side, std::span<const Index> ops) const {
    Json lines = Json::array();
    std::set<std::uint64_t> seen;
    for (const Index op : ops) {
      if (seen.insert(analysis_.node(side, op).site).second) lines.push_back(brief_json(side, op));
    }
    return lines;
  }

  Json distances_json() {
    Json depth = Json::array();
    for (const DepthPoint& point : depth_) {
      depth.push_back(brief_json(kA, point.op));
      depth.back()["relative"] = point.distance;
    }
    const bool differ = !origins_.empty() || outcome_.within_tolerance > 0;
    return {
        {"step", depth_step_}, {"depth", depth}, {"steps", differ ? distances_by_step(runs_, rtol_) : Json::array()}};
  }

  Json op_json(Side side, std::size_t i) const {
    const Finding& origin = origins_[i];
    const Run& run = runs_[side];
    const Index node = origin.ops[side];
    if (node == kNone) {
      const std::vector<StepEnd>& steps = run.overview.steps;
      Op end;
      end.role = Role::State;
      end.kind = origin.step < steps.size() ? "optimizer step" : "end of run";
      if (!steps.empty()) end.site = steps[std::min<std::size_t>(origin.step, steps.size() - 1)].site;
      return json_of(end, run.begin_of(origin.step + 1), origin.step, run.reader);
    }
    Json json = json_of(excerpts_[side].op(node), node, run.nodes[node].step, run.reader);
    for (const Index value : spellings_[i] ? spellings_[i]->terms[side] : run.operands(node)) {
      json["operands"].push_back(json_of(excerpts_[side].summary(value), run.reader));
    }
    return json;
  }

  Json difference_json(const Finding& origin) {
    const std::optional<Difference> difference = origin.values ? measure(runs_, *origin.values) : std::nullopt;
    if (!difference) return {};
    const Shape& shape = excerpts_[kA].summary((*origin.values)[kA]).shape;
    Json json;
    json["elements"] = difference->elements;
    json["of"] = numel(shape);
    json["index"] = index_in(shape, difference->worst);
    for (const Side side : kSides) json[kSideKeys[side]] = difference->text[side];
    json["ulp"] = difference->ulp ? Json(*difference->ulp) : Json();
    json["relative"] = difference->relative;
    json["first_index"] = index_in(shape, difference->first);
    return json;
  }

  std::string terms_text(Side side, const Terms::Spelling& spelling) const {
    std::string text;
    auto scalar = spelling.scalars[side].begin();
    for (const char letter : spelling.text[side]) {
      if (letter != '#') {
        text += letter;
        continue;
      }
      const std::string& attribute = excerpts_[side].op(*scalar++).attributes;
      text += attribute.substr(attribute.find('=') + 1);
    }
    return text;
  }

  const char* state_of(Side side, Index node, const Finding& origin) const {
    if (node == origin.ops[side] && origin.only_in != other(side)) return "origin";
    const Index partner = analysis_.pairing.partner(side, node);
    if (partner == kNone) return "one-sided";
    return runs_.first_difference(pair_of(side, node, partner)) ? "different" : "same";
  }

  Json graph_json(Side side, std::size_t i) const {
    const std::vector<Index> nodes = graph_of(side, i);
    Json graph = Json::array();
    for (const Index node : nodes) {
      const Op& op = excerpts_[side].op(node);
      std::vector<Index> inputs;
      for (const Index operand : runs_[side].operands(node)) {
        const Index producer = runs_[side].values[operand].producer;
        if (std::binary_search(nodes.begin(), nodes.end(), producer)) inputs.push_back(producer);
      }
      const Shape shape = op.outputs.empty() ? Shape() : op.outputs[0].shape;
      Json json = brief_json(side, node);
      json["index"] = node;
      json["attributes"] = op.attributes;
      json["shape"] = std::vector(shape.begin(), shape.end());
      json["inputs"] = inputs;
      json["state"] = state_of(side, node, origins_[i]);
      graph.push_back(std::move(json));
    }
    return graph;
  }

  Json origin_json(std::size_t i) {
    const Finding& origin = origins_[i];
    const auto record = [&](Side side) {
      return origin.ops[side] == kNone ? nullptr : &excerpts_[side].op(origin.ops[side]);
    };
    const Parting* parting = parting_of(origin);
    Json json;
    json["step"] = origin.step;
    json["rank"] = runs_[kA].overview.header.rank;
    json["ranks"] = Json::array({json["rank"]});
    const Side acting = origin.only_in.value_or(kA);
    const Shard shard = origin.ops[acting] != kNone ? runs_[acting].shard_of(origin.ops[acting]) : std::nullopt;
    json["shard"] = shard ? Json(*shard) : Json();
    json["cause"] = to_string(origin.cause);
    json["detail"] = explain(runs_, origin, {record(kA), record(kB)}, parting);
    json["count"] = origin.count;
    json["detailed"] = origin.cause != Cause::Undetailed;
    json["only_in"] = origin.only_in ? Json(kSideKeys[*origin.only_in]) : Json();
    json["lasting"] = origin.fate == Fate::Lasts || origin.step >= runs_.whole_steps;
    for (const Side side : kSides) {
      json[kSideKeys[side]] = op_json(side, i);
      json[kSideKeys[side]]["rank"] = runs_[side].overview.header.rank;
      json[kSideKeys[side]]["between"] = parting != nullptr ? lines_json(side, parting->between[side]) : Json::array();
    }
    json["difference"] = difference_json(origin);
    json["agreed"] = parting != nullptr ? values_json(parting->agreed, parting->agreed_distance) : Json();
    json["differing"] = parting != nullptr ? values_json(parting->differing, parting->differing_distance) : Json();
    // Elements are compared in their own order, which says nothing if the values' axes are in another.
    if (parting != nullptr && !json["difference"].is_null() &&
        json["difference"]["relative"] != json["differing"]["relative"]) {
      json["difference"] = Json();
    }
    json["terms"] = Json();
    for (const Side side : kSides) {
      if (spellings_[i]) json["terms"][kSideKeys[side]] = terms_text(side, *spellings_[i]);
      json["graph"][kSideKeys[side]] = graph_json(side, i);
    }
    return json;
  }

  Runs& runs_;
  std::optional<double> rtol_;
  const Analysis& analysis_;
  const Outcome& outcome_;
  std::span<const Finding> origins_;
  std::span<const HarmlessOps> harmless_;
  std::array<Excerpt, 2> excerpts_;
  std::vector<std::optional<Terms::Spelling>> spellings_;
  std::uint64_t depth_step_ = 0;
  std::vector<DepthPoint> depth_;
};

}  // namespace

Json compare_files(const Source& a, const Source& b, std::optional<double> rtol) {
  auto runs = std::make_unique<Runs>(a, b);
  if (const std::optional<Join> join = find_join(*runs)) {
    std::vector<StepEnd> skipped = (*runs)[other(join->resumed)].overview.steps;
    skipped.resize(join->step);
    runs.reset();  // before the same is loaded again
    runs = std::make_unique<Runs>(a, b, Runs::Steps::Kept, join, skipped);
  } else if (has_steps_in_one_run_only(*runs)) {
    runs.reset();
    runs = std::make_unique<Runs>(a, b, Runs::Steps::Merged);
  }
  const Analysis analysis(*runs);
  const Outcome outcome = find_origins(analysis, *runs, rtol);
  return Report(*runs, analysis, outcome, rtol).json();
}

}  // namespace samebits::trace
