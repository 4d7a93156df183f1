"""`samebits run --ranks`: the reductions, and one digest for each way of training."""

import contextlib
import json
import os
import re
import select
import signal
import subprocess
from pathlib import Path

import pytest
from ddp_support import MIXED, SAMEBITS, digest_in, printed

OLDER_PYTHON = Path(__file__).parents[3] / ".venv-older-torch/bin/python"


@pytest.mark.parametrize("ranks", [3, pytest.param(6, marks=pytest.mark.libraries)])
def test_every_reduction_follows_the_tree(jobs, ranks):
    words = ["run", "--ranks", str(ranks), "collectives.py", "$$", "${local_rank}"]
    done = jobs.samebits(*words, status=0, SAMEBITS_THREADS="2")
    draws = dict(re.findall(r"rank (\d) drew (\S+) on 2 threads \['\$\$', '\$\{local_rank}']", done.stdout))
    assert len(draws) == len(set(draws.values())) == ranks
    assert done.stderr.endswith(f"read from PyTorch, after 0 steps on {ranks} ranks\n")


@pytest.mark.libraries
@pytest.mark.skipif(not OLDER_PYTHON.exists(), reason="`make test-full` installs the oldest PyTorch")
def test_the_oldest_pytorch_too(jobs):
    jobs.interpreter = OLDER_PYTHON
    path = {"PYTHONPATH": str(OLDER_PYTHON.parents[2] / "python")}
    jobs.samebits("run", "--ranks", "3", "collectives.py", status=0, **path)
    kinds = ["ddp", "unused", "hooked", "zero", "fsdp", "tensor_parallel"]
    digest_in(jobs.samebits("run", "--ranks", "2", "training.py", *kinds, status=0, **path), 24, 2)


KINDS = {
    1: ["ddp"],
    2: ["ddp", "fsdp", "zero", "tensor_parallel", "unused", "hooked", "compiled"],
    3: ["ddp", "fsdp", "zero", "tensor_parallel"],
    4: ["ddp"],
}


@pytest.mark.libraries
@pytest.mark.parametrize("ranks", KINDS)
def test_training_has_one_digest_and_pytorchs_losses(jobs, ranks):
    job = ["training.py", "--fixed", *KINDS[ranks]]
    first = jobs.samebits("run", "--ranks", str(ranks), *job, status=0)
    digest = digest_in(first, 4 * len(KINDS[ranks]), ranks)
    second = jobs.samebits("run", "--ranks", str(ranks), "--expect", digest, *job, status=0, **MIXED)
    assert printed(second) == printed(first)
    for kind, losses in printed(jobs.plain(ranks, *job)).items():
        assert printed(first)[kind] == pytest.approx(losses, rel=1e-3 if kind == "hooked" else 1e-5), kind


@pytest.mark.slow
def test_a_receipt_covers_every_rank(jobs):
    done = jobs.samebits("run", "--ranks", "2", "--receipt", "r.json", "small.py", status=0)
    receipt = json.loads((jobs / "r.json").read_text())
    assert receipt["digest"] == digest_in(done, 4, 2)
    assert [receipt[name] for name in ("version", "ranks", "needs_launcher", "command")] == [2, 2, True, ["small.py"]]
    done = jobs.samebits("verify", "r.json", "--", "small.py", "scale:1:2", status=1)
    assert "step 2 is the first that differs" in done.stdout


@pytest.mark.libraries
def test_a_killed_rank_ends_the_job(jobs):
    done = jobs.samebits("run", "--ranks", "2", "small.py", "kill:1:2", status=137)
    assert "samebits: rank 1 was killed by signal 9" in done.stderr and "samebits: digest" not in done.stderr


# It holds the pipe open for as long as it lives.
IDLE_RANK = """
import os, signal
signal.signal(signal.SIGTERM, signal.SIG_IGN)
pipe = os.open("pipe", os.O_WRONLY)
os.write(pipe, b"%d " % os.getpid())
signal.pause()
"""


@pytest.mark.parametrize("command", ["run", pytest.param("check", marks=pytest.mark.libraries)])
def test_ranks_end_with_a_launcher_that_is_killed(jobs, command):
    os.mkfifo(jobs / "pipe")
    pipe, ranks = os.open(jobs / "pipe", os.O_RDONLY | os.O_NONBLOCK), []

    def read():
        assert select.select([pipe], [], [], 120)[0], "the ranks neither wrote nor ended"
        return os.read(pipe, 100)

    words = [*SAMEBITS, command, "--ranks", "2", jobs.write("idle.py", IDLE_RANK)]
    launcher = subprocess.Popen(words, cwd=jobs.path, env=jobs.environment())
    try:
        while len(ranks) < 2:
            ranks += map(int, read().split())
        launcher.kill()
        assert read() == b""
        ranks.clear()
    finally:
        launcher.kill()
        launcher.wait()
        for rank in ranks:
            with contextlib.suppress(ProcessLookupError):
                os.kill(rank, signal.SIGKILL)


def test_bad_uses_of_ranks_are_refused(jobs):
    assert "expected a number from 1 to 1024" in jobs.refusal("run", "--ranks", "0", "small.py")
    launched = {"RANK": "0", "WORLD_SIZE": "2", "MASTER_ADDR": "127.0.0.1"}
    assert "already started this process" in jobs.refusal("run", "--ranks", "2", "small.py", **launched)
    torchrun = ["-m", "torch.distributed.run", "small.py"]
    assert "--ranks takes the place of" in jobs.refusal("run", "--ranks", "2", *torchrun)
    for command in (["record", "-o", "trace", *torchrun], ["check", *torchrun], ["compare", *[" ".join(torchrun)] * 2]):
        assert "give --ranks N" in jobs.refusal(*command)
