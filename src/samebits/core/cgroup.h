#pragma once

// The limits that Linux's control groups, version 1 or 2, put on a process. Containers and job schedulers set them.

#include <cstddef>
#include <limits>
#include <string>

namespace samebits {

// Each is its type's largest value if nothing limits it.
struct CgroupLimits {
  int processors = std::numeric_limits<int>::max();  // the CPU quota, rounded up
  std::size_t memory_bytes = std::numeric_limits<std::size_t>::max();
};

// The tightest limits of a process's own groups and of their ancestors, as far as those are mounted here. `process` is
// its name in /proc. Every path is looked up under `root`. A file that is missing or makes no sense sets no limit.
CgroupLimits read_cgroup_limits(const std::string& process = "self", const std::string& root = "");

}  // namespace samebits
