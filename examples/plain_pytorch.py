"""An ordinary PyTorch script, which knows nothing of samebits. It trains a small CNN on made-up pictures.

samebits run examples/plain_pytorch.py
"""

import argparse

import torch
from torch import nn

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("--steps", type=int, default=60, help="train until this many steps have been taken")
parser.add_argument("--save", metavar="FILE", help="write a checkpoint at the end")
parser.add_argument("--resume", metavar="FILE", help="go on from a checkpoint")
args = parser.parse_args()

torch.manual_seed(0)
classes = torch.randn(10, 1, 16, 16)
model = nn.Sequential(
    nn.Conv2d(1, 8, 3, padding=1),
    nn.BatchNorm2d(8),
    nn.GELU(),
    nn.MaxPool2d(2),
    nn.Flatten(),
    nn.Dropout(0.1),
    nn.Linear(8 * 8 * 8, 10),
)
optimizer = torch.optim.AdamW(model.parameters(), lr=3e-3)

step = 0
if args.resume:
    checkpoint = torch.load(args.resume)
    step = checkpoint["step"]
    model.load_state_dict(checkpoint["model"])
    optimizer.load_state_dict(checkpoint["optimizer"])
    torch.set_rng_state(checkpoint["random"])

while step < args.steps:
    labels = torch.randint(10, (64,))
    pictures = classes[labels] + 3 * torch.randn(64, 1, 16, 16)
    loss = nn.functional.cross_entropy(model(pictures), labels)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    step += 1
    if step % 20 == 0:
        print(f"after {step} steps: loss {loss.item():.9f}")

if args.save:
    states = {"model": model.state_dict(), "optimizer": optimizer.state_dict(), "random": torch.get_rng_state()}
    torch.save({"step": step, **states}, args.save)
