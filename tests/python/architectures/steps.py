"""Takes one training step with each named model, and writes what it finds to FOLDER/LABEL.json.

    python steps.py bridged FOLDER LABEL NAME...    under `samebits run`. The label "fastest" also saves each step
    python steps.py plain FOLDER LABEL NAME...      repeats the saved steps on plain PyTorch, and compares

A name is LIBRARY/ARCHITECTURE.
"""

import hashlib
import importlib
import json
import sys
import warnings
from pathlib import Path

import torch

# Of the loss, and of all gradients as one vector, relative to their sizes.
TOLERANCE = 1e-4


def build(name):
    library, _, architecture = name.partition("/")
    torch.manual_seed(0)
    model, loss = importlib.import_module(f"tiny_{library}").build(architecture)
    return model.train(), loss


def loss_and_gradient(model, loss_in, dtype=torch.float32):
    model.zero_grad()
    loss = loss_in(dtype)
    loss.backward()
    return loss.detach(), torch.cat([x.grad.flatten() for x in model.parameters() if x.grad is not None])


def bridged_step(name, saved):
    model, loss_in = build(name)
    start = {key: x.clone() for key, x in model.state_dict().items()}
    results = loss_and_gradient(model, loss_in)
    torch.optim.AdamW(model.parameters()).step()
    if saved:
        torch.save((start, results), saved)
    digest = hashlib.sha256()
    for x in (*results, *model.state_dict().values()):
        digest.update(x.contiguous().numpy().tobytes())
    return {"digest": digest.hexdigest()}


def distance(results, truths):
    """It is NaN if either has one, or if the truth is 0."""
    return torch.stack([(x.double() - y).norm() / y.norm() for x, y in zip(results, truths, strict=True)]).max().item()


def compared_step(name, saved):
    """Where rounding errors grow, as under BatchNorm of a few values, both are measured against float64 instead."""
    start, ours = torch.load(saved)
    model, loss_in = build(name)
    model.load_state_dict(start)
    theirs = loss_and_gradient(model, loss_in)
    found = {"distance": distance(ours, theirs), "limit": TOLERANCE}
    if found["distance"] <= TOLERANCE:
        return found
    model.load_state_dict(start)
    truths = loss_and_gradient(model.double(), loss_in, torch.float64)
    return {"distance": distance(ours, truths), "limit": max(TOLERANCE, 4 * distance(theirs, truths))}


def main(action, folder, label, *names):
    warnings.simplefilter("ignore")
    findings = {}
    for name in names:
        saved = Path(folder, name.replace("/", "."))
        try:
            if action == "plain":
                findings[name] = compared_step(name, saved)
            else:
                findings[name] = bridged_step(name, saved if label == "fastest" else None)
        except Exception as error:
            findings[name] = {"error": f"{type(error).__name__}: {error}"[:400]}
    Path(folder, f"{label}.json").write_text(json.dumps(findings, indent=1))


if __name__ == "__main__":
    main(*sys.argv[1:])
