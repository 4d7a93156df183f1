#pragma once

// The state of each GPU, and the checks that the driver's functions share. Only under the lock of calls.h.

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <set>
#include <vector>

#include "cuda/stand_in/calls.h"
#include "cuda/stand_in/programs.h"
#include "samebits/backend/cuda/driver/api.h"

namespace stand_in {

namespace api = samebits::cuda::api;

struct Module {
  std::shared_ptr<Program> program;
  long queued_launches = 0;
};

struct Gpu {
  int index = 0;
  char stream = 0, pool = 0;  // their addresses are the handles, and the GPU's own address is its context's
  std::map<api::Address, std::size_t> allocations;
  std::size_t allocated_bytes = 0;
  std::vector<std::pair<const char*, std::size_t>> pinned;
  std::set<Module*> modules;
  std::deque<std::function<void()>> queue;
  std::size_t queued_bytes = 0;  // allocated since the queue last ran

  bool is_pinned(const void* address) const;
  void queue_copy(api::Address address, std::size_t bytes, const std::function<void(void*)>& copy);
  void run_queue();
  // The same, as the host's wait, which reports a fault.
  void wait();
};

void initialize();
// The driver's handle of a GPU is not its index.
int handle_of_gpu(int index);
Gpu& gpu_of_handle(int device);
Gpu& gpu_of_context(api::Handle context);
void check_pool(api::Handle pool);
// This thread's, with the current one last.
std::vector<Gpu*>& pushed_contexts();

void throw_any_fault();

int serve_initialized(const char* symbol, samebits::FunctionRef<void()> body);
int serve_in_context(const char* symbol, samebits::FunctionRef<void(Gpu&)> body);
int serve_in_stream(const char* symbol, api::Handle stream, samebits::FunctionRef<void(Gpu&)> body);

}  // namespace stand_in
