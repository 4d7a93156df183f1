// Compares two jobs of any rank counts.
//
// Each two ranks that have shards in common are compared on those shards and on all that lies outside shards, which
// covers every rank and every shard. Their reports are then merged.

#include <algorithm>
#include <charconv>
#include <cmath>
#include <filesystem>
#include <map>
#include <tuple>

#include "samebits/core/check.h"
#include "samebits/trace/diff.h"
#include "samebits/trace/report.h"

namespace samebits::trace {
namespace {

using Shards = std::set<std::int64_t>;

std::uint64_t rank_count_of(const std::string& path) {
  Reader reader(path);
  const auto* environment = std::get_if<Environment>(reader.next());
  if (environment == nullptr || !environment->entries.contains(kRanksEntry)) return 1;
  const std::string& text = environment->entries.at(kRanksEntry);
  std::uint64_t ranks = 0;
  std::from_chars(text.data(), text.data() + text.size(), ranks);
  SAMEBITS_CHECK(reader.header().rank < ranks, "{} is damaged: it claims to be rank {} of '{}'", path,
                 reader.header().rank, text);
  return ranks;
}

class TraceSet {
 public:
  explicit TraceSet(const std::string& path) : paths{path} {
    const std::uint64_t ranks = rank_count_of(path);
    const Header first = Reader(path).header();
    SAMEBITS_CHECK(ranks == 1 || first.rank == 0,
                   "{} is only rank {} of {}; give rank 0's file, which stands for the whole set", path, first.rank,
                   ranks);
    for (std::uint64_t rank = 1; rank < ranks; ++rank) {
      const std::string& own = paths.emplace_back(path_of_rank(path, rank));
      std::error_code ignored;
      SAMEBITS_CHECK(std::filesystem::exists(own, ignored),
                     "the set {} is incomplete: it has {} ranks, and {} is missing", path, ranks, own);
      const Header header = Reader(own).header();
      SAMEBITS_CHECK(header.rank == rank && rank_count_of(own) == ranks && header.detail.first == first.detail.first &&
                         header.detail.end == first.detail.end,
                     "{} is of another recording than {}: expected rank {} of {} with the same steps in detail", own,
                     path, rank, ranks);
    }
    for (const std::string& own : paths) check_unpack_limit(own);
  }

  void find_shards() {
    for (const std::string& path : paths) {
      Shards& own = shards.emplace_back();
      Reader reader(path);
      Shard shard;
      while (const Record* record = reader.next()) {
        if (read_shard_mark(*record, shard) && shard) own.insert(*shard);
      }
    }
  }

  Source source(std::size_t rank, const Shards& wanted) const {
    return {paths[rank],
            wanted.empty() && shards[rank].empty() ? nullptr : std::make_shared<ShardSelection>(paths[rank], wanted)};
  }

  std::vector<std::string> paths;
  std::vector<Shards> shards;
};

using RankPair = std::array<std::size_t, 2>;

// With the shards that they have in common. Ranks 0 come first, and a rank that shares none gets a partner too.
std::map<RankPair, Shards> pairs_of_ranks(const TraceSet& a, const TraceSet& b) {
  std::map<RankPair, Shards> pairs{{{0, 0}, {}}};
  std::multimap<std::int64_t, std::size_t> owners_in_b;
  for (std::size_t rank = 0; rank < b.paths.size(); ++rank) {
    for (const std::int64_t shard : b.shards[rank]) owners_in_b.emplace(shard, rank);
  }
  std::array<std::set<std::size_t>, 2> paired;
  for (std::size_t rank = 0; rank < a.paths.size(); ++rank) {
    for (const std::int64_t shard : a.shards[rank]) {
      for (auto [owner, end] = owners_in_b.equal_range(shard); owner != end; ++owner) {
        pairs[{rank, owner->second}].insert(shard);
        paired[kA].insert(rank);
        paired[kB].insert(owner->second);
      }
    }
  }
  const RankPair counts{a.paths.size(), b.paths.size()};
  for (const Side side : kSides) {
    for (std::size_t rank = 0; rank < counts[side]; ++rank) {
      RankPair pair{};
      pair[side] = rank;
      pair[other(side)] = rank < counts[other(side)] ? rank : 0;
      if (!paired[side].contains(rank)) pairs.try_emplace(pair);
    }
  }
  return pairs;
}

// The values of `keys` in a JSON object, as one text.
std::string key_of(const Json& object, std::initializer_list<const char*> keys) {
  std::string text;
  for (const char* key : keys) text += text_of(object[key]);
  return text;
}

class MergedReport {
 public:
  explicit MergedReport(RankPair counts) : counts_(counts) {}

  void add(RankPair ranks, Json report) {
    for (Json& origin : report["origins"]) {
      name_rank(ranks, origin);
      origins_.push_back(std::move(origin));
    }
    add_steps(report["steps"]);
    if (json_.is_null()) {
      json_ = std::move(report);
      return;
    }
    for (const char* count : {"unlisted_origins", "inherited", "matched", "within_tolerance"}) {
      json_[count] = json_[count].get<std::uint64_t>() + report[count].get<std::uint64_t>();
    }
    for (const char* list : {"problems", "notes"})
      append_new(list, report, [](const Json& row) { return text_of(row); });
    append_new("environment", report, [](const Json& row) { return key_of(row, {"name"}); });
    // What only rank 0 does, such as printing, is on one side only when it is compared with another rank.
    if ((ranks[kA] == 0) == (ranks[kB] == 0)) {
      append_new("harmless", report, [](const Json& row) { return key_of(row, {"run", "op", "file", "line"}); });
    }
    for (const char* side : kSideKeys) {
      Json& run = json_["runs"][side];
      const Json& member = report["runs"][side];
      if (run["complete"] == false || member["complete"] == true) continue;
      for (const char* field : {"complete", "status", "problem"}) run[field] = member[field];
    }
  }

  Json json() {
    std::vector<Json> origins = distinct_origins();
    const bool is_identical = origins.empty() && json_["problems"].empty();
    json_["identical"] = is_identical;
    json_["verdict"] = is_identical ? "identical" : origins.empty() ? "unknown" : "different";
    if (origins.size() > kMostListed) {
      json_["unlisted_origins"] = json_["unlisted_origins"].get<std::uint64_t>() + origins.size() - kMostListed;
      origins.resize(kMostListed);
    }
    json_["origins"] = std::move(origins);
    json_["steps"] = step_ranges();
    for (const Side side : kSides) json_["runs"][kSideKeys[side]]["ranks"] = counts_[side];
    return std::move(json_);
  }

 private:
  using StepRow = std::pair<std::string, bool>;  // the state, and whether it is detailed

  // An origin's rank is that in the job with more of them, unless the other has several and alone has the op.
  void name_rank(RankPair ranks, Json& origin) const {
    Side named = counts_[kB] > counts_[kA] ? kB : kA;
    for (const Side side : kSides) {
      if (origin["only_in"] == kSideKeys[side] && counts_[side] > 1) named = side;
    }
    origin["rank"] = ranks[named];
    origin["ranks"] = Json::array({ranks[named]});
  }

  template <class Key>
  void append_new(const char* list, const Json& report, Key key) {
    std::set<std::string> seen;
    for (const Json& row : json_[list]) seen.insert(key(row));
    for (const Json& row : report[list]) {
      if (seen.insert(key(row)).second) json_[list].push_back(row);
    }
  }

  void add_steps(const Json& ranges) {
    for (const Json& range : ranges) {
      const StepRow row{range["state"].get<std::string>(), range["detailed"].get<bool>()};
      for (auto step = range["first"].get<std::size_t>(); step <= range["last"].get<std::size_t>(); ++step) {
        if (step == steps_.size()) steps_.push_back(row);
        if (row.first == "different" || steps_[step].first == "same") steps_[step] = row;
      }
    }
  }

  Json step_ranges() const {
    Json ranges = Json::array();
    for (std::size_t step = 0; step < steps_.size(); ++step) {
      if (step == 0 || steps_[step] != steps_[step - 1]) {
        ranges.push_back(
            {{"first", step}, {"last", step}, {"state", steps_[step].first}, {"detailed", steps_[step].second}});
      }
      ranges.back()["last"] = step;
    }
    return ranges;
  }

  static bool is_same_collective(const Json& origin) {
    const Json &a = origin["a"], &b = origin["b"];
    return is_collective(a.value("kind", "")) && a["kind"] == b["kind"] && a["attributes"] == b["attributes"];
  }

  // What a rank that is not at fault sees: another result of the reduction or collective, or only another state.
  static bool may_be_inherited(const Json& origin) {
    const bool is_reduction = origin["a"]["kind"] == kReductionKind && origin["b"]["kind"] == kReductionKind;
    return origin["detailed"] == false || is_same_collective(origin) ||
           (is_reduction && origin["a"]["attributes"] == origin["b"]["attributes"]);
  }

  // Within a step: the forward ops outside shards, the shards, the rest, and last what a collective may have spread.
  static auto order_of(const Json& origin) {
    const Json& op = origin[origin["only_in"] == "b" ? "b" : "a"];
    const bool is_in_shard = !origin["shard"].is_null();
    int stage = is_in_shard ? 1 : op["phase"] == "forward" && !may_be_inherited(origin) ? 0 : 2;
    if (is_same_collective(origin)) stage = 3;
    return std::tuple(origin["step"].get<std::uint64_t>(), stage,
                      is_in_shard ? origin["shard"].get<std::int64_t>() : 0);
  }

  std::vector<Json> distinct_origins() {
    std::stable_sort(origins_.begin(), origins_.end(),
                     [](const Json& x, const Json& y) { return order_of(x) < order_of(y); });
    std::vector<Json> distinct;
    std::map<std::string, std::size_t> by_place;
    bool has_lasting = false;
    for (Json& origin : origins_) {
      if (has_lasting && may_be_inherited(origin)) continue;
      has_lasting = has_lasting || origin["lasting"] == true;
      std::string place = key_of(origin, {"cause", "only_in"});
      for (const char* side : kSideKeys) place += key_of(origin[side], {"kind", "phase", "file", "line"});
      const auto [entry, is_new] = by_place.try_emplace(place, distinct.size());
      if (is_new) {
        distinct.push_back(std::move(origin));
        continue;
      }
      // Shards are each compared once, and the rest for every pair of ranks.
      Json& first = distinct[entry->second];
      const auto before = first["count"].get<std::uint64_t>(), count = origin["count"].get<std::uint64_t>();
      first["count"] = origin["shard"].is_null() ? std::max(before, count) : before + count;
      if (origin["lasting"] == true) first["lasting"] = true;
      Json& ranks = first["ranks"];
      const bool is_listed = std::find(ranks.begin(), ranks.end(), origin["rank"]) != ranks.end();
      if (!is_listed && origin["step"] == first["step"]) ranks.push_back(origin["rank"]);
    }
    return distinct;
  }

  RankPair counts_;
  Json json_;
  std::vector<Json> origins_;
  std::vector<StepRow> steps_;
};

}  // namespace

std::string diff_as_json(const std::string& path_a, const std::string& path_b, std::optional<double> rtol) {
  SAMEBITS_CHECK_AS(ValueError, !rtol || (*rtol >= 0 && std::isfinite(*rtol)),
                    "expected a finite rtol of at least 0, got {}", *rtol);
  TraceSet a(path_a), b(path_b);
  if (a.paths.size() == 1 && b.paths.size() == 1) return text_of(compare_files({path_a}, {path_b}, rtol));
  a.find_shards();
  b.find_shards();
  MergedReport merged({a.paths.size(), b.paths.size()});
  for (const auto& [ranks, shards] : pairs_of_ranks(a, b)) {
    merged.add(ranks, compare_files(a.source(ranks[kA], shards), b.source(ranks[kB], shards), rtol));
  }
  return text_of(merged.json());
}

}  // namespace samebits::trace
