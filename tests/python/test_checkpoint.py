"""Activation checkpointing changes no bit, and lowers the peak of memory."""

import pytest

import samebits
import samebits.nn.functional as F
from programs import variable
from samebits import nn
from samebits.autograd import grad, gradcheck, gradgradcheck
from samebits.utils.checkpoint import checkpoint, checkpoint_sequential

pytestmark = pytest.mark.usefixtures("settings")


class TransformerBlock(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.qkv = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.mlp = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width), nn.Dropout(0.1)
        )

    def forward(self, x):
        q, k, v = (part.unflatten(2, (2, -1)).transpose(1, 2) for part in self.qkv(x).chunk(3, dim=2))
        mixed = F.scaled_dot_product_attention(q, k, v, dropout_p=0.1, is_causal=True)
        x = x + F.dropout(mixed.transpose(1, 2).flatten(2), 0.1)
        return x + self.mlp(x)


def gpt(depth):
    blocks = (TransformerBlock(16) for _ in range(depth))
    return nn.Sequential(nn.Embedding(10, 16), *blocks, nn.Linear(16, 10)), samebits.randint(10, (8, 32))


def cnn(depth):
    def block():
        return nn.Sequential(nn.Conv2d(4, 4, 3, padding=1), nn.BatchNorm2d(4), nn.ReLU(inplace=True), nn.Dropout2d(0.2))

    head = nn.Sequential(nn.MaxPool2d(2), nn.Flatten(), nn.Linear(4 * 16 * 16, 10))
    return nn.Sequential(*(block() for _ in range(depth)), head), samebits.randn(8, 4, 32, 32)


def plainly(model, x):
    return model(x)


def by_layer(model, x):
    for layer in model:
        x = checkpoint(layer, x, use_reentrant=False)
    return x


def in_segments(model, x):
    return checkpoint_sequential(model, 4, x, use_reentrant=True, preserve_rng_state=False)


def nested(model, x):
    return checkpoint(by_layer, model, x=x)


def loss_of(logits):
    return F.cross_entropy(logits.flatten(0, -2), samebits.arange(logits.numel() // 10) % 10)


def train(build, forward, passes):
    samebits.manual_seed(1)
    model, x = build(3)
    optimizer = samebits.optim.AdamW(model.parameters(), lr=0.01)
    digests = []
    for _ in range(2):
        optimizer.zero_grad()
        loss = loss_of(forward(model, x))
        for remaining in reversed(range(passes)):
            loss.backward(retain_graph=remaining > 0)
        optimizer.step()
        gradients = [parameter.grad for parameter in model.parameters()]
        digests.append(samebits.digest([loss, gradients, model.state_dict(), samebits.get_rng_state()]))
    return digests, [count.item() for name, count in model.state_dict().items() if name.endswith("batches_tracked")]


@pytest.mark.parametrize("passes", [1, 2])
@pytest.mark.parametrize("mode", ["lazy", "eager"])
@pytest.mark.parametrize("build", [gpt, cnn])
def test_training_keeps_its_bits(build, mode, passes):
    expected = train(build, plainly, passes)
    assert expected[1] == ([2, 2, 2] if build is cnn else [])
    samebits.set_mode(mode)
    for forward in by_layer, in_segments, nested:
        assert train(build, forward, passes) == expected, forward.__name__


def peak_bytes(build, forward):
    model, x = build(16)
    samebits.sync(wait=True)
    samebits.clear_plan_cache()
    samebits.reset_metrics()
    before = samebits.metrics()["live_bytes"]
    loss_of(forward(model, x)).backward()
    samebits.sync(wait=True)
    return samebits.metrics()["peak_bytes"] - before


@pytest.mark.parametrize("mode", ["lazy", "eager"])
@pytest.mark.parametrize(("build", "forward"), [(gpt, by_layer), (gpt, in_segments), (cnn, in_segments)])
def test_the_peak_of_memory_falls(build, forward, mode):
    samebits.set_mode(mode)
    assert peak_bytes(build, forward) < 0.6 * peak_bytes(build, plainly)


def test_the_function_runs_once_and_backward_uses_the_inputs_of_then():
    calls, x, scale = [], variable(samebits, 3), samebits.full((3,), 2.0).double()

    def function(x, *, label):
        calls.append(label)
        return {"y": (x * scale).sin().exp(), "label": label}

    expected = grad(function(x, label="plain")["y"].sum(), x)
    result = checkpoint(function, x, label="checkpointed")
    scale.zero_()
    assert samebits.digest(grad(result["y"].sum(), x)) == samebits.digest(expected)
    assert (calls, result["label"]) == (["plain", "checkpointed"], "checkpointed")


def test_higher_derivatives_and_tangents_pass_through():
    def function(x):
        return checkpoint(lambda x: (x @ x.T).tanh().softmax(0) * samebits.func.grad(lambda y: y.sin().sum())(x), x)

    assert gradcheck(function, variable(samebits, 2, 2), check_forward_ad=True)
    assert gradgradcheck(function, variable(samebits, 2, 2), check_fwd_over_rev=True)


def test_a_failure_ends_the_checkpoint():
    with pytest.raises(ZeroDivisionError):
        checkpoint(lambda x: x.sin() + 1 / 0, variable(samebits, 2))
    assert peak_bytes(gpt, by_layer) < 0.6 * peak_bytes(gpt, plainly)


def test_bad_arguments():
    with pytest.raises(TypeError, match="unsupported keyword argument 'context_fn'"):
        checkpoint(dict, context_fn=None)
    with pytest.raises(ValueError, match="1 to 1 segments, got 2"):
        checkpoint_sequential([samebits.sin], 2, samebits.ones(1))
