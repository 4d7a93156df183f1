"""What the digest and a receipt add to a training job, in processor time.

    samebits run benchmarks/proof.py gpt
    samebits run --receipt build/receipt.json benchmarks/proof.py gpt

The hooks are timed within one run, since two runs differ by more than they cost.
"""

import argparse
import importlib
import sys
import time
from typing import Any

import jobs
from samebits._proof import outcome

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("job", choices=["mlp", "cnn", "gpt"])
parser.add_argument("--steps", type=int, default=20)
arguments = parser.parse_args()

importlib.import_module("torch._dynamo")  # which the first optimizer would import within the time
training = sys.modules["samebits.torch.tally._training"].Training
spent = 0.0


def time_method(name: str) -> None:
    method = getattr(training, name)

    def timed(*args: Any) -> None:
        global spent
        start = time.process_time()
        method(*args)
        spent += time.process_time() - start

    setattr(training, name, timed)


for name in ("_before_step", "_after_step", "report"):
    time_method(name)
sys.argv[1:] = [arguments.job, "--runtime=torch", f"--steps={arguments.steps}"]
start = time.process_time()
jobs.main()
outcome.Outcome.of_this_run()
rest = time.process_time() - start - spent
print(f"{arguments.job}: {spent * 1e3:.0f} ms on top of {rest * 1e3:.0f} ms, or {spent / rest:.2%}")
