"""Plain versions, on PyTorch, of the self-test's ops that it lacks or draws otherwise."""

import functools

import torch
from torch.nn import functional as F

import philox_oracle as oracle


def element_draws(seed, shape, draw, each=1):
    key = int(oracle.double_words(seed, 0, 1)[0]) % 2**62
    return torch.from_numpy(oracle.uniform64(key, draw, shape.numel() * each)).view(*shape, each).unbind(-1)


def gamma(seed, shape):
    alpha = shape.double()
    draws = functools.partial(element_draws, seed, shape.shape)
    d, result = alpha + (alpha < 1) - 1 / 3, torch.zeros_like(alpha)
    for draw in range(15, 0, -2):  # backwards, so that the first round to accept decides
        radial, angular = draws(draw, 2)
        x = (-2 * torch.log1p(-radial)).sqrt() * (2 * torch.pi * angular).cos()
        v = (1 + x / (9 * d).sqrt()) ** 3
        result = torch.where(draws(draw + 1)[0].log() < x * x / 2 + d * (1 - v + v.log()), d * v, result)
    return result * torch.where(alpha < 1, (1 - draws(0)[0]) ** (1 / alpha), 1)


def inverted(seed, distribution):
    """The counts of a distribution whose mean is below 10."""
    probabilities = distribution.log_prob(torch.arange(60.0).double()[:, None]).exp().nan_to_num()
    return (probabilities.cumsum(0) <= element_draws(seed, distribution.batch_shape, 0)[0]).sum(0)


def sparse_mm(indices, values, rows, dense, reduce="sum"):
    terms = dense[indices[1]] * values[:, None]
    totals = terms.new_zeros(rows, terms.shape[1])
    return totals.scatter_reduce(0, indices[0, :, None].expand_as(terms), terms, reduce, include_self=False)


def nms(boxes, scores, threshold):
    def overlap(a, b):
        common = (torch.minimum(a[2:], b[2:]) - torch.maximum(a[:2], b[:2])).clamp(min=0).prod()
        return common / ((a[2:] - a[:2]).prod() + (b[2:] - b[:2]).prod() - common)

    kept = []
    for i in scores.argsort(descending=True, stable=True).tolist():
        kept += [i] if all(overlap(boxes[i], boxes[j]) <= threshold for j in kept) else []
    return torch.tensor(kept)


def sampled(images, y, x, padding):
    grid = torch.stack(torch.broadcast_tensors(x / (images.shape[3] - 1), y / (images.shape[2] - 1)), -1)
    return F.grid_sample(images, grid * 2 - 1, padding_mode=padding, align_corners=True)


def roi_align(images, boxes, size, scale, samples):
    """For boxes of at least a pixel, whose samples lie within the images."""
    steps = (torch.arange(size * samples, dtype=images.dtype) + 0.5) / (size * samples)
    x, y = (torch.lerp(boxes[:, i, None], boxes[:, i + 2, None], steps) * scale for i in (1, 2))
    return F.avg_pool2d(sampled(images[boxes[:, 0].long()], y[:, :, None], x[:, None], "border"), samples)


def deform_conv2d(images, offset, weight, bias, stride, padding, dilation, mask):
    result = bias[:, None, None]
    rows, columns = (torch.arange(size) * stride - padding for size in offset.shape[2:])
    for tap in range(mask.shape[1]):
        i, j = divmod(tap, weight.shape[3])
        y, x = offset[:, 2 * tap] + rows[:, None] + i * dilation, offset[:, 2 * tap + 1] + columns + j * dilation
        taps = sampled(images, y, x, "zeros") * mask[:, tap, None]
        result = result + F.conv2d(taps, weight[:, :, i, j, None, None])
    return result


def twins_with_seed(seed):
    def counts(kind, *parameters):
        return inverted(seed, kind(*(x.double() for x in parameters), validate_args=False)).to(parameters[0].dtype)

    return {
        "standard_gamma": lambda x: gamma(seed, x).to(x.dtype),
        "dirichlet": lambda x: F.normalize(gamma(seed, x), 1, -1).to(x.dtype),
        "poisson": functools.partial(counts, torch.distributions.Poisson),
        "binomial": functools.partial(counts, torch.distributions.Binomial),
        "histogramdd": lambda *arguments, **options: (lambda x, edges: [x, *edges])(
            *torch.histogramdd(*arguments, **options)
        ),
        "sparse_mm": sparse_mm,
        "sampled_mm": lambda indices, a, b: (a @ b.T)[tuple(indices)],
        "nms": nms,
        "roi_align": roi_align,
        "deform_conv2d": deform_conv2d,
    }
