"""Random training runs, large enough for what the planner and the kernels do only at size.

That is machine code for fused steps, recomputed activations, rows taken over by another thread, weights written past
the cache, and BatchNorm joined with what follows it.
"""

import random

import samebits as sb
import samebits.nn.functional as F
from samebits import nn

ACTIVATIONS = [
    F.relu,
    F.gelu,
    F.silu,
    sb.tanh,
    sb.sigmoid,
    lambda x: F.gelu(x, approximate="tanh"),
    lambda x: F.leaky_relu(x, 0.1),
    lambda x: F.dropout(F.gelu(x), 0.2),
    lambda x: sb.where(x > 0, x, x.exp() - 1),
    lambda x: x.clamp(-1, 2) * x.abs().add(1).rsqrt(),
    lambda x: sb.maximum(x, x.flip(-1)) / 2,
    lambda x: (x * 1e-39).relu() * 1e38,  # through subnormal values
    lambda x: x.clone().mul_(0.5).relu_(),
    lambda x: x.bfloat16().to(x.dtype),
    lambda x: x.softmax(-1) * x,
]
OPTIMIZERS = [
    lambda parameters: sb.optim.AdamW(parameters, lr=1e-3),
    lambda parameters: sb.optim.Adam(parameters, lr=1e-3, weight_decay=0.1),
    lambda parameters: sb.optim.SGD(parameters, lr=1e-3),
    lambda parameters: sb.optim.SGD(parameters, lr=1e-3, momentum=0.9, nesterov=True),
]


class Layer(nn.Module):
    def __init__(self, function, *parts):
        super().__init__()
        self.function, self.parts = function, nn.ModuleList(parts)

    def forward(self, x):
        return self.function(x, *self.parts)


def near(rng, *sizes):
    return rng.choice(sizes) + rng.choice([0, 0, 0, -1, 1, 3])


def attention(rng, width):
    heads, size = rng.choice([1, 2, 3, 4]), rng.choice([8, 17, 32, 64])
    masking = rng.choice(["causal", "none", "mask", "dropout"])

    def attend(x, norm, split, join):
        q, k, v = (part.unflatten(-1, (heads, size)).transpose(1, 2) for part in split(norm(x)).chunk(3, -1))
        mask = (sb.rand(x.shape[1], x.shape[1]) > 0.3) | sb.eye(x.shape[1]).bool() if masking == "mask" else None
        y = F.scaled_dot_product_attention(q, k, v, mask, 0.1 * (masking == "dropout"), masking == "causal")
        return x + join(y.transpose(1, 2).flatten(2))

    return Layer(attend, nn.LayerNorm(width), nn.Linear(width, 3 * heads * size), nn.Linear(heads * size, width))


def dense(rng, width):
    hidden, act = near(rng, 64, 128, 256, 512, 1024), rng.choice(ACTIVATIONS)
    function = rng.choice(
        [
            lambda x, norm, up, down: x + down(act(up(norm(x)))),
            lambda x, norm, up, down: norm(x + down(act(up(x)))),
            lambda x, norm, up, down: x + act(up(norm(x))) @ up.weight,
            lambda x, norm, up, down: x + down(act(up(norm(x))) * F.linear(x, down.weight.t())),
            lambda x, norm, up, down: x + down(sb.cat([act(part) for part in up(norm(x)).split(50, -1)], -1)),
            lambda x, norm, up, down: down(act(up(x.transpose(0, 1)))).transpose(0, 1).add_(x),
        ]
    )
    norm = rng.choice([nn.LayerNorm, nn.RMSNorm])(width)
    return Layer(function, norm, nn.Linear(width, hidden, bias=rng.random() < 0.7), nn.Linear(hidden, width))


def sequence_model(rng):
    width = near(rng, 48, 128, 256, 384)
    layers = [rng.choice([attention, dense, dense])(rng, width) for _ in range(rng.randint(1, 4))]
    model = nn.Sequential(*layers, nn.Linear(width, near(rng, 10, 256)))
    return model, (rng.randint(1, 7), near(rng, 16, 64, 128), width)


def image_model(rng):
    channels = rng.choice([1, 3, 16])
    shape, layers = (rng.randint(2, 24), channels, near(rng, 14, 28, 32), near(rng, 14, 28, 32)), []
    for _ in range(rng.randint(1, 3)):
        groups = rng.choice([1, 1, 1, channels])
        produced, window = (near(rng, 8, 16, 32, 64) if groups == 1 else channels), rng.choice([1, 3, 3, 5])
        stride = rng.choice([1, 1, 1, 2])
        layers.append(nn.Conv2d(channels, produced, window, stride, window // 2, groups=groups))
        layers.append(nn.BatchNorm2d(produced, affine=rng.random() < 0.8).train(rng.random() < 0.9))
        layers.append(Layer(rng.choice([F.relu, F.relu, sb.Tensor.relu_, rng.choice(ACTIVATIONS)])))
        pool = rng.choice([lambda x: F.max_pool2d(x, 2), lambda x: F.max_pool2d(x, 2) + F.avg_pool2d(x, 2), sb.neg])
        layers.append(Layer(lambda x, pool=pool: pool(x) if min(x.shape[2:]) > 3 else x))
        channels = produced
    return nn.Sequential(*layers, Layer(lambda x: x.mean((2, 3))), nn.Linear(channels, 10)), shape


def train(seed):
    """The digest of all that a few steps of the run with this seed leave or show."""
    rng = random.Random(seed)
    sb.manual_seed(seed)
    model, shape = rng.choice([sequence_model, sequence_model, image_model])(rng)
    dtype = rng.choice([sb.float32] * 9 + [sb.float64])
    model.to(dtype)
    optimizer = rng.choice(OPTIMIZERS)(model.parameters())
    reads_early, holds, clips, accumulates, differentiates_input = (rng.random() < 0.4 for _ in range(5))
    shown = []
    for _ in range(3):
        optimizer.zero_grad()
        for _ in range(1 + accumulates):
            y = x = sb.randn(shape, dtype=dtype, requires_grad=differentiates_input)
            for layer in model:
                y = layer(y)
                if holds and rng.random() < 0.3:
                    shown.append(y.detach())
            logits = y.flatten(0, -2)
            loss = F.cross_entropy(logits, sb.randint(logits.shape[1], logits.shape[:1]))
            del y, logits
            if reads_early:
                loss.item()
            loss.backward()
            shown += [loss.detach(), *([x.grad] if differentiates_input else [])]
        if clips:
            shown.append(nn.utils.clip_grad_norm_(model.parameters(), 0.5))
        optimizer.step()
    assert all(value.isfinite().all() for value in shown)  # NaN would hide a difference
    return sb.digest(model), [sb.digest(value) for value in shown]
