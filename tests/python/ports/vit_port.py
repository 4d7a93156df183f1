"""ViT on one matrix of all the batch's tokens, with patches cut by reshape and a loop over the heads. Trains a step."""

import sys

import torch
from safetensors.torch import load_file

PATCH, GRID, TOKENS, DIM, HEADS, HEAD_DIM, DEPTH = 4, 3, 10, 24, 2, 12, 2

params = {name.removeprefix("vit."): tensor for name, tensor in load_file(sys.argv[1]).items()}
images, labels = params.pop("input.pixel_values"), params.pop("input.labels")
for tensor in params.values():
    tensor.requires_grad_()


def pair(name):
    return params[name + ".weight"], params[name + ".bias"]


def layer_norm(rows, gamma, beta):
    var, mean = torch.var_mean(rows, dim=1, correction=0, keepdim=True)
    return torch.addcmul(beta, (rows - mean) * torch.rsqrt(var + 1e-12), gamma)


def embed(images):
    n = len(images)
    kernel, offset = pair("embeddings.patch_embeddings.projection")
    patches = images.reshape(n, 3, GRID, PATCH, GRID, PATCH).permute(0, 2, 4, 1, 3, 5).reshape(n, GRID * GRID, -1)
    tokens = patches @ kernel.flatten(1).T + offset
    tokens = torch.cat([params["embeddings.cls_token"].repeat(n, 1, 1), tokens], dim=1)
    tokens = tokens + params["embeddings.position_embeddings"]
    return tokens.reshape(n * TOKENS, DIM)


def encode(rows, layer):
    (wq, bq), (wk, bk), (wv, bv), (wo, bo) = (pair(f"layers.{layer}.attention.{part}_proj") for part in "qkvo")
    (w1, b1), (w2, b2) = pair(f"layers.{layer}.mlp.fc1"), pair(f"layers.{layer}.mlp.fc2")

    normed = layer_norm(rows, *pair(f"layers.{layer}.layernorm_before"))
    outputs = []
    for head in range(HEADS):
        own = slice(head * HEAD_DIM, (head + 1) * HEAD_DIM)
        q = (normed @ wq[own].T + bq[own]).view(-1, TOKENS, HEAD_DIM)
        k = (normed @ wk[own].T + bk[own]).view(-1, TOKENS, HEAD_DIM)
        v = (normed @ wv[own].T + bv[own]).view(-1, TOKENS, HEAD_DIM)
        weights = torch.softmax(torch.bmm(q * HEAD_DIM**-0.5, k.mT), dim=2)
        outputs.append(torch.bmm(weights, v).view(-1, HEAD_DIM))
    merged = torch.cat(outputs, dim=1)
    middle = rows + (merged @ wo.T + bo)

    renormed = layer_norm(middle, *pair(f"layers.{layer}.layernorm_after"))
    hidden = renormed @ w1.T + b1
    hidden = hidden * (1 + torch.erf(hidden * 0.5**0.5)) / 2
    return middle + (hidden @ w2.T + b2)


def classify(images):
    rows = embed(images)
    for layer in range(DEPTH):
        rows = encode(rows, layer)
    summary = rows[::TOKENS]  # only the class tokens need the last norm
    summary = layer_norm(summary, *pair("layernorm"))
    return summary @ params["classifier.weight"].T + params["classifier.bias"]


optimizer = torch.optim.SGD(params.values(), lr=0.05, momentum=0.9, weight_decay=0.01)
log_probs = classify(images).log_softmax(dim=1)
loss = -log_probs[torch.arange(len(labels)), labels].mean()
loss.backward()
grads = [tensor.grad for tensor in params.values() if tensor.grad is not None]
length = torch.cat([grad.flatten() for grad in grads]).norm()
shrink = (1.0 / (length + 1e-6)).clamp(max=1.0)
for grad in grads:
    grad.mul_(shrink)
optimizer.step()

with torch.no_grad():
    logits = classify(images)
print(loss.item(), logits[0].tolist())
