"""Programs that rest on linear algebra. Each prints what it found as JSON: `python linalg_programs.py NAME ...`."""

import json
import sys

import torch
from torch import distributions


def gaussian_process():
    """Fits a kernel's scales by the marginal likelihood, and predicts a sine from noisy points."""
    x, new = torch.rand(150, 1) * 6, torch.linspace(0.5, 5.5, 20)[:, None]
    y = x.sin() + 0.1 * torch.randn(150, 1)
    scales = torch.zeros(3, requires_grad=True)
    optimizer = torch.optim.Adam([scales], lr=0.15)

    def kernel(a, b):
        return scales[0].exp() * torch.exp(-0.5 * ((a - b.T) / scales[1].exp()) ** 2)

    for _ in range(40):
        covariance = kernel(x, x) + (2 * scales[2]).exp() * torch.eye(150)
        factor = torch.linalg.cholesky(covariance)
        loss = (y * torch.cholesky_solve(y, factor)).sum() / 2 + factor.diagonal().log().sum()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    mean = kernel(new, x) @ torch.linalg.solve(covariance, y)
    return {"noise": scales[2].exp().item(), "error": (mean - new.sin()).abs().max().item()}


def multivariate_normal():
    """Fits a covariance to draws, by way of its precision matrix."""
    covariance = torch.tensor([[2.0, 0.6, 0], [0.6, 1, -0.3], [0, -0.3, 0.5]])
    truth = distributions.MultivariateNormal(torch.zeros(3), covariance)
    draws, root = truth.sample([4000]), torch.eye(3, requires_grad=True)
    optimizer = torch.optim.Adam([root], lr=0.05)
    for _ in range(60):
        model = distributions.MultivariateNormal(torch.zeros(3), precision_matrix=root @ root.T)
        optimizer.zero_grad()
        (-model.log_prob(draws).mean()).backward()
        optimizer.step()
    return {"divergence": distributions.kl_divergence(truth, model).item(), "draw": model.rsample().tolist()}


def random_perspective():
    from torchvision import transforms
    from torchvision.transforms import v2

    image = torch.rand(3, 32, 32) + 1
    warped = [module.RandomPerspective(0.6, p=1)(image) for module in (transforms, v2)]
    return {"covered": [(each > 0).float().mean().item() for each in warped], "sum": sum(warped).sum().item()}


def resized_embeddings():
    """The new rows are drawn around the old ones' mean, with a covariance that must pass as positive-definite."""
    from transformers import GPT2Config, GPT2LMHeadModel

    model = GPT2LMHeadModel(GPT2Config(vocab_size=200, n_embd=48, n_layer=1, n_head=2, bos_token_id=0, eos_token_id=0))
    old, new = model.resize_token_embeddings(208).weight.detach().split(200)
    tokens = torch.randint(208, (2, 9))
    loss = model(tokens, labels=tokens).loss
    return {"spread": (new - old.mean(0)).abs().max().item(), "loss": loss.item()}


if __name__ == "__main__":
    torch.manual_seed(0)
    print(json.dumps({name: globals()[name]() for name in sys.argv[1:]}))
