#include "samebits/backend/cuda/driver/disk_cache.h"

#include <sys/wait.h>
#include <unistd.h>

#include <fstream>
#include <sstream>

#include "cuda/fixture.h"
#include "samebits/backend/cuda/driver/pass_record.h"

namespace samebits::cuda {
namespace {

namespace fs = std::filesystem;
using testing::internal::CaptureStderr;
using testing::internal::GetCapturedStderr;

constexpr KernelKey kKey{"NVRTC 13.0", "sm_90", "--fmad=false", "a.h 2\n;;", "x + 3"};
// The checksum is XXH3-128 of the lines before it.
constexpr std::string_view kVersion1Sample =
    "samebits kernel 1\ncompiler 10\nNVRTC 13.0\narchitecture 5\nsm_90\noptions 12\n--fmad=false\nheaders 8\na.h "
    "2\n;;\n"
    "source 5\nx + 3\nimage 5\neight\nac1e2d43f6dedd4fdb078a3c95501d14\n";

std::uint64_t one_hash(std::string_view) { return 0; }

class DiskCacheTest : public testing::Test {
 protected:
  fs::path only_entry() const { return fs::directory_iterator(folder.path)->path(); }
  std::ptrdiff_t file_count() const { return std::distance(fs::directory_iterator(folder.path), {}); }
  static KernelKey with_source(std::string_view source) {
    KernelKey key = kKey;
    key.source = source;
    return key;
  }

  ScratchFolder folder;
  DiskCache cache{folder.path, 1 << 20};
};

TEST_F(DiskCacheTest, WritesAndReadsVersion1) {
  EXPECT_EQ(cache.find(kKey), std::nullopt);
  cache.insert(kKey, "eight");
  std::ostringstream written;
  written << std::ifstream(only_entry()).rdbuf();
  EXPECT_EQ(written.str(), kVersion1Sample);
  EXPECT_EQ(cache.find(kKey), "eight");
}

TEST_F(DiskCacheTest, ComparesTheWholeKeyWhenEveryHashIsEqual) {
  const DiskCache colliding(folder.path, 1 << 20, one_hash);
  colliding.insert(kKey, "eight");
  for (const auto part :
       {&KernelKey::compiler, &KernelKey::architecture, &KernelKey::options, &KernelKey::headers, &KernelKey::source}) {
    KernelKey other = kKey;
    other.*part = "x * 3";
    EXPECT_EQ(colliding.find(other), std::nullopt);
  }
  EXPECT_EQ(colliding.find(kKey), "eight");
  colliding.insert(with_source("x * 3"), "fifteen");
  EXPECT_EQ(colliding.find(with_source("x * 3")), "fifteen");
  EXPECT_EQ(colliding.find(kKey), std::nullopt);
}

TEST_F(DiskCacheTest, AnotherBuildMissesAndSaysWhy) {
  cache.insert(kKey, "eight");
  KernelKey other = kKey;
  other.headers = "a.h 1\n;";
  EXPECT_EQ(cache.find(other), std::nullopt);
  EXPECT_EQ(cache.explain_miss(other), "its entry has the headers of another build of samebits");
  other.compiler = "NVRTC 13.1";
  EXPECT_EQ(cache.explain_miss(other), "its entry has compiler 'NVRTC 13.0', not 'NVRTC 13.1'");
  cache.insert(other, "nine");
  EXPECT_EQ(cache.find(kKey), "eight");
}

TEST_F(DiskCacheTest, WarnsOfEveryCutAndEveryFlippedByte) {
  cache.insert(kKey, "eight");
  const fs::path entry = only_entry();
  for (std::size_t i = 0; i < kVersion1Sample.size(); ++i) {
    std::string flipped(kVersion1Sample);
    flipped[i] ^= 1;
    for (const std::string& damaged :
         {flipped, flipped.substr(0, i), flipped.substr(0, i) + "99999999999999999999\n"}) {
      std::ofstream(entry) << damaged;
      CaptureStderr();
      EXPECT_EQ(cache.find(kKey), std::nullopt);
      EXPECT_CONTAINS(GetCapturedStderr(), entry.native() + " is damaged");
    }
  }
}

TEST_F(DiskCacheTest, AReadOnlyFolderServesAndWarnsOnce) {
  const auto use_read_only = [&] {
    cache.insert(kKey, "eight");
    fs::permissions(only_entry(), fs::perms{0444});
    fs::permissions(folder.path, fs::perms{0555});
    constexpr uid_t kNobody = 65534;  // as root may write anywhere
    EXPECT_TRUE(geteuid() != 0 || seteuid(kNobody) == 0);
    cache.insert(with_source("a"), "1");
    cache.insert(with_source("b"), "2");
    EXPECT_EQ(cache.find(kKey), "eight");
    EXPECT_EQ(file_count(), 1);
  };
  EXPECT_IN_NEW_PROCESS("^samebits: warning: cannot write[^\n]*Permission denied[^\n]*\n$", use_read_only());
  fs::permissions(folder.path, fs::perms::owner_all);
}

TEST_F(DiskCacheTest, DropsTheLeastRecentlyUsedAndNothingForeign) {
  const DiskCache small(folder.path, 2500);
  const std::string image(1000, '.');
  const fs::path abandoned = folder.path / "0123456789abcdef-0123456789abcdef-XXXXXX.kernel-staged";
  const fs::path foreign = folder.path / "mine.kernel";
  std::ofstream(abandoned) << image;
  std::ofstream(foreign) << image << image << image;
  small.insert(with_source("a"), image);
  small.insert(with_source("b"), image);
  for (const auto& file : fs::directory_iterator(folder.path))
    fs::last_write_time(file, file.last_write_time() - std::chrono::hours(2));
  EXPECT_TRUE(small.find(with_source("a")));
  small.insert(with_source("c"), image);
  small.insert(with_source("too large"), image + image + image);
  small.trim();
  EXPECT_TRUE(small.find(with_source("a")) && small.find(with_source("c")) && fs::exists(foreign));
  EXPECT_EQ(file_count(), 3);
}

TEST_F(DiskCacheTest, ProcessesNeverSeeAPartOfAnEntry) {
  const auto race = [&] {
    const DiskCache small(folder.path, 250'000);
    const std::array<pid_t, 2> children{fork(), fork()};
    for (int round = 0; round < 150; ++round) {
      const std::string source(1, static_cast<char>('a' + round % 3));
      const std::string image(100'000, source[0]);
      EXPECT_EQ(small.find(with_source(source)).value_or(image), image);
      small.insert(with_source(source), image);
      small.trim();
    }
    for (int status = 0; wait(&status) > 0;) EXPECT_EQ(status, 0);
    EXPECT_TRUE(children[0] >= 0 && children[1] >= 0);
  };
  EXPECT_IN_NEW_PROCESS("^$", race());
  EXPECT_LE(file_count(), 2);
}

TEST_F(DiskCacheTest, RefusesABadSize) {
  EXPECT_IN_NEW_PROCESS("SAMEBITS_CUDA_CACHE_MB: expected a whole number of megabytes, or 0 for no cache, got '1G'",
                        setenv("SAMEBITS_CUDA_CACHE_MB", "1G", 1),
                        std::fputs(failure_of<ValueError>(DiskCache::from_environment).c_str(), stderr));
}

TEST_F(DiskCacheTest, KeepsARecordOfFormat1ThatMustMatchWhole) {
  const std::string sample =
      "samebits gpu self-test 1\nuuid 0a1b\ngpu NVIDIA H100\ndriver CUDA 13.0, libcuda.so.580.65.06 of 9 bytes\n"
      "compiler NVRTC 13.0 of 8 bytes for sm_90\noptions --fmad=false\ntest 00ff\n";
  const PassRecord record{
      "0a1b",         "NVIDIA H100", "CUDA 13.0, libcuda.so.580.65.06 of 9 bytes", "NVRTC 13.0 of 8 bytes for sm_90",
      "--fmad=false", "00ff"};
  const DiskCache cache(folder.path, 1000, one_hash);
  const auto accepts = [&](const std::string& text) {
    std::ofstream(folder.path / "0000000000000000.selftest") << text;
    return cache.has_record(record.uuid, record.text());
  };
  EXPECT_TRUE(accepts(sample));
  EXPECT_FALSE(accepts(sample + "more\n"));
  EXPECT_FALSE(accepts(sample.substr(0, sample.size() - 1)));
  EXPECT_FALSE(accepts(std::string(sample).replace(sample.find('1'), 1, "2")));
  cache.write_record(record.uuid, record.text());
  cache.trim();
  EXPECT_TRUE(cache.has_record(record.uuid, sample));
  EXPECT_EQ(file_count(), 1);
}

}  // namespace
}  // namespace samebits::cuda
