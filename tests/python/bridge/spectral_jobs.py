"""Small programs on complex and 8-bit numbers, as their authors write them. Prints each one's results as JSON.

Every input comes from NumPy's integers, so that plain PyTorch starts from the same values.
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
from torch import nn

RANDOM = np.random.RandomState(0)


def noise(*shape):
    return torch.from_numpy((RANDOM.randint(-1000, 1000, shape) / 1024).astype(np.float32))


def with_fixed_weights(model):
    for parameter in model.parameters():
        parameter = torch.view_as_real(parameter.data) if parameter.is_complex() else parameter.data
        parameter.copy_(noise(*parameter.shape) / 4)
    return model


def trained(model, x, target):
    optimizer = torch.optim.Adam(model.parameters(), lr=1e-2, eps=1e-4)
    losses = []
    for _ in range(4):
        optimizer.zero_grad()
        loss = nn.functional.mse_loss(model(x), target)
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        losses.append(loss.item())
    assert losses[-1] < losses[0]
    return [*losses, *model(x).flatten()[::37].tolist()]


class FourierLayer(nn.Module):
    def __init__(self, width, modes):
        super().__init__()
        self.low, self.high = (nn.Parameter(torch.rand(width, width, modes, modes, dtype=torch.cfloat)) for _ in "lh")
        self.skip, self.modes = nn.Conv2d(width, width, 1), modes

    def forward(self, x):
        bins, m = torch.fft.rfft2(x), self.modes
        mixed = torch.zeros_like(bins)
        mixed[:, :, :m, :m] = torch.einsum("bixy,ioxy->boxy", bins[:, :, :m, :m], self.low)
        mixed[:, :, -m:, :m] = torch.einsum("bixy,ioxy->boxy", bins[:, :, -m:, :m], self.high)
        return nn.functional.gelu(torch.fft.irfft2(mixed, s=x.shape[-2:]) + self.skip(x))


def fourier_neural_operator():
    model = nn.Sequential(nn.Conv2d(1, 6, 1), FourierLayer(6, 4), FourierLayer(6, 4), nn.Conv2d(6, 1, 1))
    x = noise(3, 1, 21, 20)
    return trained(with_fixed_weights(model), x, x.roll(1, -1))


class RotaryAttention(nn.Module):
    def __init__(self, width, length):
        super().__init__()
        self.projection = nn.Linear(width, 3 * width)
        angles = torch.outer(torch.arange(length).float(), 1 / 10000 ** (torch.arange(0, width, 2).float() / width))
        self.turns = torch.polar(torch.ones_like(angles), angles)

    def rotated(self, x):
        pairs = torch.view_as_complex(x.float().reshape(*x.shape[:-1], -1, 2))
        return torch.view_as_real(pairs * self.turns).flatten(-2).type_as(x)

    def forward(self, x):
        query, key, value = self.projection(x).chunk(3, -1)
        return nn.functional.scaled_dot_product_attention(self.rotated(query), self.rotated(key), value, is_causal=True)


def rotary_embeddings():
    return trained(with_fixed_weights(RotaryAttention(16, 11)), noise(2, 11, 16), noise(2, 11, 16))


def float8_checkpoint():
    from safetensors.torch import load_file, save_file

    weight, x = noise(24, 40), noise(5, 40)
    scale = weight.abs().amax(1, keepdim=True) / 448
    stored = {"weight": (weight / scale).to(torch.float8_e4m3fn), "bias": noise(24).to(torch.float8_e5m2)}
    with tempfile.TemporaryDirectory() as folder:
        save_file(stored | {"scale": scale, "bytes": (weight * 100).to(torch.int8)}, Path(folder) / "weights")
        loaded = load_file(Path(folder) / "weights")
    y = nn.functional.linear(x, loaded["weight"].bfloat16().float() * loaded["scale"], loaded["bias"].float())
    product = torch._int_mm(loaded["bytes"], loaded["bytes"].T)
    assert torch.equal(product.long(), loaded["bytes"].long() @ loaded["bytes"].long().T)
    return y.flatten().tolist()


def spectrogram_and_back():
    signal, window = noise(2, 3000).requires_grad_(), torch.hann_window(400)
    bins = torch.stft(signal, 400, 160, window=window, return_complex=True)
    restored = torch.istft(torch.polar(bins.abs().sqrt(), bins.angle()), 400, 160, window=window, length=3000)
    restored.square().sum().backward()
    return [*restored[:, ::97].flatten().tolist(), *signal.grad[:, ::97].flatten().tolist()]


def whisper_features():
    from transformers import WhisperFeatureExtractor

    extractor = WhisperFeatureExtractor(chunk_length=2)
    features = extractor(noise(20000).numpy(), sampling_rate=16000, return_tensors="pt").input_features
    return features.flatten().tolist()


print(json.dumps({name: globals()[name]() for name in sys.argv[1:]}))
