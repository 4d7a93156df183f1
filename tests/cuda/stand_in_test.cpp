// The stand-in is the only judge of the kernels without a GPU, so it must catch each fault that it claims to.

#include <numeric>
#include <set>

#include "cuda/fixture.h"

namespace samebits::cuda {
namespace {

std::vector<int> counting(int count) {
  std::vector<int> values(count);
  std::iota(values.begin(), values.end(), 0);
  return values;
}

TEST(StandIn, CatchesPlantedFaults) {
  const std::vector<std::pair<std::string_view, std::string_view>> planted{
      {"x[i + 1] = 0;", "thread 63 writes 4 bytes at"},
      {"x[i] = x[i - 1];", "out of bounds"},
      {"x[i] = *reinterpret_cast<int*>(64);", "not GPU memory"},
      {"if (i == 1) *reinterpret_cast<int4*>(x + 2) = make_int4(1, 2, 3, 4);", "misaligned"},
      {"if (i == 1) { const int2 pair = *reinterpret_cast<int2*>(x + 1); x[0] = pair.x; }", "misaligned"},
      {"__shared__ int s[64]; s[i] = i; x[i] = s[i ^ 32];", "no barrier between them"},
      {"__shared__ int s[64]; s[i] = i; x[i] = s[i ^ 1];", "no barrier between them"},
      {"__shared__ int s[64]; s[i] = i; __syncwarp(); x[i] = s[i ^ 32];", "no barrier between them"},
      {"__shared__ int s[64]; s[i] = i; __syncthreads(); x[i] = s[0]; s[i] = 0;", "no barrier between them"},
      {"__shared__ int s[12289]; if (i == 0) for (int& v : s) v = 0;", "more than 48 KB"},
      {"if (i != 40) __syncthreads();", "thread 40 has returned"},
      {"if (i < 32) __syncthreads();\nelse __syncthreads();", "but thread 32 waits at a barrier in line"},
      {"if (i != 7) x[i] = __shfl_xor_sync(~0U, i, 1);", "thread 7 has returned"},
      {"x[i] = __any_sync(1, i);", "not in its own mask"}};
  stand_in_library();
  std::vector<Source> sources;
  sources.reserve(planted.size());
  for (const auto& [statements, message] : planted) sources.push_back(kernel_of(statements));
  const std::vector<KernelPtr> kernels = load(sources, {});
  for (std::size_t i = 0; i < planted.size(); ++i) {
    const std::string failure = failure_of([&] { run_on(*kernels[i], counting(64)); });
    EXPECT_CONTAINS(failure.substr(0, failure.find("The kernel")), std::string(planted[i].second)) << planted[i].first;
    STAND_IN(set)("fault", 0);
  }
}

TEST(StandIn, RunsBarriersShufflesVotesAndAtomics) {
  stand_in_library();
  const KernelPtr kernel = load_one(R"(
    __shared__ int s[64], total, unwritten;
    s[i] = x[i];
    if (i == 0) total = 0;
    __syncthreads();
    int sum = s[63 - i];
    for (int half = 16; half > 0; half /= 2) sum += __shfl_xor_sync(~0U, sum, half);
    atomicAdd(&total, i);
    const int down = __shfl_down_sync(~0U, i, 3, 8), up = __shfl_up_sync(~0U, i, 2), third = __shfl_sync(~0U, i, 3, 16);
    const int votes = __ballot_sync(~0U, i % 16 == 1), count = __syncthreads_count(i < 5);
    const int results[] = {sum, total, down, up, third, votes, count, unwritten};
    x[i] = results[i % 8];)");
  const std::vector<int> results = run_on(*kernel, counting(64));
  EXPECT_EQ(std::vector(results.begin(), results.begin() + 8), (std::vector{1520, 2016, 5, 1, 3, 0x20002, 5, -1}));
  EXPECT_EQ(std::vector(results.end() - 8, results.end()), (std::vector{496, 2016, 61, 57, 51, 0x20002, 5, -1}));
}

TEST(StandIn, KeepsMemoryPoisonedHiddenAndFreed) {
  stand_in_library();
  BufferPtr fresh = allocate(8);
  EXPECT_EQ(download_ints(*fresh), (std::vector{-1, -1}));
  const volatile std::byte* address = fresh->data();
  GTEST_FLAG_SET(death_test_style, "fast");
  EXPECT_EXIT(std::exit(static_cast<int>(*address)), testing::KilledBySignal(SIGSEGV), "");

  fresh.reset();
  launch_on(*load_one("x[i] += 3;"), {}, const_cast<std::byte*>(address));
  EXPECT_CONTAINS(failure_of(synchronize), "freed");
  STAND_IN(set)("fault", 0);
}

TEST(StandIn, EnforcesTheLimitsOfALaunch) {
  stand_in_library();
  const KernelPtr kernel = load_one("x[i] += 3;");
  const BufferPtr x = allocate(4096);
  for (const Grid& grid : {Grid{{1, 65536, 1}, 1}, Grid{{1U << 31, 1, 1}, 1}, Grid{{1, 1, 1}, 1025}}) {
    EXPECT_CONTAINS(failure_of([&] { launch_on(*kernel, grid, x->data()); }), "CUDA_ERROR_INVALID_VALUE");
  }
  launch_on(*kernel, {.threads = 257}, x->data());
  EXPECT_CONTAINS(failure_of(synchronize), "bounded to 256");
  STAND_IN(set)("fault", 0);
  launch(*kernel, {}, std::array<std::byte, 12>{});
  EXPECT_CONTAINS(failure_of(synchronize), "12 bytes of parameters for a kernel that takes 8");
  STAND_IN(set)("fault", 0);
}

TEST(StandIn, VariesTheOrderOfThreadsAndBlocks) {
  stand_in_library();
  const KernelPtr last_writer = load_one("x[0] = blockIdx.x; x[1] = threadIdx.x / 32; x[2] = threadIdx.x % 32;");
  const BufferPtr x = allocate(12);
  std::array<std::set<int>, 3> seen;
  for (int launches = 0; launches < 20; ++launches) {
    launch_on(*last_writer, {{3, 1, 1}, 96}, x->data());
    for (std::size_t i = 0; i < seen.size(); ++i) seen[i].insert(download_ints(*x)[i]);
  }
  for (const std::set<int>& values : seen) EXPECT_GT(values.size(), 1);
}

}  // namespace
}  // namespace samebits::cuda
