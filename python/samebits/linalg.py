"""Linear algebra."""

# `make generate` writes this from the op table.
# isort: skip_file
from samebits._core import (
    cross, qr, vector_norm,
)  # fmt: skip

__all__ = [  # noqa: RUF022, RUF100
    "cross", "qr", "vector_norm",
]  # fmt: skip
