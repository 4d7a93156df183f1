"""Real ranks under mpirun. tests/cpp/distributed has the arithmetic, for many more rank counts."""

import json
import random
import struct

import pytest

import cuda_stand_in
import samebits
from rank_runs import Cluster, job
from test_examples import COMMANDS, ROOT, SMALL_CNN, SMALL_GPT

GPT_FLAGS = [*SMALL_GPT, "--batch", "9", "--steps", "8"]
GPT = [*COMMANDS["gpt.py"], *GPT_FLAGS]
UNLIKE = ["env", "SAMEBITS_THREADS=3", "SAMEBITS_ISA=portable", "SAMEBITS_MODE=eager"]


@pytest.fixture
def cluster(tmp_path):
    return Cluster(tmp_path)


@pytest.fixture(scope="module")
def gpt_alone(tmp_path_factory):
    """By the number of shards. No MPI library is within reach."""
    alone = Cluster(tmp_path_factory.mktemp("alone"))
    return {shards: alone.output((1, [*GPT, "--shards", shards]), SAMEBITS_MPI_LIBRARY="none") for shards in (8, 6)}


@pytest.fixture
def cnn_flags(tmp_path):
    numbers = random.Random(0)
    for split in ("train", "t10k"):
        images = struct.pack(">4I", 0x803, 50, 28, 28) + numbers.randbytes(50 * 28 * 28)
        (tmp_path / f"{split}-images-idx3-ubyte").write_bytes(images)
        (tmp_path / f"{split}-labels-idx1-ubyte").write_bytes(struct.pack(">2I", 0x801, 50) + bytes(range(10)) * 5)
    return [*SMALL_CNN, "--steps", "7", "--data", tmp_path]


@pytest.mark.parametrize("shards", [8, 6])
def test_the_gpt_prints_the_same_on_any_ranks(cluster, gpt_alone, shards):
    command = [*GPT, "--shards", shards]
    assert cluster.output((2, command)) == gpt_alone[shards]
    assert cluster.output((2, command), (1, UNLIKE + command)) == gpt_alone[shards]
    assert cluster.output((4, command)) == gpt_alone[shards]
    assert gpt_alone[shards].count("digest: ") == 1
    assert gpt_alone[8].splitlines()[-1] != gpt_alone[6].splitlines()[-1]


@pytest.mark.parametrize("shards", [8, 6])
def test_the_cnn_prints_the_same_on_any_ranks_in_either_language(cluster, cnn_flags, shards):
    python, native = ([*COMMANDS[twin], *cnn_flags, "--shards", shards] for twin in ("fashion.py", "fashion.cpp"))
    expected = cluster.output((1, python))
    assert "digest: " in expected
    for groups in [[(1, native)], [(2, native)], [(1, UNLIKE + native), (2, native)], [(4, native)]]:
        assert cluster.output(*groups) == expected


def test_python_resumes_the_ranks_of_the_cnn_in_cpp(cluster, cnn_flags):
    python, native = ([*COMMANDS[twin], *cnn_flags, "--shards", 6] for twin in ("fashion.py", "fashion.cpp"))
    saving = ["--checkpoint", "run"]
    assert "stopped after step 2" in cluster.output((3, [*native, *saving, "--stop-after", 2]))
    assert "stopped after step 4" in cluster.output((1, [*python, *saving, "--stop-after", 4]))
    assert cluster.output((2, native + saving)) == cluster.output((1, native))
    refused = cluster.launch((1, [*native, *saving, "--shards", 8]))
    assert "the number of shards is 6 in the checkpoint, but 8 in this run" in refused.stderr


# Its weights are too large to be copied, and fill several buckets. Shard 2 does not reach them.
WIDE = "model[3] = nn.Sequential(nn.Linear(6, 700), nn.Linear(700, 701), nn.Linear(701, 30))"


def test_large_tensors_give_the_same_on_any_ranks(cluster):
    command = cluster.script(job(setup=WIDE, in_shard="if shard == 2: return x.sum()", steps=2))
    assert cluster.output((3, command)) == cluster.output((1, command))


KILLED_GPT = """
import itertools, os, runpy, signal, sys
import samebits

clip, calls = samebits.nn.utils.clip_grad_norm_, itertools.count()

def clip_or_die(*arguments):
    if next(calls) == 5 and samebits.distributed.get_rank() == 2:
        os.kill(os.getpid(), signal.SIGKILL)
    return clip(*arguments)

samebits.nn.utils.clip_grad_norm_ = clip_or_die
runpy.run_path(sys.argv.pop(1), run_name="__main__")
"""


def test_a_run_killed_on_four_ranks_resumes_on_two(cluster, gpt_alone):
    flags = [*GPT_FLAGS, "--shards", 8, "--checkpoint", "run", "--save-every", 2]
    killed = cluster.launch((4, [*cluster.script(KILLED_GPT), ROOT / "examples" / "train_gpt.py", *flags]))
    assert killed.returncode != 0 and "rank 2" in killed.stderr and "digest" not in killed.stdout
    resumed = cluster.launch((2, [*GPT, *flags]))
    assert (resumed.stderr, resumed.stdout) == ("resuming after step 4 from run\n", gpt_alone[8])


DRAWS = """
import json
import samebits
from samebits.distributed import DataParallel, get_rank

samebits.manual_seed(7)
model = samebits.nn.Linear(3, 2)
parallel, masks = DataParallel(model, 4), {}

def loss_of(shard):
    masks[f"{parallel.step} {shard}"] = samebits.nn.functional.dropout(samebits.ones(64)).tolist()
    return model.weight.sum()

for _ in range(2):
    parallel.backward(loss_of)
found = {"weights": samebits.digest(model), "masks": masks, "next": samebits.rand(4).tolist()}
with open(f"{get_rank()}.json", "w") as file:
    json.dump(found, file)
"""


@pytest.mark.parametrize("ranks", [1, 2, 3, 4])
def test_weights_masks_and_the_next_draw_do_not_depend_on_ranks(cluster, ranks):
    """pytorch/pytorch#168058."""
    cluster.output((ranks, cluster.script(DRAWS)))
    found = [json.loads((cluster / f"{rank}.json").read_text()) for rank in range(ranks)]

    samebits.manual_seed(7)
    weights, following = samebits.digest(samebits.nn.Linear(3, 2)), samebits.rand(4).tolist()
    expected = {}
    for step in range(2):
        for shard in range(4):
            samebits.set_rng_state(samebits.manual_seed(7).fork(step, shard).get_state())
            expected[f"{step} {shard}"] = samebits.nn.functional.dropout(samebits.ones(64)).tolist()
    assert sorted(item for own in found for item in own["masks"].items()) == sorted(expected.items())
    assert [(own["weights"], own["next"]) for own in found] == [(weights, following)] * ranks


TWO_MODELS = """
import os, sys
import samebits
from samebits import nn
from samebits.distributed import DataParallel, get_rank

models = nn.ModuleList(nn.Sequential(nn.Linear(3, 4), nn.Dropout(), nn.Linear(4, 1)) for _ in range(2))
parallels = [DataParallel(model, 4) for model in models]
optimizer = samebits.optim.Adam(models.parameters())
parts = {"models": models, "optimizer": optimizer, "first": parallels[0], "second": parallels[1]}
path, end = sys.argv[1], int(sys.argv[2])
for index in range(samebits.load_checkpoint(parts, path)["end"] if os.path.exists(path) else 0, end):
    batch = samebits.randn(10, 3)
    for model, parallel in zip(models, parallels):
        parallel.backward(lambda shard: model(parallel.part(batch, shard)).square().mean())
    if index % 2:
        optimizer.step()
        optimizer.zero_grad()
samebits.save_checkpoint(parts, path, {"end": end})
"""


def test_two_models_on_uneven_parts_resume_mid_accumulation_on_other_ranks(cluster):
    command = cluster.script(TWO_MODELS)
    for ranks, path, end in [(1, "whole", 7), (3, "run", 3), (2, "run", 7)]:
        cluster.output((ranks, [*command, path, end]))
    assert (cluster / "run").read_bytes() == (cluster / "whole").read_bytes()


# A rank that has failed gives the others only a moment to speak, which on a busy machine may not be enough.
LET_ALL_SPEAK = "import atexit; atexit.register(samebits.distributed.barrier)"
FAULTS = {
    "shards": ({"setup": "shards += rank"}, "rank 1 disagrees on the number of shards: it has 5, and rank 0 has 4"),
    "drift": (
        {"fault": "if (rank, step) == (1, 2): model[3].bias.data += 1e-6"},
        "rank 1 disagrees on the weights of 3.bias at step 4",
    ),
    "shard raises": (
        {"setup": LET_ALL_SPEAK, "in_shard": "if (shard, step) == (3, 2): raise KeyError('lost')"},
        "rank 1 failed in shard 3 of step 2: KeyError: 'lost'",
    ),
    "raises": ({"fault": "if (rank, step) == (1, 2): 1 / 0"}, "exits with status 1 and ends the job"),
    "exits": ({"fault": "if (rank, step) == (1, 2): sys.exit(0)"}, "rank 1 is ending while rank 0 is in step 2"),
    "leaves the loop": ({"fault": "if (rank, step) == (1, 5): break"}, "rank 1 is ending while rank 0 is in step 5"),
    "vanishes": ({"fault": "if (rank, step) == (1, 2): os._exit(0)"}, "rank 1"),
    "raises while the other is stuck": (
        {"fault": "if step == 2: 1 / 0 if rank else signal.pause()"},
        "rank 1 exits with status 1 and ends the job",
    ),
    "would lose a gradient": (
        {"fault": "(model[3].bias * rank).sum().backward(); samebits.save_checkpoint({'shards': parallel}, 'run')"},
        "rank 1 disagrees on the gradient of 3.bias",
    ),
    "cannot save": (
        {"fault": "samebits.save_checkpoint({'shards': parallel}, 'no folder/run')"},
        "No such file or directory",
    ),
}
RARE = ["shards", "raises", "vanishes", "raises while the other is stuck", "cannot save"]


@pytest.mark.parametrize("name", [pytest.param(name, marks=[pytest.mark.slow] * (name in RARE)) for name in FAULTS])
def test_one_ranks_fault_ends_the_job_with_an_error(cluster, name):
    parts, message = FAULTS[name]
    done = cluster.launch((2, cluster.script(job(**parts))))
    assert done.returncode != 0 and message in done.stderr and "digest:" not in done.stdout, done.stderr
    assert "MPI_ABORT" not in done.stderr and "ORTE_ERROR_LOG" not in done.stderr


def test_a_rank_that_never_joins_ends_the_job_with_an_error(cluster):
    waiting = "import samebits; samebits.distributed.DataParallel(samebits.nn.Linear(1, 1), 2, timeout=0.5)"
    done = cluster.launch((1, cluster.script(waiting)), (1, ["sleep", "infinity"]))
    assert done.returncode != 0 and "rank 0 has waited 0.5 s for the other ranks to join" in done.stderr, done.stderr


THREADS = """
from concurrent.futures import ThreadPoolExecutor
from samebits.distributed import get_world_size

with ThreadPoolExecutor(2) as pool:
    assert [size.result() for size in [pool.submit(get_world_size) for _ in range(2)]] == [2, 2]
"""


def test_two_threads_may_be_the_first_to_ask_for_the_ranks(cluster):
    cluster.output((2, cluster.script(THREADS)))


CHILD = """
import subprocess, sys
from samebits.distributed import get_rank

rank = get_rank()
child = subprocess.run([sys.executable, "-c", "import samebits; samebits.distributed.get_rank()"], capture_output=True)
assert f"cannot speak for its rank {rank}" in child.stderr.decode(), child.stderr
"""


def test_a_ranks_child_does_not_join_in_its_name(cluster):
    script = cluster.script(CHILD)
    cluster.output((2, script))
    checked = cluster.launch((2, [script[0], "-m", "samebits", "check", script[-1]]))
    assert checked.returncode == 2 and "run the check without the launcher" in checked.stderr, checked.stderr


def test_ranks_never_become_independent_jobs(cluster, cnn_flags):
    native = [*COMMANDS["fashion.cpp"], *cnn_flags]
    sharded = [*native, "--shards", 2]
    as_mpich = {"PMI_RANK": "0", "PMI_SIZE": "2", "SAMEBITS_MPI_LIBRARY": "libmpi.so.40"}
    for done, message in [
        (cluster.launch((2, native)), "2 ranks need --shards N"),
        (cluster.launch((3, sharded)), "got 3 ranks for 2"),
        (cluster.launch((2, sharded), SAMEBITS_MPI_LIBRARY="libnone.so"), "no MPI library loads (libnone.so"),
        (cluster.launch((2, sharded), SAMEBITS_MPI_LIBRARY="libm.so.6"), "libm.so.6 is no MPI library"),
        (
            cluster.launch((1, sharded), **as_mpich),
            "the launcher is MPICH's, but the library libmpi.so.40 is Open MPI's",
        ),
        (cluster.launch((1, sharded), PMI_RANK="2", PMI_SIZE="2"), "PMI_RANK: expected a rank below PMI_SIZE"),
    ]:
        assert done.returncode != 0 and message in done.stderr and done.stdout == "", done.stderr


def test_ranks_on_one_machine_share_its_processors(cluster):
    show = cluster.script("import samebits; print(samebits.get_num_threads())")
    crowded = {"PMI_RANK": "0", "PMI_SIZE": "5000", "MPI_LOCALNRANKS": "5000"}
    assert cluster.output((1, show), SAMEBITS_THREADS="", **crowded) == "1\n"
    assert cluster.output((1, show), SAMEBITS_THREADS="3", **crowded) == "3\n"


@pytest.mark.slow
def test_a_rank_on_a_gpu_joins_one_on_the_cpu(cluster, cnn_flags):
    command = [*COMMANDS["fashion.cpp"], *cnn_flags, "--steps", 2, "--test-images", 4, "--shards", 3]
    stand_in = ["env", "SAMEBITS_MODE=reference", *map("=".join, cuda_stand_in.variables().items())]
    assert cluster.output((1, [*stand_in, *command, "--device", "cuda"]), (1, command)) == cluster.output((1, command))
