"""Every class of torch.distributions: its samples fit its own density, and their gradients its moments."""

import inspect
import math

import numpy as np
import pytest
import torch
from torch import distributions as D

COUNT = 20000


def t(*values):
    return torch.tensor(values, dtype=torch.float64).squeeze(0)


def first(x):
    return x[:, 0]


COVARIANCE = t([2.0, 0.6], [0.6, 1.0])
CONTINUOUS = {
    **{f"Beta {a} {b}": D.Beta(t(a), t(b)) for a, b in [(0.6, 0.8), (2, 5), (400, 3)]},
    **{f"Gamma {a}": D.Gamma(t(a), t(2)) for a in (0.3, 1, 7.5, 1e6)},
    **{f"VonMises {k}": D.VonMises(t(0.5), t(k)) for k in (0.2, 8)},
    "Cauchy": D.Cauchy(t(1), t(2)),
    "Chi2": D.Chi2(t(3)),
    "ContinuousBernoulli": D.ContinuousBernoulli(t(0.2)),
    "Exponential": D.Exponential(t(3)),
    "FisherSnedecor": D.FisherSnedecor(t(5), t(9)),
    "GeneralizedPareto": D.GeneralizedPareto(1.0, 2.0, 0.2),  # PyTorch has it only in the default dtype
    "Gumbel": D.Gumbel(t(1), t(2)),
    "HalfCauchy": D.HalfCauchy(t(2)),
    "HalfNormal": D.HalfNormal(t(2)),
    "InverseGamma": D.InverseGamma(t(4), t(2)),
    "Kumaraswamy": D.Kumaraswamy(t(2), t(3)),
    "Laplace": D.Laplace(t(1), t(2)),
    "LogNormal": D.LogNormal(t(1), t(0.5)),
    "MixtureSameFamily": D.MixtureSameFamily(D.Categorical(t(0.3, 0.7)), D.Normal(t(-1, 2), t(1, 0.5))),
    "Normal": D.Normal(t(1), t(2)),
    "Pareto": D.Pareto(t(1), t(3)),
    "RelaxedBernoulli": D.RelaxedBernoulli(t(1.5), t(0.3)),
    "StudentT": D.StudentT(t(4), t(1), t(2)),
    "TransformedDistribution": D.TransformedDistribution(D.Normal(t(0), t(0.5)), D.TanhTransform()),
    "Uniform": D.Uniform(t(-1), t(3)),
    "Weibull": D.Weibull(t(2), t(1.5)),
}
DISCRETE = {
    **{f"Poisson {rate}": D.Poisson(t(rate)) for rate in (0.2, 9.9, 10, 47.5, 1e9)},
    **{f"Binomial {n} {p}": D.Binomial(n, t(p)) for n, p in [(1, 0.5), (19, 0.5), (20, 0.5), (300, 0.9), (10**9, 0.2)]},
    "Binomial of a rare event": D.Binomial(10**9, t(3e-9)),
    "Bernoulli": D.Bernoulli(t(0.3)),
    "Categorical": D.Categorical(t(0.1, 0.6, 0.3)),
    "Geometric": D.Geometric(t(0.2)),
    "NegativeBinomial": D.NegativeBinomial(t(4.5), t(0.8)),
}
# A function that makes the distribution, a statistic of its samples, and that statistic's distribution.
MULTIVARIATE = {
    "Dirichlet": (lambda: D.Dirichlet(t(2, 0.5, 3)), first, D.Beta(t(2), t(3.5))),
    "Independent": (lambda: D.Independent(D.Normal(t(1, 2), t(3, 4)), 1), lambda x: x.sum(1), D.Normal(t(3), t(5))),
    "LKJCholesky": (lambda: D.LKJCholesky(3, t(2)), lambda x: x[:, 1, 0] / 2 + 0.5, D.Beta(t(2.5), t(2.5))),
    "LogisticNormal": (lambda: D.LogisticNormal(t([1]), t([2])), lambda x: first(x).logit(), D.Normal(t(1), t(2))),
    "LowRankMultivariateNormal": (
        lambda: D.LowRankMultivariateNormal(t(1, 2), t([1], [2]), t(3, 4)),
        lambda x: x.sum(1),
        D.Normal(t(3), t(4)),
    ),
    "Multinomial": (lambda: D.Multinomial(7, t(0.3, 0.5, 0.2)), first, D.Binomial(7, t(0.3))),
    "MultivariateNormal": (
        lambda: D.MultivariateNormal(t(1, 2), COVARIANCE),
        lambda x: x.sum(1),
        D.Normal(t(3), t(4.2**0.5)),
    ),
    "OneHotCategorical": (lambda: D.OneHotCategorical(t(0.3, 0.5, 0.2)), first, D.Bernoulli(t(0.3))),
    "OneHotCategoricalStraightThrough": (
        lambda: D.OneHotCategoricalStraightThrough(t(0.3, 0.7)),
        first,
        D.Bernoulli(t(0.3)),
    ),
    "RelaxedOneHotCategorical": (
        lambda: D.RelaxedOneHotCategorical(t(1.5), t(0.3, 0.7)),
        first,
        D.RelaxedBernoulli(t(1.5), t(0.3)),
    ),
    "Wishart": (lambda: D.Wishart(t(5), COVARIANCE), lambda x: x[:, 0, 0] / 2, D.Chi2(t(5))),
}


def misfit(samples, truth):
    """Kolmogorov's statistic, in units where chance exceeds 2.2 once in 8,000 times. It needs only the density."""
    x = np.sort(samples.double().numpy())
    if truth.support.is_discrete:
        points = np.arange(x[0], x[-1] + 1)
        cumulative = np.cumsum(truth.log_prob(torch.from_numpy(points)).exp().numpy())
        return np.abs(cumulative - np.searchsorted(x, points, "right") / len(x)).max() * math.sqrt(len(x))
    nodes, weights = np.polynomial.legendre.leggauss(3)
    half = np.diff(x)[:, None] / 2
    density = truth.log_prob(torch.from_numpy(x[:-1, None] + half * (1 + nodes)).to(samples.dtype)).exp().numpy()
    cumulative = np.cumsum((density * half) @ weights)
    return np.abs(cumulative - np.arange(1, len(x)) / len(x)).max() * math.sqrt(len(x))


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(3)


def test_no_class_is_left_out():
    classes = {name for name, x in vars(D).items() if inspect.isclass(x) and issubclass(x, D.Distribution)}
    tried = {name.split()[0] for name in (*CONTINUOUS, *DISCRETE, *MULTIVARIATE)}
    assert classes - tried == {"Distribution", "ExponentialFamily"}


@pytest.mark.parametrize("name", [*CONTINUOUS, *DISCRETE])
def test_samples_fit_the_density(name):
    distribution = (CONTINUOUS | DISCRETE)[name]
    assert misfit(distribution.sample([COUNT]), distribution) < 2.2


@pytest.mark.parametrize("name", MULTIVARIATE)
def test_a_statistic_of_vectors_fits_its_density(name):
    make, statistic, truth = MULTIVARIATE[name]
    samples = make().sample([COUNT])
    assert misfit(statistic(samples), truth) < 2.2
    assert make().log_prob(samples[:100]).isfinite().all()


def test_the_fit_notices_a_parameter_that_is_three_percent_off():
    assert misfit(D.Gamma(t(7.5), t(2)).sample([COUNT]), D.Gamma(t(7.725), t(2))) > 2.2
    assert misfit(D.Poisson(t(10)).sample([COUNT]), D.Poisson(t(10.3))) > 2.2


@pytest.mark.parametrize(
    "make",
    [
        lambda a: D.Gamma(a / 10, t(2)),
        lambda a: D.Beta(a, t(0.7)),
        lambda a: D.Beta(t(30), a),
        lambda a: D.Chi2(a),
        lambda a: D.InverseGamma(a + 3, t(2)),
        lambda a: D.FisherSnedecor(t(3), a + 8),
        lambda a: D.Dirichlet(torch.stack([a, a * a, a + 1], -1)),
    ],
)
def test_the_mean_of_the_samples_gradients_is_the_gradient_of_the_mean(make):
    a = torch.full([COUNT], 3.0, dtype=torch.float64, requires_grad=True)
    distribution = make(a)
    (slopes,) = torch.autograd.grad(first(distribution.rsample().view(COUNT, -1)).sum(), a, retain_graph=True)
    (expected,) = torch.autograd.grad(first(distribution.mean.view(COUNT, -1)).sum(), a)
    assert abs(slopes.mean() - expected[0]) < 4 * slopes.std() / COUNT**0.5 < abs(expected[0]) / 3


@pytest.mark.parametrize(
    "draw", [torch._standard_gamma, torch.poisson, lambda x: torch.binomial(x.round() * 3, torch.full_like(x, 0.3))]
)
def test_a_draw_depends_on_no_other_element_and_moves_the_generator_alike(draw):
    parameters = torch.linspace(0.1, 40, 3000)
    others = parameters.clone()
    others[::2] = 12
    outcomes = []
    for x in (parameters, others, parameters[:1000]):
        torch.manual_seed(1)
        outcomes.append(torch.cat([draw(x)[1:1000:2], torch.rand(1)]))
    assert torch.equal(outcomes[0], outcomes[1])
    assert torch.equal(outcomes[0], outcomes[2])


def test_the_edges_of_the_parameters():
    assert torch.poisson(t(0, math.inf)).tolist() == [0, math.inf]
    assert torch.binomial(t(0, 5, 5, -1), t(0.5, 0, 1, 0.5)).tolist() == [0, 0, 5, 0]
    assert torch.binomial(t(5, math.nan), t(math.nan, 0.5)).isnan().all()
    assert abs(torch.poisson(t(1e300)) / 1e300 - 1) < 1e-15
    for dtype in (torch.float16, torch.bfloat16, torch.float32):
        shares = torch._sample_dirichlet(torch.full([500, 2], 0.02, dtype=dtype))
        assert 0 < shares.min() < shares.max() < 1
        assert torch._standard_gamma(torch.full([500], 0.02, dtype=dtype)).min() > 0
    for rate in (-1, math.nan):
        with pytest.raises(RuntimeError, match="rates of at least 0"):
            torch.poisson(t(rate))
