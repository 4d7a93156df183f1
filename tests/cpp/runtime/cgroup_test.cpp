// The limits of control groups, read from made-up copies of /proc and /sys.

#include "samebits/core/cgroup.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <string>
#include <utility>

#include "samebits/core/launcher.h"

namespace samebits::testing {
namespace {

class Cgroups : public ::testing::Test {
 protected:
  ~Cgroups() override { std::filesystem::remove_all(root); }

  void write(const std::string& path, const std::string& text) const {
    const std::filesystem::path file = root + path;
    std::filesystem::create_directories(file.parent_path());
    std::ofstream(file) << text << '\n';
  }
  void mount_version_2(const std::string& part = "/") const {
    write("/proc/self/mountinfo", "22 1 8:1 / / rw - ext4 /dev/sda1 rw\n30 22 0:26 " + part +
                                      " /cg rw,nosuid shared:4 master:1 - cgroup2 cgroup2 rw,nsdelegate");
  }
  void expect_limits(const CgroupLimits& expected) const {
    const CgroupLimits found = read_cgroup_limits("self", root);
    EXPECT_EQ(found.processors, expected.processors);
    EXPECT_EQ(found.memory_bytes, expected.memory_bytes);
  }

  const std::string root = std::filesystem::temp_directory_path() / ("samebits cgroups " + std::to_string(getpid()));
};

TEST_F(Cgroups, Version2TakesTheTightestOfAGroupAndItsAncestors) {
  mount_version_2();
  write("/proc/self/cgroup", "0::/pods/pod:1/job");
  write("/cg/pods/cpu.max", "800000 100000");
  write("/cg/pods/memory.max", "3000");
  write("/cg/pods/pod:1/cpu.max", "125000 50000");
  write("/cg/pods/pod:1/memory.max", "max");
  write("/cg/pods/pod:1/job/cpu.max", "max 100000");
  write("/cg/pods/pod:1/job/memory.max", "5000");
  write("/cg/pods/pod:2/cpu.max", "100000 100000");
  write("/cg/pods/pod:1/job/child/memory.max", "1");
  expect_limits({3, 3000});
  write("/cg/pods/pod:1/job/cpu.max", "1000 100000");
  write("/cg/pods/pod:1/job/memory.max", "2000");
  expect_limits({1, 2000});
}

TEST_F(Cgroups, Version1HasAPathForEachController) {
  write("/proc/self/mountinfo",
        "31 22 0:27 / /cg/cpuset rw - cgroup cgroup rw,cpuset\n"
        "32 22 0:28 / /cg/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct\n"
        "33 22 0:29 / /cg/the\\040memory rw - cgroup none rw,memory\n"
        "34 22 0:30 / /cg/unified rw - cgroup2 cgroup2 rw");
  write("/proc/self/cgroup", "5:name=systemd:/\n4:memory:/b/job\n3:cpuset:/b\n2:cpu,cpuacct:/a/job\n0::/");
  for (const auto& [group, quota] : {std::pair{"", "-1"}, {"/a", "400000"}, {"/a/job", "-1"}, {"/b", "100000"}}) {
    write(std::string("/cg/cpu,cpuacct") + group + "/cpu.cfs_quota_us", quota);
    write(std::string("/cg/cpu,cpuacct") + group + "/cpu.cfs_period_us", "100000");
  }
  write("/cg/the memory/memory.limit_in_bytes", "9223372036854771712");
  write("/cg/the memory/a/memory.limit_in_bytes", "1000");
  write("/cg/the memory/b/job/memory.limit_in_bytes", "7000");
  expect_limits({4, 7000});
}

TEST_F(Cgroups, AContainerSeesItsOwnGroupAtTheMountPoint) {
  write("/cg/cpu.max", "200000 100000");
  write("/cg/job/memory.max", "4000");
  mount_version_2("/docker/abc");
  write("/proc/self/cgroup", "0::/docker/abc/job");
  expect_limits({2, 4000});
  mount_version_2();  // with a cgroup namespace
  write("/proc/self/cgroup", "0::/job");
  expect_limits({2, 4000});
  write("/proc/self/cgroup", "0::/");
  expect_limits({.processors = 2});
}

TEST_F(Cgroups, Version1TellsAContainerOfItsAncestorsMemoryLimit) {
  write("/proc/self/mountinfo", "33 22 0:29 /pod/abc /cg ro - cgroup cgroup rw,memory");
  write("/proc/self/cgroup", "4:memory:/pod/abc");
  write("/cg/memory.limit_in_bytes", "9223372036854771712");
  write("/cg/memory.stat", "cache 12\nhierarchical_memory_limit 6000\nhierarchical_memsw_limit 5000");
  expect_limits({.memory_bytes = 6000});
}

TEST_F(Cgroups, AMountOfOtherGroupsSetsNoLimit) {
  write("/cg/memory.max", "4000");
  mount_version_2("/docker/abc");
  write("/proc/self/cgroup", "0::/docker/abcd");
  expect_limits({});
  mount_version_2();
  write("/proc/self/cgroup", "0::/../outside");
  expect_limits({});
}

TEST_F(Cgroups, MissingOrSenselessFilesSetNoLimit) {
  expect_limits({});
  mount_version_2();
  write("/proc/self/cgroup", "0::/job");
  for (const char* text : {"", "many", "0 0", "-5 100000", "99999999999999999999999 1"}) {
    write("/cg/job/cpu.max", text);
    write("/cg/job/memory.max", text);
    expect_limits({});
  }
  write("/cg/job/cpu.max", "9223372036854775807 1");
  write("/cg/cpu.max", "100000 0");
  expect_limits({});
}

TEST_F(Cgroups, RanksShareTheirLaunchersQuotaButNotTheirOwn) {
  EXPECT_EQ(share_of_processors(64, 64, 4, root), 16);
  mount_version_2();
  write("/proc/self/cgroup", "0::/job/rank");
  write("/proc/" + std::to_string(getppid()) + "/cgroup", "0::/job");
  write("/cg/job/cpu.max", "1200000 100000");
  EXPECT_EQ(share_of_processors(64, 64, 1, root), 12);
  EXPECT_EQ(share_of_processors(8, 64, 1, root), 8);
  EXPECT_EQ(share_of_processors(64, 64, 4, root), 3);
  EXPECT_EQ(share_of_processors(2, 64, 4, root), 2);
  EXPECT_EQ(share_of_processors(64, 64, 20, root), 1);
  write("/cg/job/cpu.max", "max 100000");
  write("/cg/job/rank/cpu.max", "600000 100000");
  EXPECT_EQ(share_of_processors(64, 64, 4, root), 6);
}

}  // namespace
}  // namespace samebits::testing
