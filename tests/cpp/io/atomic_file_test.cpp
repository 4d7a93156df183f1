#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <thread>
#include <vector>

#include "io/fixture.h"
#include "samebits/io/file.h"

namespace samebits::testing {
namespace {

using internal::AtomicFile;
using Staging = AtomicFile::Staging;

class Replacing : public InFolder, public ::testing::WithParamInterface<Staging> {
 protected:
  static void replace(const fs::path& target, const std::string& contents) {
    AtomicFile file(target, GetParam());
    file.append(std::as_bytes(std::span(contents)));
    file.commit();
  }
};

TEST_P(Replacing, ShowsNothingBeforeTheCommit) {
  replace(path, "old");
  {
    AtomicFile file(path, GetParam());
    file.append(std::as_bytes(std::span("new")));
    EXPECT_EQ(contents_of(path), "old");
  }
  EXPECT_EQ(contents_of(path), "old");
  EXPECT_EQ(entry_count(), 1);
}

TEST_P(Replacing, AKilledWriterLeavesNothingThatLasts) {
  replace(path, "old");
  for (int i = 0; i < 3; ++i) {
    const pid_t child = fork();
    if (child == 0) {
      AtomicFile file(path, GetParam());
      file.append(std::as_bytes(std::span("new")));
      raise(SIGKILL);
    }
    int status = 0;
    ASSERT_EQ(waitpid(child, &status, 0), child);
    ASSERT_TRUE(WIFSIGNALED(status));
  }
  EXPECT_EQ(contents_of(path), "old");
  EXPECT_LE(entry_count(), 2);
  replace(path, "new");
  EXPECT_EQ(contents_of(path), "new");
  EXPECT_EQ(entry_count(), 1);
}

TEST_P(Replacing, RunningOutOfRoomKeepsTheOldFile) {
  replace(path, "old");
  rlimit before = {};
  ASSERT_EQ(getrlimit(RLIMIT_FSIZE, &before), 0);
  const rlimit small = {1000, before.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  ASSERT_EQ(setrlimit(RLIMIT_FSIZE, &small), 0);
  int code = 0;
  try {
    replace(path, std::string(5000, 'x'));
  } catch (const FileError& error) {
    code = error.code();
  }
  setrlimit(RLIMIT_FSIZE, &before);
  std::signal(SIGXFSZ, handler);
  EXPECT_EQ(code, EFBIG);
  EXPECT_EQ(contents_of(path), "old");
  EXPECT_EQ(entry_count(), 1);
}

TEST_P(Replacing, WritersOfOnePathDoNotMix) {
  constexpr std::size_t kSize = 20000;
  std::vector<std::thread> writers;
  for (const char letter : {'a', 'b', 'c'}) {
    writers.emplace_back([&, letter] {
      for (int i = 0; i < 15; ++i) {
        replace(path, std::string(kSize, letter));
        const std::string seen = contents_of(path);
        EXPECT_TRUE(seen == std::string(kSize, seen[0]));
      }
    });
  }
  for (std::thread& writer : writers) writer.join();
  EXPECT_EQ(entry_count(), 1);
}

TEST_P(Replacing, KeepsLinksAndPermissions) {
  const fs::path target = folder / std::string(255, 'n');
  fs::create_symlink(target.filename(), path);
  replace(path, "through a dangling link");
  constexpr fs::perms kMode = fs::perms::owner_read | fs::perms::owner_write | fs::perms::group_write;
  fs::permissions(target, kMode);
  replace(path, "again");
  EXPECT_TRUE(fs::is_symlink(path));
  EXPECT_EQ(contents_of(target), "again");
  EXPECT_EQ(fs::status(target).permissions(), kMode);
}

TEST_P(Replacing, RefusesWhatIsNoFile) {
  fs::create_symlink("file", path);
  for (const fs::path& target : {path, folder, folder / "absent" / "file", folder / "absent" / "", fs::path()}) {
    EXPECT_THROW(replace(target, "x"), FileError) << target;
  }
  EXPECT_THROW(replace(folder / std::string("a\0b", 3), "x"), ValueError);
  EXPECT_EQ(entry_count(), 1);
}

INSTANTIATE_TEST_SUITE_P(AtomicFile, Replacing, ::testing::Values(Staging::Unnamed, Staging::Named));

}  // namespace
}  // namespace samebits::testing
