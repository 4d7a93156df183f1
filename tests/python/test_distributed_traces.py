"""Each rank's trace, and the comparison of two sets."""

import shutil
import sys

import numpy as np
import pytest

from rank_runs import Cluster, job
from samebits import _core
from samebits.debug.probes._common import describe_numpy

# The hook moves one element of one gradient by one unit in the last place.
PLANTED = """
import numpy as np
def flip(gradient):
    if (rank, step) != (2, 37) or "FLIP" not in os.environ:
        return None
    values = gradient.numpy().copy()
    values.view(np.int32)[0, 1] ^= 1
    return gradient + samebits.from_numpy(values - gradient.numpy())  # planted
model[0].weight.register_hook(flip)
"""


def record(cluster, name, ranks, *options, script="job.py", **variables):
    command = [sys.executable, "-m", "samebits", "record", "-o", name, *options, script]
    return cluster.launch((ranks, command), **variables)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """With the sets "one" and "four" of a sound job of 39 steps, of which 36 and 37 have ops."""
    cluster = Cluster(tmp_path_factory.mktemp("ranks"))
    cluster.write("job.py", job(setup=PLANTED, steps=39))
    for name, ranks in [("one", 1), ("four", 4)]:
        assert record(cluster, name, ranks, "--steps", "36:38").returncode == 0
    return cluster


def test_sets_of_any_rank_counts_are_identical(cluster):
    assert sorted(path.name for path in cluster.path.glob("four*")) == ["four", *(f"four.rank{r}" for r in (1, 2, 3))]
    cluster.output((3, [sys.executable, "job.py"]), SAMEBITS_TRACE="three")
    cluster.output((1, [sys.executable, "job.py"]), SAMEBITS_TRACE="whole")
    for a, b, counts in [("four", "one", [4, 1]), ("three", "four", [3, 4]), ("whole", "three", [1, 3])]:
        report = cluster.json("diff", a, b, status=0)
        assert report["identical"] and report["matched"] > 500 and report["harmless"] == []
        assert [run["ranks"] for run in report["runs"].values()] == counts
        assert {entry["state"] for entry in report["steps"]} == {"same"}


def test_a_flipped_bit_is_found_on_its_rank_before_the_reduction(cluster):
    """NVIDIA/Megatron-LM#5785."""
    assert record(cluster, "flipped", 4, "--steps", "36:38", FLIP="1").returncode == 0
    for sound in ("four", "one"):
        (origin,) = cluster.json("diff", sound, "flipped", status=1)["origins"]
        assert (origin["rank"], origin["shard"], origin["step"], origin["only_in"]) == (2, 2, 37, "b")
        assert (origin["b"]["op"], origin["b"]["line"]) == ("add", cluster.line_of("job.py", "# planted"))
        assert (origin["difference"]["elements"], origin["difference"]["ulp"]) == (1, 1)
    text = cluster.samebits("diff", "flipped", "one", "--repro", "repro", status=1).stdout
    assert "step 37 on rank 2, shard 2" in text and "4 ranks" in text
    assert np.load(cluster / "repro" / "a_output_0.npy").shape == (6, 4)


def test_a_replica_that_drifts_is_blamed_and_not_its_peers(cluster):
    drift = "if (rank, step) == (1, 37): model[3].weight.data *= 1.5  # drift"
    cluster.write("drift.py", job(setup=PLANTED, steps=39, fault=drift))
    assert record(cluster, "drifted", 2, "--steps", "36:38", script="drift.py").returncode == 0
    (origin,) = cluster.json("diff", "four", "drifted", status=1)["origins"]
    assert (origin["rank"], origin["shard"], origin["step"], origin["b"]["op"]) == (1, None, 37, "mul")


def test_a_change_in_every_shard_is_one_origin(cluster):
    cluster.write("other.py", job(setup=PLANTED, steps=39, in_shard="if step == 36: x = x * 2"))
    assert record(cluster, "other", 1, "--steps", "36:38", script="other.py").returncode == 0
    report = cluster.json("diff", "four", "other", status=1)
    assert [(o["step"], o["shard"], o["count"], o["b"]["op"]) for o in report["origins"]] == [(36, 0, 4, "mul")]
    assert [(entry["first"], entry["state"]) for entry in report["steps"]][:2] == [(0, "same"), (36, "different")]


def test_an_incomplete_set_is_never_identical(cluster):
    for suffix in ("", ".rank1", ".rank3"):
        shutil.copy(cluster / f"four{suffix}", cluster / f"part{suffix}")
    assert "the set part is incomplete: it has 4 ranks, and part.rank2 is missing" in cluster.refusal(
        "diff", "one", "part"
    )
    shutil.copy(cluster / "four.rank3", cluster / "part.rank2")
    assert "part.rank2 is of another recording" in cluster.refusal("diff", "one", "part")
    assert "only rank 1 of 4" in cluster.refusal("diff", "four.rank1", "one")
    (cluster / "part.rank2").write_bytes((cluster / "four.rank2").read_bytes()[:-500])
    report = cluster.json("diff", "one", "part", status=2)
    assert "part.rank2 is incomplete" in report["problems"][0] and not report["runs"]["b"]["complete"]


def test_a_mean_that_changed_on_its_way_is_blamed_on_the_reduction(cluster):
    def write(name, rank, mean):
        writer = _core.TraceWriter(str(cluster / name), rank=rank, ranks=2)
        gradient, result = (describe_numpy(writer, np.full(3, x, np.float32)) for x in (rank, mean))
        site, phase = ("job.py", 1, ""), _core.TracePhase.Backward
        writer.environment({"shard": str(rank)})
        writer.op(_core.TraceRole.Data, phase, "tensor", "", "", "", site, [], [gradient])
        writer.environment({"shard": ""})
        writer.op(_core.TraceRole.Compute, phase, "reduce_shards", "shards=2", "", "", site, [gradient], [result])
        writer.end_step([("weight", result)], site)
        writer.finish([], [], 0)

    for name, means in [("sound", [0.5, 0.5]), ("garbled", [0.5, 0.75])]:
        for rank, mean in enumerate(means):
            write(name, rank, mean)
    (origin,) = cluster.json("diff", "sound", "garbled", status=1)["origins"]
    assert (origin["rank"], origin["b"]["op"]) == (1, "reduce_shards") and "between the ranks" in origin["detail"]
