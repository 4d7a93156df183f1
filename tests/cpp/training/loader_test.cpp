#include "samebits/data/loader.h"

#include <gtest/gtest.h>

#include <string>
#include <utility>
#include <vector>

#include "samebits/core/error.h"
#include "samebits/data/prefetcher.h"
#include "samebits/ops/digest.h"
#include "samebits/ops/random/random.h"
#include "samebits/ops/shape/creation.h"

namespace samebits::utils::data {
namespace {

// Batches and positions over an abandoned epoch and two whole ones.
std::vector<std::pair<std::string, LoaderPosition>> history(std::int64_t prefetch) {
  DataLoader loader(TensorDataset({arange(10)}),
                    {.batch_size = 3, .shuffle = true, .generator = Generator(5), .prefetch = prefetch});
  std::vector<std::pair<std::string, LoaderPosition>> seen;
  for (int epoch = 0; epoch < 3; ++epoch) {
    for (const std::vector<Tensor>& batch : loader) {
      seen.emplace_back(digest(batch), loader.state_dict());
      if (seen.size() == 2) break;
    }
  }
  return seen;
}

TEST(Prefetch, ChangesNoBatchAndNoPosition) {
  const auto expected = history(0);
  ASSERT_EQ(expected.size(), 10U);
  EXPECT_EQ(history(1), expected);
  EXPECT_EQ(history(100), expected);
}

TEST(Prefetch, GivesABatchTheModesInWhichItIsTaken) {
  DataLoader loader(TensorDataset({arange(4)}), {.prefetch = 2});
  DataLoader::Iterator batches = loader.begin();
  for (const bool inference : {true, true, false}) {
    const InferenceModeGuard mode(inference);
    EXPECT_EQ((*++batches)[0].is_inference(), inference);
  }
}

TEST(Prefetch, RefusesASharedGeneratorAndGoesOn) {
  Prefetcher ahead;
  ahead.request([] { return std::vector{rand({2})}; });
  ahead.request([] { return std::vector{rand({2}, DType::Float32, Generator(1))}; });
  EXPECT_THROW(ahead.take(), Error);
  EXPECT_EQ(digest(ahead.take()), digest(std::vector{rand({2}, DType::Float32, Generator(1))}));
}

}  // namespace
}  // namespace samebits::utils::data
