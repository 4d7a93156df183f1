"""Random numbers are samebits' own, and PyTorch's generators keep their meaning."""

import math
import pickle

import pytest
import torch
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

import samebits


def test_a_seed_gives_the_draws_of_samebits_itself():
    def draws(runtime):
        runtime.manual_seed(2**40 + 5)
        dropped = runtime.nn.functional.dropout(runtime.ones(9), 0.3)
        chosen = runtime.multinomial(runtime.ones(9), 4, True)
        made = runtime.rand(5), runtime.randn(2, 3), runtime.randint(-4, 90, (5,)), runtime.randperm(7)
        return [x.tolist() for x in (dropped, chosen, *made)]

    assert draws(torch) == draws(samebits)


def test_state_is_saved_restored_cloned_and_pickled():
    generator = torch.Generator().manual_seed(3)
    first = torch.rand(4, generator=generator)
    copies = [torch.Generator().set_state(generator.get_state()), generator.clone_state()]
    copies.append(pickle.loads(pickle.dumps(generator)))
    second = torch.rand(4, generator=generator)
    assert not second.equal(first)
    assert all(torch.rand(4, generator=copy).equal(second) for copy in copies)
    assert generator.initial_seed() == 3
    assert torch.rand(4, generator=generator.manual_seed(3)).equal(first)


def test_generators_are_independent_and_forks_are_undone():
    torch.manual_seed(1)
    expected = torch.rand(3)
    torch.manual_seed(1)
    torch.rand(3, generator=torch.Generator())
    with torch.random.fork_rng():
        torch.rand(3)
    assert torch.rand(3).equal(expected)


def test_checkpointing_repeats_its_dropout():
    def block(x):
        return functional.scaled_dot_product_attention(x, x, functional.dropout(x), dropout_p=0.5)

    x, gradients = torch.randn(2, 6, 4, requires_grad=True), []
    for run in (block, lambda x: checkpoint(block, x, use_reentrant=False)):
        torch.manual_seed(0)
        gradients += torch.autograd.grad(run(x).square().sum(), x)
    assert gradients[0].equal(gradients[1])


def test_attentions_gradient_uses_the_dropout_of_its_forward_pass():
    def attend(x):
        torch.manual_seed(0)
        return functional.scaled_dot_product_attention(x, x, x, dropout_p=0.5)

    assert torch.autograd.gradcheck(attend, [torch.randn(1, 2, 4, 3, dtype=torch.float64, requires_grad=True)])


N = 40_000


@pytest.mark.parametrize(
    ("draw", "mean", "deviation"),
    [
        (lambda x: x.uniform_(-1, 3), 1, 4 / math.sqrt(12)),
        (lambda x: x.normal_(2, 3), 2, 3),
        (lambda x: torch.normal(x + 2, x + 3), 2, 3),
        (lambda x: x.bernoulli_(0.2), 0.2, 0.4),
        (lambda x: torch.bernoulli(x + 0.2), 0.2, 0.4),
        (lambda x: x.bool().bernoulli_(x + 0.2), 0.2, 0.4),
        (lambda x: x.exponential_(4), 0.25, 0.25),
        (lambda x: x.log_normal_(1, 2).log(), 1, 2),
        (lambda x: x.geometric_(0.2), 5, math.sqrt(20)),
        (lambda x: ((x.cauchy_(1, 2) - 1) / 2).atan(), 0, math.pi / math.sqrt(12)),
        (lambda x: x.to(torch.int8).random_(), 63.5, 128 / math.sqrt(12)),
        (lambda x: x.long().random_() / 2.0**63, 0.5, 1 / math.sqrt(12)),
        (lambda x: x.long().random_(-(2**63), None) / 2**63, 0, 2 / math.sqrt(12)),
        (lambda x: x.long().random_(-(2**63), 2**62) / 2**62, -0.5, 3 / math.sqrt(12)),
        (lambda x: x.long().random_(10**18) / 10**18, 0.5, 1 / math.sqrt(12)),
        (lambda x: torch.distributions.Gamma(x + 0.6, 1).sample(), 0.6, math.sqrt(0.6)),
        (lambda x: torch.distributions.Beta(x + 2, 3).sample(), 0.4, 0.2),
        (lambda x: torch.nn.init.trunc_normal_(x), 0, 0.8796),
        (lambda x: functional.rrelu(x - 1, 0.1, 0.3, training=True), -0.2, 0.2 / math.sqrt(12)),
        (lambda x: functional.dropout(x + 1, 0.2), 1, 0.5),
        (lambda x: functional.dropout1d(x[:, None] + 1, 0.2), 1, 0.5),
        (lambda x: torch.multinomial(torch.tensor([3.0, 0, 1]), N, True), 0.5, math.sqrt(0.75)),
    ],
)
def test_distributions(draw, mean, deviation):
    torch.manual_seed(0)
    values = draw(torch.zeros(N)).double()
    assert abs(values.mean() - mean) < 4 * deviation / math.sqrt(N)
    assert values.std() == pytest.approx(deviation, rel=0.03)


def test_rounding_to_a_half_keeps_the_interval_open():
    assert torch.rand(N, dtype=torch.bfloat16).max() < 1
    assert torch.empty(N, dtype=torch.float16).exponential_(1e4).min() > 0


def test_multinomial_fills_up_with_the_indices_of_weight_zero():
    assert torch.multinomial(torch.tensor([[0, 0, 1.0, 0], [5, 0, 0, 0]]), 3).tolist() == [[2, 0, 1], [0, 1, 2]]
    with pytest.raises(RuntimeError, match="at most 2 samples"):
        torch.multinomial(torch.ones(2), 3)
    with pytest.raises(RuntimeError, match="above 0"):
        torch.multinomial(torch.zeros(2), 1)
