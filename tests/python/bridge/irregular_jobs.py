"""Small training jobs that sample by rejection or use sparse tensors. Prints each one's losses as JSON.

All but the policy start from NumPy's numbers and draw none, so plain PyTorch must come close.
"""

import json
import warnings

import numpy as np
import torch
from torch.nn import functional as F

random = np.random.RandomState(0)


def numbers(*shape):
    return torch.from_numpy(random.uniform(-0.5, 0.5, shape).astype(np.float32))


def integers(below, *shape):
    return torch.from_numpy(random.randint(below, size=shape))


def trained(optimizer, loss_of, steps=12):
    losses = []
    for _ in range(steps):
        optimizer.zero_grad()
        for _ in range(2):  # so that gradients accumulate
            loss = loss_of()
            loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return losses


def beta_policy():
    """Learns through its samples to act as a function of the state, with a bonus for entropy."""
    states, network = numbers(256, 4), torch.nn.Linear(4, 4)

    def loss():
        policy = torch.distributions.Beta(*(F.softplus(network(states)) + 0.5).chunk(2, 1))
        errors = policy.rsample() - (states[:, :2] / 4 + 0.8)
        return errors.square().mean() - 0.001 * policy.entropy().mean()

    return trained(torch.optim.Adam(network.parameters(), 0.2), loss)


def graph_convolution(layout):
    """Kipf and Welling's, with edge weights that learn too."""
    nodes = 300
    edges = integers(nodes, 2, 2000)
    loops = torch.arange(nodes).expand(2, -1)
    edges = torch.cat([edges, edges.flip(0), loops], 1)
    features, labels = numbers(nodes, 24), integers(3, nodes)
    first, second, strengths = (x.requires_grad_() for x in (numbers(24, 40), numbers(40, 3), numbers(edges.shape[1])))

    def loss():
        adjacency = torch.sparse_coo_tensor(edges, strengths.exp(), (nodes, nodes)).coalesce()
        scales = torch.sparse_coo_tensor(loops, torch.sparse.sum(adjacency, 1).to_dense().rsqrt(), (nodes, nodes))
        adjacency = torch.sparse.mm(torch.sparse.mm(scales, adjacency), scales)
        adjacency = adjacency if layout is torch.sparse_coo else adjacency.detach().to_sparse(layout=layout)
        hidden = torch.sparse.mm(adjacency, features @ first).tanh()
        return F.cross_entropy(torch.sparse.mm(adjacency, hidden @ second), labels)

    return trained(torch.optim.Adam([first, second, strengths], 0.03), loss, 6)


def embedding(kind, **options):
    table = torch.nn.Embedding.from_pretrained(numbers(500, 16), freeze=False, sparse=True)
    bags = torch.nn.EmbeddingBag.from_pretrained(numbers(500, 16), freeze=False, sparse=True)
    words, contexts, targets = integers(60, 200), integers(500, 200, 3), numbers(200)
    optimizer = kind([table.weight, bags.weight], **options)
    return trained(optimizer, lambda: F.mse_loss((table(words) * bags(contexts)).sum(1), targets), 6)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    found = {
        "policy": beta_policy(),
        "coordinates": graph_convolution(torch.sparse_coo),
        "compressed rows": graph_convolution(torch.sparse_csr),
        "SGD": embedding(torch.optim.SGD, lr=1.0),
        "momentum": embedding(torch.optim.SGD, lr=1.0, momentum=0.9, nesterov=True),
        "Adagrad": embedding(torch.optim.Adagrad, lr=0.05, initial_accumulator_value=1e-4),
        "SparseAdam": embedding(torch.optim.SparseAdam, lr=0.01),
    }
    print(json.dumps(found))
