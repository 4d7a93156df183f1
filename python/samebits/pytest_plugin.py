"""`pytest --samebits` runs tests under the bridge, and `samebits_golden` holds values to digests stored beside them."""

import fcntl
import itertools
import json
import os
import sys
from collections.abc import Callable, Generator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pytest

import samebits
import samebits.torch
from samebits import process
from samebits._proof import journal
from samebits._proof.outcome import Outcome
from samebits._tooling._bridge import start_bridge
from samebits._tooling._errors import CommandError
from samebits.process import streams

_SEED = 0


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("samebits")
    group.addoption("--samebits", action="store_true", help="run the tests on samebits' kernels, each from seed 0")
    group.addoption(
        "--samebits-update", action="store_true", help="as --samebits, and store the digests that samebits_golden gets"
    )


def _is_on(options: Any) -> bool:
    return bool(options.samebits or options.samebits_update)


def _start(options: Any, *, may_restart: bool) -> None:
    if not _is_on(options) or "SAMEBITS_TORCH" in os.environ:  # as under `samebits run`, and in xdist's workers
        return
    spec = getattr(sys.modules["__main__"], "__spec__", None)
    program = spec.name if spec else os.path.basename(sys.argv[0])
    if may_restart and program in ("pytest.__main__", "pytest", "py.test"):
        process.restart(_SEED)
    journal.current = journal.Journal.create(wants_digest=False)
    try:
        start_bridge([], _SEED)
    except CommandError as error:
        raise pytest.UsageError(f"--samebits: {error}") from None


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> Generator[None, Any, Any]:
    """Before output is captured, which a restart would inherit, and before a conftest.py imports anything."""
    _start(early_config.known_args_namespace, may_restart=True)
    return (yield)


def pytest_configure(config: pytest.Config) -> None:
    _start(config.option, may_restart=False)  # if a conftest.py loaded this plugin, too late for the hook above


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item: pytest.Item) -> None:
    if _is_on(item.config.option):
        samebits.torch.enable(seed=_SEED)


@pytest.hookimpl(wrapper=True)
def pytest_fixture_setup(fixturedef: Any, request: pytest.FixtureRequest) -> Generator[None, Any, Any]:
    """A fixture that tests share draws from a seed of its own, so that it does not matter which of them comes first."""
    if fixturedef.scope == "function" or not _is_on(request.config.option):
        return (yield)
    samebits.torch.enable(seed=streams.derive(fixturedef.argname))
    try:
        return (yield)
    finally:
        samebits.torch.enable(seed=_SEED)


def pytest_terminal_summary(terminalreporter: Any, config: pytest.Config) -> None:
    if _is_on(config.option) and journal.current is not None and not journal.current.wants_digest:
        for caveat in Outcome.of_this_run().caveats():
            terminalreporter.write_line(f"samebits: {caveat}", yellow=True)


def _as_tensors(value: Any) -> Any:
    """`value` with its numbers, text and NumPy arrays made into tensors, which is all that `digest` takes."""
    if value is None or isinstance(value, str | bytes | int | float):
        text = float(value).hex() if isinstance(value, float) else repr(value)
        return samebits.tensor(list(text.encode()), dtype=samebits.uint8)
    if isinstance(value, np.ndarray | np.generic) and not value.dtype.hasobject:
        elements = np.frombuffer(value.tobytes(), np.uint8).copy()
        return [_as_tensors(f"{value.dtype}{list(value.shape)}"), samebits.from_numpy(elements)]
    if hasattr(value, "state_dict"):
        return _as_tensors(value.state_dict())
    if isinstance(value, Mapping | list | tuple):
        return [_as_tensors(item) for item in (value.values() if isinstance(value, Mapping) else value)]
    return value


def _parse(path: Path, text: str) -> dict[str, str]:
    try:
        stored = json.loads(text or "{}")
    except ValueError:
        stored = None
    if not isinstance(stored, dict):
        pytest.fail(f"{path} is damaged: expected a JSON object of digests. Restore it, or delete it", pytrace=False)
    return stored


def _store(path: Path, key: str, digest: str) -> None:
    with open(path, "a+", encoding="utf-8") as file:
        fcntl.flock(file, fcntl.LOCK_EX)  # xdist's workers may share it
        file.seek(0)
        stored = _parse(path, file.read()) | {key: digest}
        file.truncate(0)
        file.write(json.dumps(stored, indent=2, sort_keys=True) + "\n")


@pytest.fixture
def samebits_golden(request: pytest.FixtureRequest) -> Callable[[Any], None]:
    """`samebits_golden(value)` fails unless the value has the digest that `--samebits-update` stored for that call."""
    options = request.config.option
    if not _is_on(options) and "SAMEBITS_TORCH" not in os.environ:
        pytest.skip("samebits_golden needs --samebits, since plain PyTorch's bits depend on the machine")
    path = request.path.with_suffix(".samebits.json")
    name = "::".join(node.name for node in request.node.listchain() if isinstance(node, pytest.Class | pytest.Item))
    calls = itertools.count(1)

    def check(value: Any) -> None:
        __tracebackhide__ = True
        digest, call = samebits.digest(_as_tensors(value)), next(calls)
        key = name if call == 1 else f"{name} #{call}"
        if options.samebits_update:
            _store(path, key, digest)
            return
        stored = _parse(path, path.read_text(encoding="utf-8") if path.exists() else "").get(key)
        if stored is None:
            pytest.fail(f"{path.name} has no digest for {key}; store it with --samebits-update")
        if stored != digest:
            pytest.fail(f"the digest is {digest}, and {path.name} has {stored}; --samebits-update accepts the change")

    return check
