"""Special functions."""

# `make generate` writes this from the op table.
# isort: skip_file
from samebits._core import (
    digamma, entr, erf, erfc, erfcx, erfinv, log_ndtr, logit, ndtri, sinc, xlog1py, xlogy,
)  # fmt: skip

__all__ = [  # noqa: RUF022, RUF100
    "digamma", "entr", "erf", "erfc", "erfcx", "erfinv", "log_ndtr", "logit", "ndtri", "sinc", "xlog1py", "xlogy",
]  # fmt: skip
