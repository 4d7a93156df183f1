"""Runs jobs of `torch.distributed`. Every rank imports PyTorch, so a launch checks as much as it can."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

from commands import Folder

JOBS = Path(__file__).with_name("jobs")
TORCHRUN = ["-m", "torch.distributed.run"]
SAMEBITS = [sys.executable, "-m", "samebits"]
# Other threads, instruction sets and buckets than a run without them has.
MIXED = {"MIXED": "1", "BUCKET_MB": "0.0001"}


def digest_in(done, steps, ranks):
    """From a last line that vouches for everything."""
    on_ranks = f" on {ranks} ranks" if ranks > 1 else ""
    claim = rf"samebits: digest (\w{{32}}) of the weights and optimizer state after {steps} steps{on_ranks}"
    found = re.fullmatch(claim, done.stderr.splitlines()[-1])
    assert done.returncode == 0 and found, done.stderr
    return found[1]


def printed(done):
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1])


class Jobs(Folder):
    """A working folder that holds the jobs."""

    def __init__(self, path):
        super().__init__(path)
        shutil.copytree(JOBS, self.path, dirs_exist_ok=True)

    def plain(self, ranks, *words, **variables):
        """Without the bridge, and like `--ranks` on loopback alone."""
        return self.python("-m", "samebits._tooling._ranks", str(ranks), sys.executable, *words, **variables)

    def together(self, *launches):
        """Runs each (command, variables) at the same time."""
        logs = [self / f"stderr{i}" for i in range(len(launches))]
        processes = []
        try:
            for (command, variables), log in zip(launches, logs, strict=True):
                with log.open("w") as file:
                    options = {"cwd": self.path, "env": self.environment(**variables), "stderr": file}
                    processes.append(subprocess.Popen(list(map(str, command)), **options))
            statuses = [process.wait(500) for process in processes]  # which is less than the jobs' own timeout
        finally:
            for process in processes:
                process.terminate()
        return [
            subprocess.CompletedProcess(command, status, "", log.read_text())
            for (command, _), status, log in zip(launches, statuses, logs, strict=True)
        ]
