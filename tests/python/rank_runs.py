"""Runs programs on several ranks of this machine."""

import os
import subprocess
import sys
import tempfile

from commands import Folder
from launching import mpirun

# A job of four shards. SETUP runs before the DataParallel is made, and FAULT at the top of each step.
JOB = """
import os, signal, sys
import samebits
from samebits import nn
from samebits.distributed import DataParallel, get_rank

rank, shards = get_rank(), 4
model = nn.Sequential(nn.Linear(4, 6), nn.BatchNorm1d(6), nn.Dropout(0.2), nn.Linear(6, 1))
table = samebits.randn(30, 4)
{setup}
parallel = DataParallel(model, shards, check_every=4)
optimizer = samebits.optim.SGD(model.parameters(), lr=0.1)

def loss_of(shard):
    x = table[samebits.randint(0, 30, (5,))] + model[0].weight[0]
    {in_shard}
    return model(x).square().mean()

for step in range({steps}):
    {fault}
    optimizer.zero_grad()
    loss = parallel.backward(loss_of)
    nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    optimizer.step()
    if rank == 0:
        print(loss.item())
if rank == 0:
    print("digest:", samebits.digest(model))
"""


def job(setup="", fault="", in_shard="", steps=6):
    return JOB.format(setup=setup, fault=fault, in_shard=in_shard, steps=steps)


class Cluster(Folder):
    def launch(self, *groups, **variables):
        """Each group is a number of ranks and their command. A single rank runs without MPI."""
        is_alone = len(groups) == 1 and groups[0][0] == 1
        command = list(map(str, groups[0][1])) if is_alone else mpirun(*groups)
        # Launchers that share a temporary folder race to make and remove their own in it. The name must fit a socket's.
        with tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as temporary:
            return subprocess.run(
                command,
                cwd=self.path,
                env=self.environment(PYTHONPATH=os.pathsep.join(sys.path), TMPDIR=temporary, **variables),
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                timeout=600,
            )

    def output(self, *groups, **variables):
        done = self.launch(*groups, **variables)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def script(self, text, name="job.py"):
        return [sys.executable, self.write(name, text)]
