import pytest

import samebits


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
