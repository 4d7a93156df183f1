#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <mutex>
#include <string>
#include <vector>

#include "samebits/runtime/op_callback.h"

namespace samebits {

// Collects ops and kernels. Ops only record work, so the time is in the kernels, each charged to the line that caused
// it. Work that is still pending when the guard ends is not seen: sync() first.
//
//     const auto profiler = std::make_shared<Profiler>();
//     { const OpCallbackGuard watching(profiler); train_step(); sync(); }
//     std::cout << profiler->table();
class Profiler final : public OpCallback {
 public:
  enum class GroupBy : std::uint8_t { KernelAndSource, Kernel, Source };

  // Kernels that agree in what was grouped by. The other fields are empty.
  struct Row {
    std::string kernel;
    std::string source;  // the line, whether it is a backward op, and the tags
    std::int64_t calls = 0;
    double seconds = 0;
  };

  // Slowest first.
  std::vector<Row> rows(GroupBy group_by = GroupBy::KernelAndSource) const;
  std::string table(GroupBy group_by = GroupBy::KernelAndSource, std::size_t row_limit = 30) const;
  // Every op and kernel by thread, in the JSON that Perfetto and chrome://tracing open.
  void export_chrome_trace(const std::filesystem::path& path) const;

  void on_op(const OpEvent& event) noexcept override { add(event, false); }
  void on_kernel(const OpEvent& event) noexcept override { add(event, true); }

 private:
  struct Record {
    OpEvent event;
    bool is_kernel;
    std::int64_t thread;
  };
  void add(const OpEvent& event, bool is_kernel) noexcept;
  std::vector<Record> records() const;

  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  mutable std::mutex mutex_;
  std::vector<Record> records_;
  bool incomplete_ = false;  // memory ran out
};

}  // namespace samebits
