"""torchvision's ops for detection, on inputs from NumPy. Saves their results and gradients to the file named."""

import itertools
import sys

import numpy as np
import torch
from torchvision import ops

random = np.random.RandomState(0)
found = {}


def numbers(*shape, scale=1.0):
    return torch.from_numpy(random.uniform(-scale, scale, shape).astype(np.float32)).requires_grad_()


def boxes(count):
    """Some reach outside the images, and some are smaller than a pixel."""
    corners = random.uniform(-8, 40, (count, 2))
    return torch.from_numpy(np.hstack([corners, corners + random.exponential(12, (count, 2))]).astype(np.float32))


def record(name, result, *inputs):
    gradients = torch.autograd.grad(result, inputs, numbers(*result.shape).detach()) if inputs else ()
    for i, x in enumerate((result, *gradients)):
        found[f"{name} {i}"] = x.detach().numpy()


for count, threshold in [(0, 0.5), (400, 0.1), (400, 0.5)]:
    scores = numbers(count).detach().round(decimals=1)
    record(f"nms {count} {threshold}", ops.nms(boxes(count), scores, threshold))
record("batched_nms", ops.batched_nms(boxes(99), numbers(99).detach(), torch.arange(99) % 3, 0.3))

for count, samples, aligned in itertools.product([0, 40], [-1, 2], [False, True]):
    images = numbers(2, 5, 17, 20)
    pooled = ops.roi_align(images, [boxes(count), boxes(count)], (3, 4), 0.5, samples, aligned)
    record(f"roi_align {count} {samples} {aligned}", pooled, images)

for groups, offset_groups, has_mask, scale in [(1, 1, False, 0), (2, 3, True, 3), (6, 2, False, 9)]:
    inputs = [numbers(2, 6, 9, 8), numbers(2, offset_groups * 12, 5, 6, scale=scale), numbers(6, 6 // groups, 3, 2)]
    inputs += [numbers(6), *([numbers(2, offset_groups * 6, 5, 6)] if has_mask else [])]
    result = ops.deform_conv2d(*inputs[:4], (2, 1), (1, 0), (1, 2), *inputs[4:])
    record(f"deform_conv2d {groups}", result, *inputs)

np.savez(sys.argv[1], **found)
