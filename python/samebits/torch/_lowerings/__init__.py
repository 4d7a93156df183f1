"""The lowerings, a module for each family of ops. Importing one adds it to the table."""

from samebits.torch._lowerings import (  # noqa: F401
    activations,
    arithmetic,
    convolution,
    indexing,
    losses,
    movement,
    norms,
    optimizers,
    pooling,
    products,
    random,
    reductions,
    resampling,
    sequences,
    special,
)
from samebits.torch._lowerings.table import TABLE

__all__ = ["TABLE"]
