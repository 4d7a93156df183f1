"""What a failure leaves behind: a usable runtime, and no half-updated model."""

import os
import re
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import samebits as sb
import samebits.nn.functional as F
from samebits import nn

pytestmark = pytest.mark.usefixtures("settings")

SKIPPED, BAD, FORWARD_ONLY = "skipped", "bad", "forward only"


def train(layers, third_batch):
    sb.manual_seed(0)
    model = nn.Sequential(nn.Linear(6, 16), *layers(), nn.Linear(16, 4))
    optimizer = sb.optim.AdamW(model.parameters())
    data = sb.Generator().manual_seed(1)
    for step in range(6):
        x, labels = sb.randn(8, 6, generator=data), sb.randint(0, 4, (8,), generator=data)
        optimizer.zero_grad()
        if step != 2:
            F.cross_entropy(model(x), labels).backward()
            optimizer.step()
        elif third_batch == BAD:
            with pytest.raises(IndexError, match="cross_entropy: target [4-7] is out of range"):
                F.cross_entropy(model(x), labels + 4)  # lazy labels, not yet known
        elif third_batch == FORWARD_ONLY:
            model(x)
    return sb.digest(model)


@pytest.mark.parametrize("mode", ["lazy", "eager", "reference"])
def test_catching_a_bad_label_equals_skipping_the_batch(mode):
    sb.set_mode(mode)

    def layers():
        return [nn.LayerNorm(16), nn.ReLU()]

    assert train(layers, BAD) == train(layers, SKIPPED)


def test_what_the_forward_pass_did_before_the_bad_label_stays():
    def layers():
        return [nn.BatchNorm1d(16), nn.Dropout()]

    assert train(layers, BAD) == train(layers, FORWARD_ONLY) != train(layers, SKIPPED)


def test_a_failed_backward_leaves_every_gradient_as_it_was():
    a, b = sb.ones(3, requires_grad=True), sb.ones(3, requires_grad=True)
    spent = (a * a).sum()
    spent.backward()
    with pytest.raises(RuntimeError, match="second time"):
        (spent + (b * a).sum()).backward()
    assert (a.grad.tolist(), b.grad) == ([2, 2, 2], None)


def run_script(tmp_path, script):
    path = tmp_path / "script.py"
    path.write_text(textwrap.dedent(script))
    environment = {**os.environ, "SAMEBITS_MODE": "lazy", "PYTHONPATH": str(Path(sb.__file__).parents[1])}
    result = subprocess.run([sys.executable, path], capture_output=True, text=True, env=environment, timeout=300)
    assert result.returncode == 0, result.stderr
    return result.stdout.splitlines()


def test_running_out_of_memory_fails_only_what_depends_on_it(tmp_path):
    named, others, undone, stepped = run_script(
        tmp_path,
        """\
        import numpy, resource, samebits as sb  # NumPy maps much memory as it loads, so before the cap
        p = sb.nn.Parameter(sb.ones(3))
        optimizer = sb.optim.SGD([p], lr=0.5, momentum=0.9)
        sb.sync()
        mapped = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (mapped + 2**28, resource.RLIM_INFINITY))
        small, huge = sb.ones(2) + 1, sb.arange(3 * 2**26).cumsum(0)
        try:
            sb.sync()
        except MemoryError as error:
            print(error)
        print(small.tolist())
        p.grad = huge[:3].float()
        try:
            optimizer.step()
        except sb.OutOfMemoryError:
            print(p.tolist())
        p.grad = sb.ones(3)
        unrelated = huge + 1
        optimizer.step()
        print(p.tolist())
        """,
    )
    assert re.match(r"(arange|cumsum) at .*script.py:7 with a result of int64\[201326592\]: out of memory", named)
    assert (others, undone, stepped) == ("[2.0, 2.0]", "[1.0, 1.0, 1.0]", "[0.5, 0.5, 0.5]")


def test_ctrl_c_at_any_moment_leaves_the_weights_of_a_whole_step(tmp_path):
    (verdicts,) = run_script(
        tmp_path,
        """
        import os, random, signal, threading, samebits as sb

        def start():
            sb.manual_seed(0)
            model = sb.nn.Sequential(*(sb.nn.Linear(384, 384) for _ in range(12)))
            return model, sb.optim.AdamW(model.parameters()), sb.randn(1024, 384)

        def step(model, optimizer, x):
            optimizer.zero_grad()
            model(x).square().mean().backward()
            optimizer.step()

        job = start()
        for delay in random.Random(0).sample(range(1, 150), 12):
            try:
                threading.Timer(delay / 1000, os.kill, (os.getpid(), signal.SIGINT)).start()
                while True:
                    step(*job)
            except KeyboardInterrupt:
                pass
        step(*job)
        counts = {int(state["step"]) for state in job[1].state_dict()["state"].values()}

        undisturbed = start()
        for _ in range(max(counts)):
            step(*undisturbed)
        print(len(counts), sb.digest(job[0]) == sb.digest(undisturbed[0]))
        """,
    )
    assert verdicts == "1 True"
