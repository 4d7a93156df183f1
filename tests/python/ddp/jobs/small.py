"""DDP on a small model. An argument such as `scale:1:2` plants that fault on rank 1 at step 2."""

import datetime
import os
import signal
import sys

import torch
import torch.distributed as dist

dist.init_process_group("gloo", timeout=datetime.timedelta(seconds=600))
layers = torch.nn.Sequential(torch.nn.Linear(8, 16), torch.nn.ReLU(), torch.nn.Linear(16, 3))
generator = torch.Generator().manual_seed(0)
for parameter in layers.parameters():
    parameter.data.uniform_(-0.3, 0.3, generator=generator)
generator.manual_seed(dist.get_rank())
model = torch.nn.parallel.DistributedDataParallel(layers)
optimizer = torch.optim.SGD(model.parameters(), 0.1, momentum=0.9)
for step in range(4):
    faults = {word.partition(":")[0] for word in sys.argv if word.endswith(f":{dist.get_rank()}:{step}")}
    x = torch.randn(8, 8, generator=None if "--unseeded" in sys.argv else generator)
    if "scale" in faults:
        x = x * 1.001  # the planted cause
    if "kill" in faults:
        os.kill(os.getpid(), signal.SIGKILL)
    if "exit" in faults or ("crash" in faults and os.environ["TORCHELASTIC_RESTART_COUNT"] == "0"):
        sys.exit(3)
    y = model(x)
    if "hook" in faults:
        y.register_hook(lambda gradient: gradient * 1.001)  # the planted gradient
    optimizer.zero_grad()
    torch.nn.functional.cross_entropy(y, x[:, :3].argmax(1)).backward()
    optimizer.step()
dist.destroy_process_group()
