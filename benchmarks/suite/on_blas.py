"""Matrix products in a BLAS library, called directly and into memory that is already there."""

import ctypes
import functools
import importlib
import itertools
import os
import sys
from importlib.metadata import version
from pathlib import Path
from typing import Any

from suite import work
from suite.work import Work

ROW_MAJOR, AS_STORED, TRANSPOSED = 101, 111, 112
ONE, ZERO = ctypes.c_float(1), ctypes.c_float(0)


def thread_ids() -> set[int]:
    return set(map(int, os.listdir("/proc/self/task")))


def bind(threads: list[int]) -> None:
    """What OMP_PROC_BIND does. Two threads that spin for each other on one core take milliseconds to meet."""
    for thread, processor in zip(threads, itertools.cycle(sorted(os.sched_getaffinity(0)))):
        os.sched_setaffinity(thread, {processor})


class Blas:
    def __init__(self, threads: int, library: str) -> None:
        if library == "openblas":
            others = thread_ids()  # NumPy has a BLAS of its own
            package = importlib.import_module("scipy_openblas32")
            loaded = ctypes.CDLL(str(next(Path(package.get_lib_dir()).glob("libscipy_openblas*.so"))))
            loaded.scipy_openblas_set_num_threads(threads)
            bind([os.getpid(), *(thread_ids() - others)])
            self._gemm, self._gemv = loaded.scipy_cblas_sgemm, loaded.scipy_cblas_sgemv
            self.version = ".".join(version("scipy-openblas32").split(".")[:3])
        else:
            self.version = version("mkl")
            loaded = ctypes.CDLL(str(next(Path(sys.prefix, "lib").glob("libmkl_rt.so*"))))
            loaded.MKL_Set_Num_Threads(threads)
            self._gemm, self._gemv = loaded.cblas_sgemm, loaded.cblas_sgemv

    def reset(self) -> None:
        """Nothing outlasts a work."""

    def matmul(self, m: int, k: int, n: int, layout: str) -> Work:
        (a, b), product = work.factors(m, k, n, layout), work.empty(m, n)
        flag_a, flag_b = (TRANSPOSED if letter == "t" else AS_STORED for letter in layout)
        at_a, at_b, at_product = (array.ctypes.data_as(ctypes.c_void_p) for array in (a, b, product))  # keep them alive

        def with_vector(flag: int, shape: tuple[int, ...], matrix: Any, vector: Any) -> Any:
            operands = (matrix, shape[1], vector, 1, ZERO, at_product, 1)
            return functools.partial(self._gemv, ROW_MAJOR, flag, *shape, ONE, *operands)

        if n == 1:
            call = with_vector(flag_a, a.shape, at_a, at_b)
        elif m == 1:
            call = with_vector(AS_STORED if flag_b == TRANSPOSED else TRANSPOSED, b.shape, at_b, at_a)
        else:
            operands = (at_a, a.shape[1], at_b, b.shape[1], ZERO, at_product, n)
            call = functools.partial(self._gemm, ROW_MAJOR, flag_a, flag_b, m, n, k, ONE, *operands)
        return Work(lambda: (call(), product)[1])
