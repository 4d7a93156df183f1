#include <iostream>

#include "samebits/samebits.h"

int main() {
  using namespace samebits;
  manual_seed(0);
  nn::Sequential model{nn::Linear(20, 64), nn::GELU(), nn::Linear(64, 3)};
  optim::AdamW optimizer(model.parameters(), {.lr = 1e-2});
  for (int step = 0; step < 100; ++step) {
    const Tensor x = randn({32, 20});
    const Tensor loss = nn::functional::cross_entropy(model(x), x.narrow(1, 0, 3).argmax(1));
    optimizer.zero_grad();
    loss.backward();
    optimizer.step();
    if (step % 33 == 0) std::cout << "step " << step << ": loss " << loss.item<float>() << '\n';
  }
  std::cout << model(eye(2, 20)).softmax(1) << '\n' << digest(model.parameters()) << '\n';
}
