import os

import pytest

import samebits

# Test processes share the cores, and PyTorch's idle threads would spin on those that the others need.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")


@pytest.fixture
def settings():
    """Starts in lazy mode with nothing pending or cached, and afterwards undoes any change of settings."""
    threads, isa, mode = samebits.get_num_threads(), samebits.get_isa(), samebits.get_mode()
    samebits.set_mode("lazy")
    samebits.sync()
    samebits.clear_plan_cache()
    samebits.reset_metrics()
    yield
    samebits.set_num_threads(threads)
    samebits.set_isa(isa)
    samebits.set_mode(mode)
    samebits.set_log_compiles(False)
