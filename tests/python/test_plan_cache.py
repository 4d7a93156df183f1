"""Faults of other systems' compile caches, each with the right answer. Comments name the public report."""

import itertools

import numpy as np
import pytest

import samebits as sb

pytestmark = pytest.mark.usefixtures("settings")


def compiles():
    return sb.metrics()["compiles"]


@pytest.mark.parametrize("sum_cached_first", [False, True])
def test_an_in_place_add_and_a_plain_one_keep_their_own_plans(sum_cached_first):  # pytorch/xla#8464
    if sum_cached_first:
        x, y = sb.tensor([1.0]), sb.tensor([2.0])
        assert (x + y).item() == 3
    a, b = sb.tensor([5.0]), sb.tensor([7.0])
    b.add_(a)
    sb.sync()
    c = b + a
    sb.sync()
    assert (a.item(), b.item(), c.item()) == (5, 12, 17)


def test_scalars_are_run_time_inputs_even_when_equal_or_zero():  # pytorch/xla#3604
    x, y = sb.tensor([2.0]), sb.tensor([10.0])

    def combine(p, q):
        return (p * x + q * y).item()

    assert [combine(3, 4), combine(4, 4), combine(0, 1)] == [46, 48, 10]
    assert compiles() == 1


@pytest.mark.parametrize("values", list(itertools.permutations([1, 1.0, True])), ids=str)
def test_equal_numbers_of_different_types_fill_different_tensors(values):  # jax-ml/jax#9273
    for value in values:
        filled = sb.full((3,), value)
        assert filled.dtype == {int: sb.int64, float: sb.float32, bool: sb.bool}[type(value)]
        assert [(type(element), element) for element in filled.tolist()] == [(type(value), value)] * 3


def test_twenty_thousand_offsets_are_one_plan():  # ml-explore/mlx#3964
    table = sb.from_numpy(np.arange(20_004, dtype=np.float32))

    def window_sum(offset):
        return (table[offset : offset + 4] + offset).sum().item()

    window_sum(0)
    before = sb.metrics()
    assert all(window_sum(offset) == 8 * offset + 6 for offset in range(20_000))
    after = sb.metrics()
    assert after["compiles"] == 1
    assert (after["cache_bytes"], after["live_bytes"]) == (before["cache_bytes"], before["live_bytes"])


def test_one_input_twice_is_not_two_inputs():  # tinygrad/tinygrad#570
    x, y = sb.tensor([1.0]), sb.tensor([5.0])
    assert [(x + x).item(), (x + y).item(), (y + y).item()] == [2, 6, 10]
    assert compiles() == 2


def test_graphs_that_differ_only_in_wiring():  # pytorch/xla#8353
    random = np.random.default_rng(0)

    def check(wire):
        arrays = [random.standard_normal((12, 12), dtype=np.float32) for _ in range(3)]
        inputs = [sb.from_numpy(array) for array in arrays]
        results = [t.t().contiguous() for t in inputs] + [wire(*inputs)]
        sb.sync()
        for result, expected in zip(results, [a.T for a in arrays] + [wire(*arrays)], strict=True):
            np.testing.assert_array_equal(result.numpy(), expected)

    for _ in range(2):
        check(lambda t0, t1, t2: t0 * t1 + t2)
        check(lambda t0, t1, t2: t0 * t2 + t1)
        assert compiles() == 2


def test_a_new_draw_compiles_nothing():
    draws = [sb.rand(8).tolist() for _ in range(3)]
    assert len({tuple(draw) for draw in draws}) == 3
    assert compiles() == 1


def test_each_compile_is_explained(capfd):
    x, y, longer = sb.tensor([1.0, 2.0]), sb.tensor([3.0, 4.0]), sb.tensor([1.0, 2.0, 3.0])
    sb.set_log_compiles(True)

    def explanation(result):
        result.tolist()
        return capfd.readouterr().err

    assert "the cache is empty" in explanation(x * y + x)
    assert explanation(y * x + y) == ""
    assert "node %3 differs in its operands: add(%2, %1) float32[2], was add(%2, %0)" in explanation(x * y + y)
    assert "node %3 differs in its op: sub" in explanation(x * y - y)
    assert "is empty" not in explanation(x.exp())
    assert "node %0 differs in its shape: input() float32[3], was input() float32[2]" in explanation(longer.exp())
    if len(sb.available_isas()) > 1:
        sb.set_isa("portable")
        assert "the same graph is cached, but for" in explanation(x.exp())


class PlainDescent(sb.optim.Optimizer):
    def __init__(self, params):
        super().__init__(params, {})

    @sb.no_grad()
    def step(self):
        for p in self.param_groups[0]["params"]:
            p.sub_(p.grad, alpha=0.01)


@pytest.mark.parametrize("as_optimizer", [True, False])
def test_a_hand_written_update_that_is_never_read_settles_on_one_plan(as_optimizer):
    model = sb.nn.Linear(8, 8)
    optimizer = PlainDescent(model.parameters())
    step = optimizer.step if as_optimizer else lambda: PlainDescent.step.__wrapped__(optimizer)

    def train(steps):
        for _ in range(steps):
            optimizer.zero_grad()
            model(sb.randn(4, 8)).square().mean().backward()
            step()

    train(6)
    sb.reset_metrics()
    train(2000)
    assert compiles() == 0
    assert sb.metrics()["cache_hits"] == (2000 if as_optimizer else 1000)
