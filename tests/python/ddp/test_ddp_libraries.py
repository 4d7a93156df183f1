"""Libraries that train on several ranks."""

import pytest
from ddp_support import digest_in, printed

from hosts import connected_hosts

pytestmark = pytest.mark.libraries

OFFLINE = {"HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_TELEMETRY": "1", "DO_NOT_TRACK": "1"}
PLAINEST = {"SAMEBITS_THREADS": "3", "SAMEBITS_ISA": "portable", "ATEN_CPU_CAPABILITY": "default", "BUCKET_MB": "0.001"}


def test_the_trainer_has_one_digest_whole_or_resumed(jobs):
    pytest.importorskip("transformers")
    variables = OFFLINE | {"DROPOUT": "0.1"}
    done = jobs.samebits("run", "--ranks", "2", "--receipt", "r.json", "trainer_job.py", status=0, **variables)
    digest = digest_in(done, 6, 2)
    done = jobs.samebits(
        "verify", "r.json", "--", "trainer_job.py", "out/checkpoint-3", status=0, **variables | PLAINEST
    )
    assert f"same: steps 3 to 5 of the receipt's 6, and the digest {digest}" in done.stdout


def test_the_trainer_has_pytorchs_losses(jobs):
    pytest.importorskip("transformers")
    losses = printed(jobs.samebits("run", "--ranks", "2", "trainer_job.py", status=0, **OFFLINE))
    assert len(losses) == 6
    assert losses == pytest.approx(printed(jobs.plain(2, "trainer_job.py", **OFFLINE)), rel=1e-4)


def test_lightning_has_one_digest_whoever_starts_its_ranks(jobs):
    pytest.importorskip("lightning")
    digest = digest_in(jobs.samebits("run", "--ranks", "2", "lightning_job.py", status=0), 8, 2)
    with connected_hosts(1) as (host,):  # its own store would listen on every interface
        command = host.command(jobs.interpreter, "-m", "samebits", "run", "lightning_job.py")
        (done,) = jobs.together((command, PLAINEST | {"GLOO_SOCKET_IFNAME": "lo"}))
    assert digest_in(done, 8, 2) == digest
