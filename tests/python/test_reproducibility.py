"""The contract's known answers, and what must not change a bit. Comments name public reports from other systems."""

import itertools
import math
import random

import numpy as np
import pytest

import samebits as sb
import samebits.nn.functional as F
from samebits import nn

pytestmark = pytest.mark.usefixtures("settings")


def everywhere(threads=(1, 3)):
    """Switches through each instruction set and thread count, then the other modes."""
    for isa, count in itertools.product(sb.available_isas(), threads):
        sb.set_isa(isa)
        sb.set_num_threads(count)
        yield f"{isa} on {count}"
    for mode in ("eager", "reference"):
        sb.set_mode(mode)
        yield mode


def series(n):
    i = np.arange(n)
    return sb.from_numpy(np.where(i % 3 == 0, -1, 1).astype(np.float32) / (i + 1).astype(np.float32))


def bits(x):
    return x.numpy().view(np.uint32).item()


def test_known_answers():
    for where in everywhere():
        x = series(1000)
        assert bits(series(100).sum()) == 0x3F406F64, where
        assert bits(series(5000).sum()) == 0x4003E27D, where
        assert bits(x.view(1, -1) @ x.flip(0).view(-1, 1)) == 0x3C7509F6, where
        assert bits(x.cumsum(0)[-1]) == 0x3FC3082C == bits(sb.tensor(math.fsum(x.tolist()))), where


def test_thread_counts():  # pytorch/pytorch#88718
    sb.manual_seed(0)
    matrix, vector = sb.randn(509, 67), sb.randn(67)
    mixed = sb.randn(1_000_003) * (sb.randn(1_000_003) * 4).exp()
    assert len({(sb.digest(matrix @ vector), sb.digest(mixed.sum())) for _ in everywhere((1, 2, 3, 7, 16))}) == 1


def hundred_steps(runtime):
    """The weights after each step. Initial weights, data and dropout masks are samebits' draws for either runtime."""

    def make_model(nn):
        return nn.Sequential(nn.Linear(9, 33), nn.LayerNorm(33), nn.GELU(), nn.Linear(33, 3))

    def convert(x):
        return runtime.tensor(x.detach().numpy())

    model = make_model(runtime.nn)
    sb.manual_seed(0)
    model.load_state_dict({name: convert(value) for name, value in make_model(nn).state_dict().items()})
    optimizer = runtime.optim.AdamW(model.parameters(), lr=1e-2)
    history = []
    for _ in range(100):
        x, mask = convert(sb.randn(17, 9)), convert(F.dropout(sb.ones(17, 9), 0.1))
        optimizer.zero_grad()
        runtime.nn.functional.cross_entropy(model(x * mask), x[:, :3].argmax(1)).backward()
        runtime.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        history.append(np.concatenate([p.detach().numpy().ravel() for p in model.parameters()]))
    return np.stack(history)


def test_a_hundred_steps_have_the_stored_digest_on_every_path():  # pytorch/pytorch#155423
    np.testing.assert_allclose(hundred_steps(sb), hundred_steps(pytest.importorskip("torch")), atol=1e-4)
    for where in everywhere():
        assert sb.digest(sb.from_numpy(hundred_steps(sb))) == "b320ae6655f301703678c52e80a39be2", where


@pytest.mark.parametrize(
    ("make_model", "row_shape"),
    [
        (lambda: nn.Sequential(nn.Linear(300, 70), nn.LayerNorm(70), nn.GELU(), nn.Softmax(-1)), (300,)),
        (lambda: nn.Sequential(nn.Conv2d(30, 8, 3, padding=1), nn.BatchNorm2d(8), nn.MaxPool2d(2)), (30, 7, 7)),
        (lambda: lambda x: F.scaled_dot_product_attention(x, x * 2, x + 1, is_causal=True), (2, 19, 8)),
    ],
)
def test_a_row_does_not_depend_on_its_batch(make_model, row_shape):  # pytorch/pytorch#136338
    model = make_model()
    if isinstance(model, nn.Module):
        model.eval()
    row = sb.randn(row_shape)
    alone = sb.digest(model(row[None])[0])
    for size in (2, 17, 256):
        for position in (0, size // 2, size - 1):
            batch = sb.randn(size, *row_shape)
            batch[position] = row
            assert sb.digest(model(batch)[position]) == alone, (size, position)


def test_an_added_zero_is_not_dropped():  # pytorch/pytorch#189799
    for where in everywhere():
        assert (1 / (sb.tensor([-0.0]) + 0)).item() == math.inf, where


def test_a_product_and_a_sum_round_twice_even_when_fused():  # NVIDIA/TensorRT#3452
    a, c = sb.full((99,), 1 + 2**-12), sb.full((99,), -(1 + 2**-11))
    for where in everywhere():
        product = a * a
        assert (a * a + c).tolist() == (product + c).tolist() == [0] * 99, where
        assert sb.fma(a, a, c).tolist() == [2**-24] * 99, where


def test_ten_million_draws_do_not_depend_on_how_they_are_split():  # pytorch/pytorch#196613
    def draw(*shape):
        return sb.rand(shape, generator=sb.Generator().manual_seed(5)).flatten()

    whole = draw(10_000_000)
    assert {sb.digest(draw(3125, 3200)) for _ in everywhere((1, 7))} == {sb.digest(whole)}
    assert sb.equal(draw(1001), whole[:1001])


def test_all_nans_are_one_value():
    odd_nans = np.array([0xFFC00001, 0x7F800123], dtype=np.uint32).view(np.float32)
    for x in (sb.from_numpy(odd_nans), -sb.from_numpy(odd_nans), sb.zeros(2) / 0):
        assert x.numpy().view(np.uint32).tolist() == [0x7FC00000] * 2
        assert sb.digest(x) == sb.digest(sb.full((2,), math.nan))


BRANCHES = 4


def train_branches(*, names, class_name="Net", order=range(BRANCHES), wrapped=False, parameter_order=list):
    """Digests of the gradients and the updated weights of a model that uses one value in several branches."""
    sb.manual_seed(0)
    stem, layers = nn.Linear(20, 20), [nn.Linear(20, 20) for _ in range(BRANCHES)]

    def forward(self, x):
        shared, outputs = self.stem(x), {}
        for i in order:
            outputs[i] = getattr(self, names[i])(shared).tanh() * 10.0**i
        return sum(outputs[i] for i in range(BRANCHES))

    model = type(class_name, (nn.Module,), {"forward": forward})()
    model.stem = stem
    for name, layer in sorted(zip(names, layers, strict=True), key=lambda pair: pair[0]):
        setattr(model, name, nn.Sequential(nn.Identity(), layer) if wrapped else layer)
    optimizer = sb.optim.AdamW(parameter_order(model.parameters()))
    canonical = [p for layer in (stem, *layers) for p in layer.parameters()]
    history = []
    for _ in range(3):
        optimizer.zero_grad()
        model(sb.randn(7, 20)).square().mean().backward()
        nn.utils.clip_grad_norm_(parameter_order(model.parameters()), 1.0)
        optimizer.step()
        history += [sb.digest([p.grad for p in canonical]), sb.digest(canonical)]
    return history


def shuffled(items):
    items = list(items)
    random.Random(1).shuffle(items)
    return items


def test_only_the_dataflow_decides_gradients_and_updates():  # apache/mxnet#8658
    expected = train_branches(names="abcd")
    assert train_branches(names="dcba") == expected
    assert train_branches(names="cadb", class_name="Other", wrapped=True) == expected
    assert train_branches(names="abcd", parameter_order=shuffled) == expected
    for order in itertools.permutations(range(BRANCHES)):
        assert train_branches(names="abcd", order=order) == expected


def test_names_stay_out_of_the_plan_key():  # apache/mxnet#8658
    train_branches(names="abcd")
    compiles = sb.metrics()["compiles"]
    train_branches(names="wxyz", class_name="Other", wrapped=True)
    assert sb.metrics()["compiles"] == compiles


def test_contributions_are_added_from_the_highest_numbered_use_down():
    def gradient(factors, creation_order):
        x = sb.ones((), requires_grad=True)
        uses = {i: x * factors[i] for i in creation_order}
        ((uses[0] + uses[1]) + uses[2]).backward()
        return x.grad.item()

    for order in itertools.permutations(range(3)):
        assert gradient([1.0, 2.0**30, -(2.0**30)], order) == 1  # (-big + big) + 1
        assert gradient([2.0**30, -(2.0**30), 1.0], order) == 0  # (1 - big) + big


def test_ties_go_by_operand_position_and_the_earlier_grad_comes_last():
    big = 2.0**30
    x = sb.ones((), requires_grad=True)
    x.grad = sb.tensor(0.5)
    sb.stack([x, x, x]).backward(sb.tensor([big, -big, 1.0]))
    assert x.grad.item() == 1.5  # 0.5 + ((big - big) + 1)


@pytest.mark.parametrize("op", ["contiguous", "clone", "flatten"])
def test_an_op_that_copies_only_for_some_layouts_is_one_node_for_all(op):
    a, b, c = sb.randn(3, 8, 8)

    def gradient(w):
        y = getattr(w.requires_grad_(), op)()
        ((y * b.view(y.shape)).sum() + (y * c.view(y.shape)).sum() + (w * a).sum()).backward()
        return sb.digest(w.grad)

    assert gradient(a.clone()) == gradient(a.T.contiguous().T)


def test_reading_a_value_does_not_cut_the_autograd_graph():
    def gradient(read):
        sb.manual_seed(0)
        x = sb.randn(50, requires_grad=True)
        y = x.exp() * x
        if read:
            y.tolist()
        (y * x.sin() + x * y).sum().backward()
        return sb.digest(x.grad)

    assert gradient(True) == gradient(False)
