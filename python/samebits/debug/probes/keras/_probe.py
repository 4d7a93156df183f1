"""Records an unmodified Keras program.

The parts rest on private calls of TensorFlow and Keras. A version that lacks one stops the program with a message.
"""

import importlib
import sys

from samebits.debug.probes._common import Labelled, Probe, Writer
from samebits.debug.probes.keras._hooks import Hooks

# Each has `install(recording)`. With what it records.
_PARTS = {
    "_locations": "the source lines of ops",
    "_variables": "where variables come from",
    "_steps": "optimizer steps",
    "_training": "the batches and results of fit, evaluate and predict",
    "_function_calls": "the ops of compiled functions",
    "_eager": "eager ops",
    "_reads": "the values that the program reads",
}


class _Idle:
    def finish(self, script_globals: dict[str, object]) -> tuple[Labelled, Labelled]:
        return [], []


def attach(writer: Writer) -> Probe:
    keras = sys.modules["keras"]
    version, backend = str(keras.__version__), str(keras.backend.backend())
    writer.environment({"keras": version, "keras back end": backend})
    hooks = Hooks(writer)
    if int(version.partition(".")[0]) < 3:
        return _refuse_layers(hooks, f"Keras {version} is not recorded; expected Keras 3")
    if backend == "torch":
        hooks.note("Keras runs on PyTorch here: only PyTorch's ops and optimizers are recorded")
        return _Idle()
    if backend != "tensorflow":
        return _refuse_layers(hooks, f"Keras on the {backend} back end is not recorded; expected tensorflow or torch")
    from samebits.debug.probes.keras._recording import Recording

    recording = Recording(hooks)
    for part, subject in _PARTS.items():
        with hooks.needing(f"{subject} on Keras {version}"):
            importlib.import_module(f"samebits.debug.probes.keras.{part}").install(recording)
    return recording


def _refuse_layers(hooks: Hooks, reason: str) -> Probe:
    """Stops the program at its first layer. Libraries import Keras in programs that never use it, and those go on."""
    hooks.note(reason)
    hooks.wrap(sys.modules["keras"].layers.Layer, "__init__", lambda *_, **__: hooks.writer.stop_program(reason))
    return _Idle()
