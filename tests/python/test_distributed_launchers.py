"""The native ranks under launchers and libraries other than Open MPI's mpirun, and on several hosts."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from hosts import SUBNET, connected_hosts
from rank_runs import Cluster, job

ASK = "import samebits; print(samebits.distributed.get_rank(), samebits.distributed.get_world_size())"
TORCHRUN = {"RANK": "1", "WORLD_SIZE": "2", "MASTER_ADDR": "127.0.0.1", "TORCHELASTIC_RUN_ID": "none"}
PRTERUN = {"PRTE_LAUNCHED": "1", "PMIX_NAMESPACE": "prterun@1", "PMIX_RANK": "0"}
PMI_PORT = {"PMI_PORT": "127.0.0.1:1", "PMI_ID": "0", "MPI_LOCALNRANKS": "2"}
SRUN = {"SLURM_PROCID": "0", "SLURM_STEP_NUM_TASKS": "2"}
MPICH = {"PMI_RANK": "0", "PMI_SIZE": "2"}


@pytest.fixture
def cluster(tmp_path):
    return Cluster(tmp_path)


@pytest.fixture(scope="module")
def fake(tmp_path_factory):
    """By the handles that it has, the variable that names a stand-in for MPI."""
    folder, source = tmp_path_factory.mktemp("mpi"), Path(__file__).with_name("fake_mpi.c")
    files = {
        "mpich": ("libmpich.so", []),
        "standard": ("libmpi_abi.so", ["-DSTANDARD_ABI"]),
        "draft": ("libmpi_abi.so.0", []),
    }
    for name, options in files.values():
        subprocess.run(["cc", "-shared", "-fPIC", *options, source, "-o", folder / name], check=True)
    return {kind: {"SAMEBITS_MPI_LIBRARY": str(folder / name)} for kind, (name, _) in files.items()}


def refusal(cluster, **variables):
    done = cluster.launch((1, cluster.script(ASK)), **variables)
    assert done.returncode == 1 and done.stdout == "", done.stderr
    return done.stderr


def test_torchrun_is_refused_with_the_cause(cluster):
    assert "torchrun or the like started this process as rank 1 of 2" in refusal(cluster, **TORCHRUN, **SRUN)
    for alone in ({"RANK": "captain"}, {"RANK": "-1", "WORLD_SIZE": "1", "MASTER_ADDR": "127.0.0.1"}):
        assert cluster.output((1, cluster.script(ASK)), **alone) == "0 1\n"


def test_launchers_that_do_not_count_their_ranks_are_joined_or_refused(cluster, fake):
    ask = cluster.script(f"{ASK}; import os, sys; sys.stdout.flush(); os._exit(0)")
    assert cluster.output((1, ask), **PMI_PORT, **fake["mpich"]) == "0 2\n"
    assert cluster.output((1, ask), **PRTERUN, **fake["standard"]) == "0 2\n"
    assert "makes it rank 0 of 1" in refusal(cluster, **PRTERUN, **fake["standard"], ALONE="1")
    assert "without saying of how many" in cluster.refusal("record", "-o", "trace", ask[-1], **PRTERUN)


def test_a_draft_of_the_standard_abi_is_refused(cluster, fake):
    assert "has a draft or a later version of MPI's standard ABI" in refusal(cluster, **MPICH, **fake["draft"])


def test_sruns_advice_is_about_srun(cluster, fake):
    message = refusal(cluster, **SRUN, **MPICH, **fake["mpich"], ALONE="1")
    assert "`srun --mpi=pmix` for Open MPI" in message and "SAMEBITS_MPI_LIBRARY" not in message


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="one processor cannot be divided")
def test_ranks_under_srun_and_torchrun_divide_the_processors(cluster):
    def threads(**variables):
        show = cluster.script("import samebits; print(samebits.get_num_threads())")
        return int(cluster.output((1, show), SAMEBITS_THREADS="", **variables))

    crowded = SRUN | {"SLURM_STEP_TASKS_PER_NODE": "1,5000(x2),1"}
    assert [threads(**crowded, SLURM_NODEID=node) for node in "0123"] == [threads(), 1, 1, threads()]
    assert threads(**crowded, **MPICH, SLURM_NODEID="2") == threads(**TORCHRUN, LOCAL_WORLD_SIZE="5000") == 1


SILENT = """
import ctypes, os, samebits
try:
    samebits.distributed.DataParallel(samebits.nn.Linear(1, 1), 2, timeout=0.2)
except RuntimeError as error:
    library = ctypes.CDLL(os.environ["SAMEBITS_MPI_LIBRARY"])
    print(error, ctypes.c_int.in_dll(library, "open_receives").value, flush=True)
"""


def test_after_a_timeout_mpi_keeps_no_buffer(cluster, fake):
    done = cluster.launch((1, cluster.script(SILENT)), **MPICH, **fake["standard"])
    assert done.stdout == "distributed: rank 0 has waited 0.2 s for rank 1 0\n"
    done = cluster.launch((1, cluster.script(SILENT)), **MPICH, **fake["mpich"], STUCK_SENDS="1")
    assert done.returncode == 1 and done.stdout == "" and "in the middle of a message" in done.stderr


# mpirun takes this for ssh. It starts the command in the host's namespace, under a name of its own.
AGENT = """#!/bin/sh
case "$1" in {cases} esac
name=host-${{1##*.}}
shift
exec ip netns exec "$namespace" unshare --uts sh -c "hostname $name; $*"
"""


def on_hosts(cluster, hosts, script):
    cases = " ".join(f"{host.address}) namespace={host.namespace};;" for host in hosts)
    (cluster / cluster.write("agent", AGENT.format(cases=cases))).chmod(0o755)
    options = {"plm": "rsh", "plm_rsh_agent": cluster / "agent", "plm_rsh_no_tree_spawn": 1, "pml": "ob1"}
    options |= {"btl": "self,tcp", "btl_tcp_if_include": SUBNET, "oob_tcp_if_include": SUBNET}
    words = ["mpirun.openmpi", "--allow-run-as-root", "--bind-to", "none", "--mca", "rtc", "^hwloc"]
    words += [word for name, value in options.items() for word in ("--mca", name, value)]
    words += [
        "--host",
        ",".join(f"{host.address}:{4 // len(hosts)}" for host in hosts),
        "-n",
        4,
        sys.executable,
        script,
    ]
    return cluster.launch((1, hosts[0].command(*words)))


@pytest.mark.slow
def test_four_ranks_on_two_and_four_hosts_print_what_four_on_one_do(cluster):
    where = "print(os.readlink('/proc/self/ns/net'), file=sys.stderr)"
    command = cluster.script(job(setup=where))
    expected = cluster.output((4, command))
    with connected_hosts(4) as hosts:
        for count in (2, 4):
            done = on_hosts(cluster, hosts[:count], command[-1])
            assert (done.returncode, done.stdout) == (0, expected), done.stderr
            assert len({part.partition("]")[0] for part in done.stderr.split("net:[")[1:]}) == count
        killed = job(fault="if (rank, step) == (3, 2): os.kill(os.getpid(), signal.SIGKILL)")
        done = on_hosts(cluster, hosts[:2], cluster.write("killed.py", killed))
        assert done.returncode != 0 and "digest" not in done.stdout
