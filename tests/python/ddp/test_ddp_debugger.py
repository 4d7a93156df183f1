"""The debugger on the ranks of a `torch.distributed` job."""

import pytest
from ddp_support import TORCHRUN

from samebits import _core


def place_of(origin):
    return origin["rank"], origin["step"], origin[origin["only_in"] or "a"]["line"]


@pytest.mark.libraries
@pytest.mark.parametrize("options", [[], ["--run"]])
def test_a_fault_is_named_on_its_own_rank(jobs, options):
    for name, *fault in [["good"], ["data", "scale:1:2"], ["gradient", "hook:1:1", "hook:0:3"]]:
        jobs.samebits("record", "--ranks", "2", *options, "-o", name, "small.py", *fault, status=0)
    (origin,) = jobs.json("diff", "good", "data", status=1)["origins"]
    assert place_of(origin) == (1, 2, jobs.line_of("small.py", "the planted cause"))
    origin = jobs.json("diff", "good", "gradient", status=1)["origins"][0]
    assert place_of(origin) == (1, 1, jobs.line_of("small.py", "the planted gradient"))


@pytest.mark.libraries
def test_compare_finds_the_rank_and_check_the_repeat(jobs):
    done = jobs.samebits("compare", "--ranks", "2", "small.py", "small.py scale:0:2", status=1)
    assert "step 2 on rank 0" in done.stdout and f"small.py:{jobs.line_of('small.py', 'planted cause')}" in done.stdout
    options = ["--ranks", "2", "--run", "--only", "threads", "--seconds", "0.001"]
    rows = jobs.json("check", *options, "small.py", "--unseeded", status=2)["variations"]
    assert [(row["result"], row["steps"]) for row in rows[:3]] == [("held", 4), ("cut short", 3), ("cut short", 3)]


@pytest.mark.libraries
def test_a_fault_is_named_in_the_traces_of_torchruns_ranks(jobs):
    torchrun = [*TORCHRUN, "--nproc-per-node=2", "--rdzv-backend=c10d", "--local-addr=127.0.0.1"]
    for name, *fault in [["good"], ["bad", "scale:1:2"]]:
        record = ["-m", "samebits", "record", "--values", "-o", name, "small.py", *fault]
        done = jobs.python(*torchrun, "--rdzv-endpoint=127.0.0.1:0", *record, GLOO_SOCKET_IFNAME="lo")
        assert done.returncode == 0, done.stderr
    (origin,) = jobs.json("diff", "good", "bad", status=1)["origins"]
    assert place_of(origin) == (1, 2, jobs.line_of("small.py", "the planted cause"))


PIPELINE = """
import sys, torch, torch.distributed as dist
dist.init_process_group("gloo")
x = torch.ones(4)
if dist.get_rank() == 1:
    dist.send(x.exp() * float(sys.argv[1]), 0)  # the planted cause
else:
    dist.irecv(x, 1).wait()
    print(x[1:].sum().item())
"""


@pytest.mark.libraries
def test_a_fault_is_not_blamed_on_the_rank_that_receives_it(jobs):
    for factor in "23":
        jobs.samebits("record", "--ranks", "2", "-o", factor, jobs.write("job.py", PIPELINE), factor, status=0)
    (origin,) = jobs.json("diff", "2", "3", status=1)["origins"]
    assert place_of(origin) == (1, 0, jobs.line_of("job.py", "the planted cause"))


def test_two_writers_of_one_trace_are_an_error(jobs):
    script = jobs.write("idle.py", "")
    writer = _core.TraceWriter(str(jobs / "trace"), 0, None, "small", 0, 1, 1)
    before = (jobs / "trace").read_bytes()
    assert "another recording is writing it" in jobs.refusal("record", "-o", "trace", script)
    assert (jobs / "trace").read_bytes() == before != b""
    writer.finish([], [], 0)
    jobs.samebits("record", "-o", "trace", script, status=0)


def test_each_rank_of_torchrun_writes_its_own_trace(jobs):
    for rank in "01":
        launched = {"RANK": rank, "WORLD_SIZE": "2", "TORCHELASTIC_RUN_ID": "none"}
        jobs.samebits("record", "-o", "trace", jobs.write("idle.py", ""), status=0, **launched)
    assert sorted(path.name for path in jobs.path.glob("trace*")) == ["trace", "trace.rank1"]
