"""The program of native-v1.trace, which release 0.1.0 recorded with `--values`."""

import samebits

weight = samebits.tensor([1.0, 2.0, 3.0], requires_grad=True)
optimizer = samebits.optim.SGD([weight], lr=0.1)
for _ in range(2):
    loss = (weight * samebits.arange(3.0)).sum()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    print(loss.item())
