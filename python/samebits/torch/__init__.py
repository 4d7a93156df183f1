"""PyTorch on samebits' kernels. Importing this package imports no PyTorch, and changes nothing in it."""

import importlib
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from samebits import process
from samebits._proof import journal, outcome
from samebits.torch._errors import UnsupportedOpError

__all__ = ["UnsupportedOpError", "compile_graph", "enable"]


def enable(*, allow: Iterable[str] = (), seed: int | None = None) -> None:
    """Replace every PyTorch CPU kernel that rounds or draws random numbers with samebits' own, or with a refusal.

    It holds for the rest of the process, in all threads, and in the Python processes that it starts. Call it before
    making the model. `allow` names ops that may run on PyTorch's kernels, which gives up the guarantee; calling again
    adds to them. It also pins what can be pinned outside PyTorch in a process that has already started. `seed` seeds
    PyTorch's, NumPy's and Python's generators, and gives each child process a seed of its own, as `samebits run` does.
    Like that command, the process ends with a line that gives its digest and names what samebits cannot vouch for.
    """
    process.pin(None if seed is None else operator.index(seed) % 2**64)
    importlib.import_module("torch")  # first, since under `samebits run` that itself enables the bridge
    from samebits.torch._activation import activate

    if journal.current is None:
        outcome.report_at_exit()
    activate(allow, seed)


def compile_graph(graph: Any, example_inputs: Sequence[Any]) -> Callable[..., Any]:
    """The back end behind `torch.compile(backend="samebits")`."""
    from samebits.torch.compile._backend import compile_with_autograd

    return compile_with_autograd(graph, example_inputs)
