"""Prints the digests of the benchmark's jobs, shrunk: natively, and on PyTorch in each form that the arguments name."""

import json
import sys
from dataclasses import replace

import torch

import jobs
import samebits

SPECS = [
    jobs.Spec("mlp", batch=19, width=40),
    jobs.Spec("cnn", batch=5, width=3),
    jobs.Spec("gpt", batch=3, width=24, context=13, layers=2, dropout=0.1),
]


def digest(runtime, spec, form="plain"):
    job = jobs.Job(runtime, replace(spec, compile=form == "compiled"))
    if form in ("foreach", "fused"):
        job.optimizer = torch.optim.AdamW(job.model.parameters(), lr=1e-3, **{form: True})
    if form == "compiled":
        job.optimizer.step = torch.compile(job.optimizer.step)
    job.train(3)
    return job.digest()[:16]


def digests(spec):
    return {"native": digest(samebits, spec)} | {form: digest(torch, spec, form) for form in sys.argv[1:]}


print(json.dumps({spec.model: digests(spec) for spec in SPECS}))
