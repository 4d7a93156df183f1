#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include <fstream>
#include <numeric>
#include <thread>

#include "cuda/fixture.h"
#include "samebits/backend/cuda/driver/compiler.h"
#include "samebits/backend/cuda/driver/nvrtc_search.h"
#include "samebits/ops/elementwise/arithmetic.h"
#include "samebits/ops/shape/creation.h"
#include "samebits/runtime/devices.h"

namespace samebits::cuda {
namespace {

void add_three_to_five() { EXPECT_EQ(run_on(*load_one("x[i] += 3;"), {5}), std::vector{8}); }

void print_why_unavailable() {
  std::fputs(why_unavailable().c_str(), stderr);
  EXPECT_EQ(failure_of([] { allocate(4); }), "CUDA is not available: " + why_unavailable());
}

TEST(Driver, SaysWhatIsMissing) {
  EXPECT_IN_NEW_PROCESS("finds no GPU with CUDA_VISIBLE_DEVICES='7'", setenv("CUDA_VISIBLE_DEVICES", "7", 1),
                        STAND_IN(fail)("cuInit", api::kNoDevice, 0, 1), print_why_unavailable());
  EXPECT_IN_NEW_PROCESS("toolkit's stub", STAND_IN(fail)("cuInit", api::kStubLibrary, 0, 1), print_why_unavailable());
  EXPECT_IN_NEW_PROCESS("cuInit failed with CUDA error 803", STAND_IN(fail)("cuInit", 803, 0, 1),
                        print_why_unavailable());
  EXPECT_IN_NEW_PROCESS("too old: it is for CUDA 11.8", STAND_IN(set)("driver_version", 11080),
                        print_why_unavailable());
  EXPECT_IN_NEW_PROCESS("capability 6.1, and 7.0", STAND_IN(set)("architecture", 61), print_why_unavailable());
  EXPECT_IN_NEW_PROCESS("no stream-ordered", STAND_IN(set)("pools_supported", 0), print_why_unavailable());
  EXPECT_IN_NEW_PROCESS("SAMEBITS_NVRTC: .*/nowhere/libnvrtc.so", stand_in_library(),
                        setenv("SAMEBITS_NVRTC", "/nowhere/libnvrtc.so", 1), print_why_unavailable());
  EXPECT_IN_NEW_PROCESS("is NVRTC 13.0, expected one from 12 to the driver's CUDA 12",
                        STAND_IN(set)("driver_version", 12040),
                        setenv("SAMEBITS_NVRTC", STAND_IN_FOLDER "/libnvrtc.so.13", 1), print_why_unavailable());
  // No NVRTC is old enough for this.
  EXPECT_IN_NEW_PROCESS(
      "NVRTC, which compiles the kernels, is missing.*no longer compiles for compute capability 2.0.*pip install",
      stand_in_library(), std::fputs(failure_of([] { Compiler(13, 20); }).c_str(), stderr));
}

TEST(Driver, DescribesTheGpuWithoutTakingItsMemory) {
  const auto describe = [] {
    stand_in_library();
    std::fprintf(stderr, "%s, %d, %s", gpu_info().name.c_str(), gpu_info().architecture,
                 gpu_info().cuda_version.c_str());
    EXPECT_EQ(STAND_IN(count)("cuDevicePrimaryCtxRetain"), 0);
  };
  EXPECT_IN_NEW_PROCESS("^the stand-in, 90, 13.0$", describe());
}

TEST(Driver, NamesEachCallThatFailsAndThenGoesOn) {
  const auto fail_each = [] {
    int kernels = 0;
    for (const std::string symbol :
         {"cuDevicePrimaryCtxRetain", "cuStreamCreate", "cuMemPoolCreate", "cuMemPoolSetAttribute", "cuMemAllocHost_v2",
          "cuCtxPushCurrent_v2", "nvrtcCreateProgram", "nvrtcCompileProgram", "nvrtcGetCUBINSize", "nvrtcGetCUBIN",
          "nvrtcDestroyProgram", "cuModuleLoadData", "cuModuleGetFunction", "cuMemAllocFromPoolAsync",
          "cuMemcpyHtoDAsync_v2", "cuLaunchKernel", "cuMemcpyDtoHAsync_v2", "cuStreamSynchronize"}) {
      STAND_IN(set)("rehearsing", 1);
      STAND_IN(fail)(symbol.c_str(), 1, 0, 1);
      const std::string failure = failure_of([&] { run_on(*load_one(fmt::format("x[i] = {};", ++kernels)), {5}); });
      EXPECT_TRUE(failure.starts_with(symbol.substr(0, symbol.find('_')) + ' ')) << symbol << ": " << failure;
      std::fprintf(stderr, "%s\n", failure.c_str());
      EXPECT_EQ(STAND_IN(count)("allocations") + STAND_IN(count)("contexts") + allocated_bytes(), 0);
    }
    STAND_IN(set)("rehearsing", 0);
    add_three_to_five();
    STAND_IN(fail)("cuMemFreeAsync", 1, 0, 1);
    allocate(4);
  };
  EXPECT_IN_NEW_PROCESS("warning: cuMemFreeAsync failed with CUDA_ERROR_INVALID_VALUE", fail_each());
}

TEST(Driver, RetriesAnAllocationAndThenSaysHowMuchIsFree) {
  STAND_IN(fail)("cuMemAllocFromPoolAsync", api::kOutOfMemory, 0, 1);
  const long trims = STAND_IN(count)("cuMemPoolTrimTo");
  const BufferPtr held = allocate(1000);
  EXPECT_EQ(STAND_IN(count)("cuMemPoolTrimTo"), trims + 1);
  EXPECT_EQ(failure_of<OutOfMemoryError>([] { allocate(std::size_t{1} << 40); }),
            "out of GPU memory on cuda:0: cannot allocate 1099511627776 bytes with 1000 in use, and 8589933592 free of "
            "the GPU's 8589934592");
  add_three_to_five();
}

TEST(Driver, TakesEmptyBuffersAndGrids) {
  stand_in_library();
  const BufferPtr empty = upload(Buffer(0));
  launch_on(*load_one("x[i] += 3;"), {{0, 1, 1}, 32}, empty->data());
  EXPECT_EQ(download(*empty)->size(), 0);
  EXPECT_CONTAINS(failure_of([&] { upload(*empty); }), "expected the host's memory");
  EXPECT_CONTAINS(failure_of([&] { download(Buffer(4)); }), "expected the GPU's memory");
}

TEST(Driver, UploadsSurviveTheirSourcesAndAFullRing) {
  stand_in_library();
  const auto values_of = [](int number) { return std::vector<int>(number == 3 ? 5'000'000 : 1'000'003, number); };
  std::array<BufferPtr, 10> uploaded;
  const long waits = STAND_IN(count)("waits");
  for (int number = 0; number < std::ssize(uploaded); ++number) uploaded[number] = upload_ints(values_of(number));
  EXPECT_LE(STAND_IN(count)("waits"), waits + 4);  // for 56 MB
  for (int number = 0; number < std::ssize(uploaded); ++number)
    EXPECT_TRUE(download_ints(*uploaded[number]) == values_of(number));
}

TEST(Driver, DownloadsWithOneWaitForEachBucket) {
  stand_in_library();
  const auto values_of = [](int number) {
    std::vector<int> values(number == 50 ? kStagingBytes / sizeof(int) + 5 : number);
    std::iota(values.begin(), values.end(), number);
    return values;
  };
  std::vector<BufferPtr> uploaded(100);
  for (int number = 0; number < std::ssize(uploaded); ++number) uploaded[number] = upload_ints(values_of(number));
  STAND_IN(fail)("cuMemcpyDtoHAsync_v2", 1, 7, 1);
  EXPECT_CONTAINS(failure_of([&] { download_in_buckets(uploaded); }), "cuMemcpyDtoHAsync failed");
  const long waits = STAND_IN(count)("waits");
  const std::vector<BufferPtr> copies = download_in_buckets(uploaded);
  EXPECT_EQ(STAND_IN(count)("waits"), waits + 2);
  for (int number = 0; number < std::ssize(uploaded); ++number) {
    const auto* found = reinterpret_cast<const int*>(copies[number]->data());
    EXPECT_TRUE(std::vector(found, found + copies[number]->size() / sizeof(int)) == values_of(number)) << number;
  }
}

TEST(Driver, KeepsBuffersAndKernelsOnTheirGpu) {
  const auto use_two = [] {
    STAND_IN(set)("gpus", 2);
    const BufferPtr first = upload_ints({5});
    const GpuSelection second(1);
    add_three_to_five();
    EXPECT_EQ(download_ints(*first), std::vector{5});
    EXPECT_EQ(allocated_bytes(), 0);
    EXPECT_EQ(STAND_IN(count)("cuLaunchKernel on 1"), 1);
    launch_on(*load_one("x[i] += 3;"), {}, first->data());
    EXPECT_CONTAINS(failure_of(synchronize), "out of bounds");
    const GpuSelection third(2);
    print_why_unavailable();
  };
  EXPECT_IN_NEW_PROCESS("invalid device ordinal: expected an index below 2", use_two());
}

TEST(Driver, ChoosesTheCurrentGpuInCpp) {
  const auto choose = [] {
    STAND_IN(set)("gpus", 3);
    setenv("SAMEBITS_CUDA_SELFTEST", "0", 1);
    const Tensor x = tensor(std::vector{1.0F, 2.0F});
    set_device(1);
    {
      const CurrentDeviceGuard guard(2);
      EXPECT_EQ(x.cuda().device(), Device("cuda:2"));
    }
    EXPECT_CONTAINS(failure_of([] { CurrentDeviceGuard(3); }), "invalid device ordinal");
    EXPECT_EQ(std::pair(device_count(), current_device()), std::pair(3, 1));
    EXPECT_EQ(x.cuda().to({Device::Cuda, 0}).to_vector<float>(), x.to_vector<float>());
    std::fputs(failure_of([&] { x.cuda() + x.to("cuda:2"); }).c_str(), stderr);
  };
  EXPECT_IN_NEW_PROCESS("at least two devices, cuda:1 and cuda:2!", choose());
}

TEST(Driver, ServesAnyThread) {
  stand_in_library();
  std::vector<std::thread> threads;
  threads.reserve(4);
  for (int i = 0; i < 4; ++i)
    threads.emplace_back([] {
      for (int n = 0; n < 50; ++n) add_three_to_five();
    });
  for (std::thread& thread : threads) thread.join();
  EXPECT_EQ(STAND_IN(count)("contexts"), 0);
}

TEST(Driver, LeavesTheDriverAloneInAForkedChildAndAtExit) {
  const auto fork_and_exit = [] {
    stand_in_library();
    static BufferPtr until_exit;
    until_exit = allocate(4);
    BufferPtr inherited = allocate(4);
    if (fork() == 0) {
      inherited.reset();
      std::fputs(failure_of([] { load_one(""); }).c_str(), stderr);
      std::exit(0);
    }
    int status = -1;
    wait(&status);
    EXPECT_EQ(status, 0);
    add_three_to_five();
    inherited.reset();
    STAND_IN(fail)("cuMemFreeAsync", 4, 0, 1);
  };
  EXPECT_IN_NEW_PROCESS("^CUDA is not available: this process was forked.*'spawn' method$", fork_and_exit());
}

TEST(Driver, CompilesEachSourceOnceAndBoundsWhatItKeeps) {
  const auto overflow = [] {
    STAND_IN(set)("rehearsing", 1);
    const std::vector<KernelPtr> held = load(std::vector{kernel_of(""), kernel_of(";"), kernel_of("")}, {});
    EXPECT_TRUE(held[0] == held[2] && held[0] != held[1] && held[1] == load_one(";"));
    EXPECT_EQ(STAND_IN(count)("nvrtcCompileProgram"), 2);
    // With its image, each takes just over a quarter.
    for (char letter = 'a'; letter < 'g'; ++letter) load_one("//" + std::string(kLoadedKernelBytes / 8, letter));
    EXPECT_EQ(STAND_IN(count)("modules"), 2 + 3);
  };
  EXPECT_IN_NEW_PROCESS("^$", overflow());
}

TEST(Driver, SharesCompiledKernelsAmongProcesses) {
  const ScratchFolder folder;
  const auto run_with = [&](const std::filesystem::path& cache, long compiles) {
    setenv("SAMEBITS_CUDA_CACHE", cache.c_str(), 1);
    stand_in_library();
    set_explain_compiles(true);
    add_three_to_five();
    EXPECT_EQ(STAND_IN(count)("nvrtcCompileProgram"), compiles);
  };
  const auto entry = [&] { return std::filesystem::directory_iterator(folder.path)->path(); };
  const auto set = [&](const char* name, long value) {
    setenv("SAMEBITS_CUDA_CACHE", folder.path.c_str(), 1);
    STAND_IN(set)(name, value);
  };
  EXPECT_IN_NEW_PROCESS("no entry has its source", run_with(folder.path, 1));
  EXPECT_IN_NEW_PROCESS("^$", run_with(folder.path, 0));
  EXPECT_IN_NEW_PROCESS("warning: .* is damaged", std::filesystem::resize_file(entry(), 100), run_with(folder.path, 1));
  EXPECT_IN_NEW_PROCESS("^$", run_with(folder.path, 0));
  EXPECT_IN_NEW_PROCESS("warning: cannot write to the kernel cache", run_with(entry() / "below a file", 1));
  EXPECT_IN_NEW_PROCESS("compiled again, as cuModuleLoadData failed", set("fault", 0),
                        STAND_IN(fail)("cuModuleLoadData", 200, 0, 1), run_with(folder.path, 1));
  // A GPU that is newer than NVRTC gets PTX.
  EXPECT_IN_NEW_PROCESS("its entry has architecture 'sm_90', not 'compute_90'", set("architecture", 120),
                        run_with(folder.path, 1));
}

TEST(Driver, RanksOnAMachineStartWithDifferentKernels) {
  const ScratchFolder folder;
  // A rank with one thread, whose compiler stops after `compiles`, as if the others had done theirs by then.
  const auto run_rank = [&](const char* rank, long compiles) {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    ASSERT_EQ(sched_setaffinity(0, sizeof one, &one), 0);
    for (const char* name : {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_LOCAL_RANK"}) setenv(name, rank, 1);
    for (const char* name : {"OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE"}) setenv(name, "3", 1);
    setenv("SAMEBITS_CUDA_CACHE", folder.path.c_str(), 1);
    STAND_IN(fail)("nvrtcCompileProgram", 1, compiles, 100);
    std::vector<Source> sources(7);
    for (std::size_t i = 0; i < sources.size(); ++i) sources[i] = kernel_of(fmt::format("x[i] = {};", i));
    std::fputs(failure_of([&] { load(sources, {}); }).c_str(), stderr);
  };
  // Each error names the first source that the rank did not get to.
  EXPECT_IN_NEW_PROCESS("x.i. = 0;", run_rank("2", 2));
  EXPECT_IN_NEW_PROCESS("x.i. = 1;", run_rank("0", 3));
  EXPECT_IN_NEW_PROCESS("^no failure$", run_rank("1", 2));
}

TEST(Compiler, GetsCubinsPtxAndErrorsFromTheRealNvrtc) {
  const auto compile = [] {
    const std::array headers{Header{"a/twice.h", "inline float twice(float x) { return x * 2.5f + 1; }"}};
    const Source source = "#include \"a/twice.h\"\n" + kernel_of("x[i] = twice(x[i]);");
    EXPECT_TRUE(Compiler(13, 90).compile(source, headers).starts_with("\177ELF"));
    const std::string ptx = Compiler(13, 990).compile(source, headers);
    EXPECT_CONTAINS(ptx, "mul.rn.f32");
    std::fputs(failure_of([] { Compiler(13, 80).compile(kernel_of("x[i] = absent;"), {}); }).c_str(), stderr);
  };
  EXPECT_IN_NEW_PROCESS("NVRTC_ERROR_COMPILATION for sm_80.*\"absent\" is undefined", compile());
}

TEST(Compiler, LooksInPackagesAndToolkits) {
  const ScratchFolder folder;
  const auto search = [&] {
    std::vector<std::filesystem::path> expected{"libnvrtc.so.99"};
    for (const char* place :
         {"listed/nvidia/cu99/lib", "pip/lib/python3.12/site-packages/nvidia/cu99/lib",
          "pip/lib/python3.12/site-packages/nvidia/cuda_nvrtc/lib", "pip/lib/python3/dist-packages/nvidia/cu99/lib",
          "home/.local/lib/python3.12/site-packages/nvidia/cu99/lib", "conda/lib", "toolkit/lib64"}) {
      std::filesystem::create_directories(folder.path / place);
      std::ofstream{expected.emplace_back(folder.path / place / "libnvrtc.so.99")};
    }
    setenv("PYTHONPATH", ("/nowhere::" + (folder.path / "listed").native()).c_str(), 1);
    setenv("HOME", (folder.path / "home").c_str(), 1);
    unsetenv("PYTHONUSERBASE");
    setenv("VIRTUAL_ENV", (folder.path / "pip").c_str(), 1);
    setenv("CONDA_PREFIX", (folder.path / "conda").c_str(), 1);
    setenv("CUDA_HOME", (folder.path / "toolkit").c_str(), 1);
    EXPECT_EQ(nvrtc_candidates(99), expected);
  };
  EXPECT_IN_NEW_PROCESS("^$", search());
}

}  // namespace
}  // namespace samebits::cuda
