// Several threads that build and run graphs at once. These are the tests that ThreadSanitizer is for.

#include <gtest/gtest.h>

#include <future>
#include <vector>

#include "samebits/autograd/backward.h"
#include "samebits/ops/digest.h"
#include "samebits/ops/elementwise/activation.h"
#include "samebits/ops/elementwise/arithmetic.h"
#include "samebits/ops/in_place.h"
#include "samebits/ops/linalg/matmul.h"
#include "samebits/ops/nn/loss.h"
#include "samebits/ops/random/random.h"
#include "samebits/ops/reduction/reduction.h"
#include "samebits/ops/shape/creation.h"
#include "samebits/runtime/parallel.h"
#include "samebits/runtime/pending.h"
#include "samebits/runtime/settings.h"

namespace samebits::testing {
namespace {

constexpr int kThreads = 8;

template <class Work>
auto on_each_thread(const Work& work) {
  std::vector<std::future<decltype(work(0))>> futures;
  futures.reserve(kThreads);
  for (int i = 0; i < kThreads; ++i) futures.push_back(launch([&work, i] { return work(i); }));
  std::vector<decltype(work(0))> results;
  results.reserve(kThreads);
  for (auto& future : futures) results.push_back(future.get());
  return results;
}

TEST(Threads, EachModelGetsItsSerialDigest) {
  set_num_threads(3);
  // Every model reads one frozen layer, which is still pending when the threads start.
  const auto train_all = [](bool at_once) {
    const Tensor frozen = randn({96, 96}, DType::Float32, Generator(99)) / 10;
    const auto train = [&](int seed) {
      const Generator generator(static_cast<std::uint64_t>(seed));
      const Tensor weight = (randn({10, 96}, DType::Float32, generator) / 10).requires_grad_();
      for (int step = 0; step < 15; ++step) {
        const Tensor x =
            dropout(gelu(matmul(randn({200, 96}, DType::Float32, generator), frozen)), 0.1, true, generator);
        weight.set_grad({});
        backward(cross_entropy(linear(x, weight), randint(0, 10, {200}, DType::Int64, generator)));
        const NoGradGuard no_grad;
        sub_(weight, weight.grad(), 0.1);
        sync();
      }
      return digest(weight);
    };
    if (at_once) return on_each_thread(train);
    std::vector<std::string> digests;
    digests.reserve(kThreads);
    for (int seed = 0; seed < kThreads; ++seed) digests.push_back(train(seed));
    return digests;
  };
  const std::vector<std::string> concurrent = train_all(true);
  EXPECT_EQ(concurrent, train_all(false));
  EXPECT_NE(concurrent[0], concurrent[1]);
}

TEST(Threads, NoGradientOfASharedWeightIsLost) {
  const Tensor weight = ones({64}).requires_grad_();
  on_each_thread([&](int thread) {
    for (int i = 0; i < 50; ++i) {
      backward(sum(square(weight) * thread));
      if (i % 3 == 0) sync();
    }
    return 0;
  });
  EXPECT_EQ(weight.grad().to_vector<float>(), std::vector<float>(64, 50 * 2 * 28));
}

}  // namespace
}  // namespace samebits::testing
