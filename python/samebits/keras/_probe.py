"""Records an unmodified Keras program.

The parts rest on private calls of TensorFlow and Keras. One that this version lacks costs a note and that part's
detail, and never the program.
"""

import importlib
import sys

from samebits import _core
from samebits._recording import Labelled, Probe
from samebits.keras._hooks import Hooks

# Each has `install(recording)`. With what is lost if that fails.
_PARTS = {
    "_places": "the source lines of ops",
    "_variables": "where variables come from",
    "_steps": "optimizer steps",
    "_training": "the batches and results of fit, evaluate and predict",
    "_calls": "the ops of compiled functions",
    "_eager": "eager ops",
    "_reads": "the values that the program reads",
}


class _Idle:
    def finish(self, script_globals: dict[str, object]) -> tuple[Labelled, Labelled]:
        return [], []


def attach(writer: _core.TraceWriter) -> Probe:
    keras = sys.modules["keras"]
    version, backend = str(keras.__version__), str(keras.backend.backend())
    writer.environment({"keras": version, "keras back end": backend})
    hooks = Hooks(writer)
    if int(version.partition(".")[0]) < 3:
        hooks.note(f"Keras {version} is not recorded; expected Keras 3")
    elif backend == "torch":
        hooks.note("Keras runs on PyTorch here: only PyTorch's ops and optimizers are recorded")
    elif backend != "tensorflow":
        hooks.note(f"Keras on the {backend} back end is not recorded; expected tensorflow or torch")
    else:
        with hooks.shielded("this version of TensorFlow"):
            from samebits.keras._recording import Recording

            recording = Recording(hooks)
            for part, loss in _PARTS.items():
                with hooks.shielded(loss):
                    importlib.import_module(f"samebits.keras.{part}").install(recording)
            return recording
    return _Idle()
