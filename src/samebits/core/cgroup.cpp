#include "samebits/core/cgroup.h"

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <fstream>
#include <optional>
#include <sstream>
#include <vector>

namespace samebits {
namespace {

// A line of /proc/self/mountinfo.
struct Mount {
  std::string root;  // the part of the hierarchy that is mounted; in a container often its own group
  std::string point;
  std::string type;
  std::string options;  // for version 1, with the controllers
};

// mountinfo writes a space, a tab, a newline or a backslash as a backslash and three octal digits.
std::string unescape_mount_path(std::string path) {
  for (std::size_t at = path.find('\\'); at != std::string::npos && at + 3 < path.size();
       at = path.find('\\', at + 1)) {
    int code = 0;
    std::from_chars(path.data() + at + 1, path.data() + at + 4, code, 8);
    path.replace(at, 4, 1, static_cast<char>(code));
  }
  return path;
}

std::vector<Mount> read_cgroup_mounts(const std::string& path) {
  std::vector<Mount> mounts;
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    const std::size_t separator = line.find(" - cgroup");
    if (separator == std::string::npos) continue;
    Mount& mount = mounts.emplace_back();
    std::string skipped;
    std::istringstream(line) >> skipped >> skipped >> skipped >> mount.root >> mount.point;
    std::istringstream(line.substr(separator)) >> skipped >> mount.type;
    mount.options = line.substr(line.rfind(' ') + 1);
    mount.root = unescape_mount_path(mount.root);
    mount.point = unescape_mount_path(mount.point);
  }
  return mounts;
}

// `controllers` is a hierarchy's field in /proc/PID/cgroup, such as "cpu,cpuacct". Version 2 leaves it empty.
bool mounts_hierarchy(const Mount& mount, const std::string& controllers) {
  if (controllers.empty()) return mount.type == "cgroup2";
  const std::string first = controllers.substr(0, controllers.find(','));
  return ("," + mount.options + ",").find("," + first + ",") != std::string::npos;
}

// The folders of a group and of its ancestors under a mount, each with a final slash. There are none if the group lies
// elsewhere. Both paths are relative to this process's cgroup namespace, so either may start with "/..".
std::vector<std::string> folders_of_group(const Mount& mount, const std::string& group) {
  const auto with_slash = [](const std::string& path) { return path.ends_with('/') ? path : path + '/'; };
  const std::string root = with_slash(mount.root), path = with_slash(group);
  if (!path.starts_with(root) || path.substr(root.size()).starts_with("../")) return {};
  std::vector<std::string> folders;
  for (std::size_t end = root.size() - 1; end != std::string::npos; end = path.find('/', end + 1)) {
    folders.push_back(with_slash(mount.point) + path.substr(root.size(), end + 1 - root.size()));
  }
  return folders;
}

// Nothing for "max" and for -1, which both mean no limit.
std::optional<std::int64_t> read_positive(std::istream& file) {
  std::int64_t value = 0;
  if (file >> value && value > 0) return value;
  return std::nullopt;
}

void tighten_processors(CgroupLimits& limits, std::istream& quota_file, std::istream& period_file) {
  const std::optional<std::int64_t> quota = read_positive(quota_file), period = read_positive(period_file);
  if (!quota || !period) return;
  limits.processors = static_cast<int>(std::min<std::int64_t>(limits.processors, (*quota - 1) / *period + 1));
}

void tighten_memory(CgroupLimits& limits, std::istream& file) {
  if (const std::optional<std::int64_t> bytes = read_positive(file)) {
    limits.memory_bytes = std::min(limits.memory_bytes, static_cast<std::size_t>(*bytes));
  }
}

void tighten_by_version_1(CgroupLimits& limits, const std::string& folder) {
  std::ifstream quota(folder + "cpu.cfs_quota_us"), period(folder + "cpu.cfs_period_us");
  tighten_processors(limits, quota, period);
  std::ifstream memory(folder + "memory.limit_in_bytes"), statistics(folder + "memory.stat");
  tighten_memory(limits, memory);
  // This one also covers the ancestors that a container does not see.
  for (std::string word; statistics >> word;) {
    if (word == "hierarchical_memory_limit") tighten_memory(limits, statistics);
  }
}

void tighten_by_version_2(CgroupLimits& limits, const std::string& folder) {
  std::ifstream quota_and_period(folder + "cpu.max"), memory(folder + "memory.max");
  tighten_processors(limits, quota_and_period, quota_and_period);
  tighten_memory(limits, memory);
}

}  // namespace

CgroupLimits read_cgroup_limits(const std::string& process, const std::string& root) {
  CgroupLimits limits;
  const std::vector<Mount> mounts = read_cgroup_mounts(root + "/proc/self/mountinfo");
  std::ifstream memberships(root + "/proc/" + process + "/cgroup");
  std::string id, controllers, group;
  while (std::getline(memberships, id, ':') && std::getline(memberships, controllers, ':') &&
         std::getline(memberships, group)) {
    const auto tighten = controllers.empty() ? tighten_by_version_2 : tighten_by_version_1;
    for (const Mount& mount : mounts) {
      if (!mounts_hierarchy(mount, controllers)) continue;
      for (const std::string& folder : folders_of_group(mount, group)) tighten(limits, root + folder);
    }
  }
  return limits;
}

}  // namespace samebits
