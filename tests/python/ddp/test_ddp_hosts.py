"""Jobs under torchrun and by hand, on hosts that the tests make."""

import json
import sys

import pytest
from ddp_support import SAMEBITS, TORCHRUN, digest_in

from hosts import INTERFACE, connected_hosts

pytestmark = pytest.mark.libraries

JOB = ["small.py", "--unseeded"]


@pytest.fixture
def hosts():
    with connected_hosts(4) as made:
        yield made


def torchrun_on(hosts, *job, ranks=4, options=()):
    """Each host has its own `samebits run`, with other settings."""
    place = ["--nnodes", len(hosts), "--nproc-per-node", ranks // len(hosts), "--master-addr", hosts[0].address]
    return [
        (
            host.command(*SAMEBITS, "run", *options, *TORCHRUN, *place, "--master-port", 29500, "--node-rank", i, *job),
            {"GLOO_SOCKET_IFNAME": INTERFACE, "SAMEBITS_THREADS": str(1 + i), "SAMEBITS_ISA": "portable" * (i % 2)},
        )
        for i, host in enumerate(hosts)
    ]


def by_hand(hosts, *commands, **variables):
    """One rank on each host, as a cluster's scheduler would start them."""
    variables |= {"WORLD_SIZE": str(len(commands)), "MASTER_ADDR": hosts[0].address, "MASTER_PORT": "29500"}
    return [
        (host.command(*command), {"RANK": str(rank), "GLOO_SOCKET_IFNAME": INTERFACE, **variables})
        for rank, (host, command) in enumerate(zip(hosts, commands, strict=False))
    ]


def test_four_ranks_have_one_digest_and_one_receipt_wherever_they_are(jobs, hosts):
    on_two = jobs.together(*torchrun_on(hosts[:2], *JOB, options=["--seed", 5, "--receipt", "two.json"]))
    (digest,) = {digest_in(done, 4, 4) for done in on_two}
    assert ["the receipt is written by the first rank" in done.stderr for done in on_two] == [False, True]
    assert f"same: all 4 steps, and the digest {digest}" in jobs.samebits("verify", "two.json", status=0).stdout

    run = [*SAMEBITS, "run", "--seed", 5]
    on_four = jobs.together(*by_hand(hosts, *[[*run, *JOB]] * 3, [*run, "--receipt", "four.json", *JOB]))
    assert {digest_in(done, 4, 4) for done in on_four} == {digest}
    assert json.loads((jobs / "four.json").read_text()) == json.loads((jobs / "two.json").read_text())


@pytest.mark.parametrize("fault", ["kill:1:2", "exit:0:2"])
def test_a_rank_that_ends_early_ends_the_job_on_every_host(jobs, hosts, fault):
    for done in jobs.together(*torchrun_on(hosts[:2], "small.py", fault, ranks=2)):
        assert done.returncode != 0 and "samebits: digest" not in done.stderr, done.stderr


def test_a_restart_has_the_digest_of_a_whole_run(jobs, hosts):
    whole = digest_in(jobs.samebits("run", "--ranks", "1", "small.py", status=0), 4, 1)
    (done,) = jobs.together(*torchrun_on(hosts[:1], "--max-restarts", 1, "small.py", "crash:0:2", ranks=1))
    assert digest_in(done, 4, 1) == whole


def test_ranks_that_do_not_belong_together_stop_with_a_message(jobs, hosts):
    jobs.write("join.py", "import torch\ntorch.distributed.init_process_group('gloo')\ntorch.distributed.barrier()")
    jobs.write("older.py", "import samebits\nsamebits.__version__ = '0.0.1'\nimport join")
    bridged = [*SAMEBITS, "run", "join.py"]
    outside, inside = reversed(jobs.together(*by_hand(hosts, bridged, [sys.executable, "join.py"])))
    assert outside.returncode != 0 and inside.returncode != 0
    assert "this rank is under the bridge, and rank 1 of its group is not" in inside.stderr
    for done in jobs.together(*by_hand(hosts, bridged, [*SAMEBITS, "run", "older.py"])):
        assert done.returncode != 0 and "the ranks differ in the version of samebits" in done.stderr
        assert "rank 1 has 0.0.1" in done.stderr


LATE = """
import torch, samebits.torch
torch.distributed.init_process_group("gloo")
samebits.torch.enable(seed=torch.distributed.get_rank())
torch.distributed.all_reduce(x := torch.rand(3))
x.tolist()
"""


def test_the_bridge_may_be_enabled_after_the_group_is_made(jobs, hosts):
    both = jobs.together(*by_hand(hosts, *[[sys.executable, jobs.write("late.py", LATE)]] * 2))
    (claim,) = {done.stderr.splitlines()[-1].partition(";")[0] for done in both}
    assert claim.endswith("of 2 values read from PyTorch, after 0 steps on 2 ranks")
