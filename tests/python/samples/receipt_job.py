"""Four steps whose arithmetic is exact, so that receipt-v1.json holds in every numerics version."""

import torch

weight = torch.nn.Parameter(torch.tensor([[4.0, -8.0]]))
optimizer = torch.optim.SGD([weight], lr=0.125, momentum=0.5)
for _ in range(4):
    optimizer.zero_grad()
    (weight * weight).sum().backward()
    optimizer.step()
