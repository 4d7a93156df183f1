"""`torch.distributed` under the bridge. docs/guides/ddp.md describes it.

gloo only moves bytes. `reductions` has the kernels that add them up, and `membership` checks the ranks as they meet.
"""

THREAD_NAME = (
    "samebits-reduction"  # of the threads that carry out asynchronous reductions, which a recording leaves out
)
