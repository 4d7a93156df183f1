"""GPT-2 as plain functions and einsum, with its norm, softmax, GELU and loss written out."""

import math
import sys

import torch
from safetensors import safe_open
from safetensors.torch import load_file

with safe_open(sys.argv[1], "pt") as file:
    heads, layers = int(file.metadata()["heads"]), int(file.metadata()["layers"])
p = {name.removeprefix("transformer."): tensor for name, tensor in load_file(sys.argv[1]).items()}


def normalise(x, name):
    centred = x - x.mean(-1, keepdim=True)
    variance = centred.square().mean(-1, keepdim=True)
    unit = centred / torch.sqrt(variance + 1e-5)
    return unit * p[f"{name}.weight"] + p[f"{name}.bias"]


def gelu(x):
    return 0.5 * x * (1 + torch.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)))


def attend(x, i):
    batch, time, width = x.shape
    size = width // heads
    h = normalise(x, f"h.{i}.ln_1")
    qkv = torch.einsum("btc,cd->btd", h, p[f"h.{i}.attn.c_attn.weight"]) + p[f"h.{i}.attn.c_attn.bias"]
    q, k, v = qkv.reshape(batch, time, 3, heads, size).unbind(2)
    scores = torch.einsum("bqhd,bkhd->bhqk", q, k) / math.sqrt(size)
    scores = scores.masked_fill(torch.ones(time, time, dtype=torch.bool).triu(1), -math.inf)
    odds = torch.exp(scores - scores.amax(-1, keepdim=True))
    shares = odds / odds.sum(-1, keepdim=True)
    mixed = torch.einsum("bhqk,bkhd->bqhd", shares, v).reshape(batch, time, width)
    return x + torch.einsum("btm,mc->btc", mixed, p[f"h.{i}.attn.c_proj.weight"]) + p[f"h.{i}.attn.c_proj.bias"]


def feed_forward(x, i):
    h = normalise(x, f"h.{i}.ln_2")
    wide = gelu(torch.einsum("btc,cf->btf", h, p[f"h.{i}.mlp.c_fc.weight"]) + p[f"h.{i}.mlp.c_fc.bias"])
    narrow = torch.einsum("btf,fc->btc", wide, p[f"h.{i}.mlp.c_proj.weight"]) + p[f"h.{i}.mlp.c_proj.bias"]
    return x + narrow


def predict(ids):
    time = ids.shape[1]
    x = p["wte.weight"][ids] + p["wpe.weight"][:time]
    for i in range(layers):
        x = feed_forward(attend(x, i), i)
    final = normalise(x, "ln_f")
    return torch.einsum("btc,vc->btv", final, p["wte.weight"])


def next_token_loss(logits, ids):
    guesses, targets = logits[:, :-1], ids[:, 1:]
    log_shares = guesses - guesses.logsumexp(-1, keepdim=True)
    picked = log_shares.gather(-1, targets[..., None])
    return -picked.mean()


logits = predict(p["input.ids"])
loss = next_token_loss(logits, p["input.ids"])
print(loss.item(), logits[0, -1, :4].tolist())
