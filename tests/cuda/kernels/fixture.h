#pragma once

// Compares the CUDA back end with the reference, bit for bit, on whichever driver the process finds: ctest gives it the
// stand-in, and run by hand it uses the real GPU.

#include <utility>
#include <vector>

#include "kernels/layouts.h"
#include "samebits/backend/cuda/driver/gpu.h"
#include "samebits/backend/cuda/executable.h"
#include "samebits/backend/cuda/launches.h"
#include "samebits/graph/expression.h"

namespace samebits::testing {

using graph::make;
using graph::NodePtr;
using graph::Op;

inline const cuda::Tuning kWideIndices{.narrow_limit = 0};

inline cuda::Tuning with_tile(int extent, bool split = false) { return {.tile_extent = extent, .split_depth = split}; }

inline graph::Graph graph_of(const graph::Capture& capture) {
  return reorder(decode(capture.key), capture.creation_order());
}

inline std::vector<backend::Argument> arguments_of(const graph::Capture& capture) {
  std::vector<backend::Argument> arguments;
  for (const NodePtr& node : capture.nodes) arguments.push_back({node->buffer(), node->args});
  return arguments;
}

inline cuda::Launches launches_of(const std::vector<NodePtr>& roots, const cuda::Tuning& tuning = {}) {
  return cuda::make_launches(cuda::make_plan(graph_of(graph::capture(roots))), tuning);
}

// A test's graphs all run at its end, so the stand-in compiles their kernels as one unit.
class CudaTest : public LayoutTest {
 protected:
  void check(const std::vector<NodePtr>& roots, const cuda::Tuning& tuning = {}) {
    graph::Capture capture = graph::capture(roots);
    ASSERT_FALSE(capture.outputs.empty());
    auto executable = cuda::make_executable(graph_of(capture), tuning);
    cases_.push_back({std::move(capture), std::move(executable)});
  }

  void TearDown() override {
    for (std::size_t number = 0; number < cases_.size(); ++number) {
      const graph::Capture& capture = cases_[number].capture;
      const std::vector<BufferPtr> expected = run_capture(capture, reference::backend(), 1);
      const auto actual = cases_[number].executable->run(arguments_of(capture), {1, [] { return false; }});
      if (!actual) FAIL() << "interrupted";
      for (std::size_t i = 0; i < expected.size(); ++i) {
        const graph::Node& node = *capture.nodes[capture.outputs[i]];
        ASSERT_TRUE((*actual)[i]->is_on_gpu());
        EXPECT_TRUE(
            same_bits(cuda::download(*(*actual)[i])->data(), expected[i]->data(), node.dtype, numel(node.shape)))
            << "graph " << number << ", output " << i << ": " << info(node.op).name << " " << to_string(node.dtype)
            << to_string(node.shape);
      }
    }
  }

 private:
  struct Case {
    graph::Capture capture;
    std::unique_ptr<backend::Executable> executable;
  };
  std::vector<Case> cases_;
};

}  // namespace samebits::testing
