"""Starts ranks on this machine alone with Open MPI's mpirun, for the benchmark and the tests."""

from collections.abc import Sequence

# Shared memory and loopback only, also as root and with more ranks than cores.
OPTIONS = {
    "plm": "isolated",
    "oob_tcp_if_include": "lo",
    "pml": "ob1",
    "btl": "self,vader",
    "btl_vader_single_copy_mechanism": "none",  # containers often forbid it
    "odls_base_sigkill_timeout": "0",
}


def mpirun(*groups: tuple[int, Sequence[object]]) -> list[str]:
    """The command that runs each group's words on that many ranks."""
    words = ["mpirun.openmpi", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none"]
    for name, value in OPTIONS.items():
        words += ["--mca", name, value]
    for ranks, program in groups:
        words += ["-n", str(ranks), *map(str, program), ":"]
    return words[:-1]
