#include "samebits/runtime/profiler.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <map>
#include <nlohmann/json.hpp>
#include <system_error>

#include "samebits/core/check.h"

namespace samebits {
namespace {

std::string source_of(const OpEvent& event) {
  if (event.origin == nullptr) return "(recorded outside the profile)";
  const Origin& origin = *event.origin;
  return fmt::format("{}{}{}", origin.site.empty() ? origin.op : origin.site,
                     origin.backward_of.empty() ? "" : " (backward)", origin.tags.empty() ? "" : " in " + origin.tags);
}

}  // namespace

void Profiler::add(const OpEvent& event, bool is_kernel) noexcept {
  thread_local const std::int64_t thread = gettid();
  const std::lock_guard lock(mutex_);
  try {
    records_.push_back({event, is_kernel, thread});
  } catch (const std::bad_alloc&) {
    incomplete_ = true;
  }
}

std::vector<Profiler::Record> Profiler::records() const {
  const std::lock_guard lock(mutex_);
  SAMEBITS_CHECK_AS(OutOfMemoryError, !incomplete_, "profiler: out of memory after {} events", records_.size());
  return records_;
}

std::vector<Profiler::Row> Profiler::rows(GroupBy group_by) const {
  std::map<std::pair<std::string, std::string>, Row> groups;
  for (const Record& record : records()) {
    if (!record.is_kernel) continue;
    const Row blank{group_by == GroupBy::Source ? "" : record.event.name,
                    group_by == GroupBy::Kernel ? "" : source_of(record.event)};
    Row& row = groups.try_emplace({blank.kernel, blank.source}, blank).first->second;
    ++row.calls;
    row.seconds += std::chrono::duration<double>(record.event.end - record.event.begin).count();
  }
  std::vector<Row> result;
  result.reserve(groups.size());
  for (auto& group : groups) result.push_back(std::move(group.second));
  std::stable_sort(result.begin(), result.end(), [](const Row& a, const Row& b) { return a.seconds > b.seconds; });
  return result;
}

std::string Profiler::table(GroupBy group_by, std::size_t row_limit) const {
  std::vector<Row> shown = rows(group_by);
  Row total{fmt::format("total of {} rows", shown.size()), ""};
  for (const Row& row : shown) {
    total.calls += row.calls;
    total.seconds += row.seconds;
  }
  shown.resize(std::min(shown.size(), row_limit));
  shown.push_back(total);
  std::size_t width = 0;
  for (const Row& row : shown) width = std::max(width, row.kernel.size());

  std::string text = fmt::format("{:>10} {:>6} {:>7}  {:<{}}  source\n", "ms", "share", "calls", "kernel", width);
  for (const Row& row : shown) {
    text += fmt::format("{:10.3f} {:5.1f}% {:7}  {:<{}}  {}", row.seconds * 1e3,
                        total.seconds > 0 ? 100 * row.seconds / total.seconds : 0, row.calls, row.kernel, width,
                        row.source);
    text.erase(text.find_last_not_of(' ') + 1) += '\n';
  }
  return text;
}

void Profiler::export_chrome_trace(const std::filesystem::path& path) const {
  const auto microseconds = [](auto duration) { return std::chrono::duration<double, std::micro>(duration).count(); };
  const std::vector<Record> all = records();
  std::ofstream file(path);
  file << "{\"traceEvents\": [";
  for (const Record& record : all) {
    const OpEvent& event = record.event;
    nlohmann::json entry{{"name", event.name},
                         {"cat", record.is_kernel ? "kernel" : "op"},
                         {"ph", "X"},
                         {"ts", microseconds(event.begin - start_)},
                         {"dur", microseconds(event.end - event.begin)},
                         {"pid", getpid()},
                         {"tid", record.thread}};
    if (const Origin* origin = event.origin.get()) {
      entry["args"] = {
          {"op", origin->op}, {"source", origin->site}, {"tags", origin->tags}, {"backward_of", origin->backward_of}};
    }
    file << (&record == all.data() ? "\n" : ",\n")
         << entry.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
  }
  file << "\n]}\n";
  file.close();
  SAMEBITS_CHECK(file.good(), "export_chrome_trace: cannot write {}: {}", path.string(),
                 std::generic_category().message(errno));
}

}  // namespace samebits
