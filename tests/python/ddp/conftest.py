import pytest
from ddp_support import Jobs


@pytest.fixture
def jobs(tmp_path):
    pytest.importorskip("torch")
    return Jobs(tmp_path)
