"""Trains an ordinary PyTorch script as several machines would, plainly and under `samebits run`.

Fails unless all the runs under `samebits run` end in one digest.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import torch
from rich import box
from rich.console import Console
from rich.table import Table

import samebits

EXAMPLE = Path(__file__).resolve().parent.parent / "examples" / "plain_pytorch.py"
# By instruction set, what makes PyTorch's libraries act as on a machine that has no better one.
STAND_INS = {
    "portable": {"ATEN_CPU_CAPABILITY": "default", "ONEDNN_MAX_CPU_ISA": "SSE41", "MKL_CBWR": "COMPATIBLE"},
    "avx2": {"ATEN_CPU_CAPABILITY": "avx2", "ONEDNN_MAX_CPU_ISA": "AVX2", "MKL_CBWR": "AVX2"},
}


def train(launcher: list[str], threads: int, isa: str) -> tuple[str, str]:
    """The digest of the weights that the example saves, and its standard error."""
    variables = {"OMP_NUM_THREADS": str(threads), "SAMEBITS_THREADS": str(threads), "SAMEBITS_ISA": isa}
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, *launcher, str(EXAMPLE), "--save", f"{folder}/end.pt"]
        environment = os.environ | variables | STAND_INS.get(isa, {})
        done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
        if done.returncode != 0:
            sys.exit(f"demo: {' '.join(command)} ended with status {done.returncode}\n{done.stdout}{done.stderr}")
        return samebits.digest(torch.load(f"{folder}/end.pt")["model"]), done.stderr.strip()


def main() -> int:
    *slower, fastest = samebits.available_isas()
    machines = [(2, fastest), (1, fastest), *((2, isa) for isa in reversed(slower))]
    console = Console()
    table = Table("Threads", "Instruction set", "python", "samebits run", box=box.SIMPLE_HEAD, show_edge=False)
    print(f"Training examples/{EXAMPLE.name}, which sets its seed, as {len(machines)} machines would.\n", flush=True)
    plain, bridged = [], []
    for threads, isa in machines:
        with console.status(f"Training with {isa}, threads: {threads}"):
            plain.append(train([], threads, isa)[0])
            bridged.append(train(["-m", "samebits", "run"], threads, isa))
        table.add_row(str(threads), isa, plain[-1][:12], bridged[-1][0][:12])
    console.print(table)
    print(f"\nDifferent sets of weights: {len(set(plain))} under python, {len(set(bridged))} under samebits run.")
    print("Its last line, whose digest also covers the optimizer's state:")
    print(*sorted({errors for _, errors in bridged}), sep="\n")
    return 0 if len(set(bridged)) == 1 else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
