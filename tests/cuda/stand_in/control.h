#pragma once

// A GPU made of host code, for tests. It has the names of NVIDIA's libraries, so samebits' own driver code runs on it,
// and it compiles the very same kernel source with g++. To run a program on it, build the target cuda_stand_in, and:
//
//     LD_LIBRARY_PATH=build/cuda-stand-in .venv/bin/python -m samebits selftest --device cuda
//
// Python tests use tests/python/cuda_stand_in.py. Work is queued until the stream is synchronised. All kernels loaded
// by then are compiled as one unit, and kept in ~/.cache/samebits/stand-in by their content.
//
// It is stricter than a GPU. Besides a launch beyond the real limits, each of these fails the stream, with a message
// that says which thread did what:
// - an access outside the GPU's own live memory, by even a byte, or one that is not aligned to its size;
// - two accesses to shared memory, one of them a write, with no barrier between them;
// - a barrier or a warp's operation that not all of its threads reach.
// Fresh memory holds NaNs, threads and blocks run in another order in each launch, and host code that reads GPU memory
// gets a segmentation fault. It does not model the GPU's arithmetic, which the test of the PTX covers, nor its speed.
//
// STAND_IN_GPUS=N gives up to 8 GPUs, each with a context, a stream, memory and kernels of its own.
// With STAND_IN_SOURCES=FOLDER, whatever is handed to NVRTC is also written there.

#define STAND_IN_EXPORT extern "C" __attribute__((visibility("default")))

// How often a function of the driver or of NVRTC was called, by its symbol, such as "cuLaunchKernel", or in one GPU's
// context, as in "cuLaunchKernel on 1". Or one of "allocations", "modules" and "contexts", which count what is live,
// loaded and pushed now, the launched "blocks", the "bytes_read" from GPU memory by kernels, the "units" of host code,
// and the host's "waits" for queued work.
STAND_IN_EXPORT long stand_in_count(const char* name);

// Sets one of:
// - "memory_bytes", "driver_version", "architecture" and "pools_supported", which describe every GPU;
// - "misrounding_gpu": the index of one whose arithmetic rounds toward zero;
// - "full_gpu": the index of one that has no memory left;
// - "rehearsing": while 1, kernels are loaded but not run, and copies from the GPU give zeros. While 2, a
//   single byte reads as true. A test that first rehearses its work has all of its kernels compiled at once;
// - "fault": 0 revives a stream that has failed.
STAND_IN_EXPORT void stand_in_set(const char* name, long value);

// Has a function return `result` without doing anything: `times` times, after `skipped` more calls have succeeded.
STAND_IN_EXPORT void stand_in_fail(const char* symbol, int result, long skipped, long times);
