"""ResNet for inference, with the channels last. The stem's BatchNorm is folded into its kernel, the others are written
out, and the blocks' convolutions are matrix products."""

import sys

import torch
import torch.nn.functional as F
from safetensors.torch import load_file

BLOCKS = [("stages.0.layers.0", 1), ("stages.1.layers.0", 2), ("stages.1.layers.1", 1)]  # with their strides

state = load_file(sys.argv[1])


class Unit:
    """A convolution's kernel, and the BatchNorm that follows it."""

    def __init__(self, path):
        self.kernel = state[f"resnet.{path}.convolution.weight"]
        names = ("weight", "bias", "running_mean", "running_var")
        self.gamma, self.beta, self.mean, self.var = (state[f"resnet.{path}.normalization.{name}"] for name in names)

    def norm(self, x):
        return (x - self.mean) / (self.var + 1e-5).sqrt() * self.gamma + self.beta


def prepare(pictures):
    x = pictures / 255.0
    return (x - torch.tensor([0.485, 0.456, 0.406])) / torch.tensor([0.229, 0.224, 0.225])


def stem(x):
    unit = Unit("embedder.embedder")
    factor = unit.gamma * torch.rsqrt(unit.var + 1e-5)
    kernel = unit.kernel * factor.view(-1, 1, 1, 1)
    bias = unit.beta - unit.mean * factor
    x = F.conv2d(x.permute(0, 3, 1, 2), kernel, bias, stride=2, padding=3)
    x = F.max_pool2d(x, 3, stride=2, padding=1)
    return x.permute(0, 2, 3, 1).clamp(min=0)  # ReLU commutes with the maximum, and is cheaper after it


def bottleneck(x, path, stride):
    reduce, spatial, expand = (Unit(f"encoder.{path}.layer.{n}") for n in range(3))
    y = reduce.norm(x @ reduce.kernel[:, :, 0, 0].T).relu()

    padded = F.pad(y, (0, 0, 1, 1, 1, 1))
    windows = padded.unfold(1, 3, stride).unfold(2, 3, stride)  # [batch, row, column, channel, 3, 3]
    y = windows.flatten(3) @ spatial.kernel.flatten(1).T
    y = spatial.norm(y).relu()

    y = expand.norm(y @ expand.kernel[:, :, 0, 0].T)
    if x.shape != y.shape:
        shortcut = Unit(f"encoder.{path}.shortcut")
        x = x[:, ::stride, ::stride]
        x = shortcut.norm(x @ shortcut.kernel[:, :, 0, 0].T)
    return (x + y).relu()


def network(pictures):
    x = stem(prepare(pictures))
    for path, stride in BLOCKS:
        x = bottleneck(x, path, stride)
    pooled = x.mean(dim=(1, 2))
    return F.linear(pooled, state["classifier.1.weight"], state["classifier.1.bias"])


logits = network(state["input.pictures"])
wanted = F.one_hot(state["input.labels"], 5).float()
loss = -(wanted * F.log_softmax(logits, dim=1)).sum(dim=1).mean()
print(loss.item(), logits[0].tolist())
