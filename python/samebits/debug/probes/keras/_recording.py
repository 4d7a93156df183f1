"""What the parts of the probe share, and the end of a run."""

import gc
import importlib
import os
import sys
import threading
import weakref
from collections.abc import Callable, Iterable
from typing import Any

import keras
import tensorflow as tf

from samebits import _core
from samebits.debug.probes._common import Labelled, environment_variables, tensors_in
from samebits.debug.probes.keras import _layer_names, _tensors
from samebits.debug.probes.keras._dataflow import Dataflow
from samebits.debug.probes.keras._hooks import Hooks

# Not all of TF_: other programs use that prefix too, some for their secrets.
_VARIABLES = (
    *("TF_ENABLE_", "TF_DISABLE_", "TF_DETERMINISTIC_", "TF_NUM_", "TF_USE_", "TF_XLA_", "TF_CUDNN_", "TF_ONEDNN_"),
    *("TF_SET_ONEDNN_", "XLA_FLAGS", "ONEDNN_", "DNNL_", "OMP_", "KMP_"),
)


class Activity(threading.local):
    """What Keras is doing on this thread."""

    counts_steps = False  # an outer call will end the steps that an inner one takes
    delivers_results = False  # and likewise record the outputs
    feed: Any = None  # the iterator that the next compiled function draws from, with how many batches it takes
    results: list[list[_core.TraceValue]] | None = None  # of each batch of a prediction


class Recording:
    def __init__(self, hooks: Hooks) -> None:
        self.hooks = hooks
        self.writer = hooks.writer
        self.flow = Dataflow(hooks.writer)
        self.activity = Activity()
        self.models: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
        self.optimizers: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
        self.variables_made = 0
        self.after_step: list[Callable[[], None]] = []
        self.record_environment()

    def record_environment(self) -> None:
        """Asks nothing that would start TensorFlow's runtime, after which the script could not configure it."""
        with self.hooks.shielded("TensorFlow's settings"):
            entries = environment_variables(*_VARIABLES)
            entries |= {"tensorflow": tf.__version__, "python": sys.version.split()[0]}
            if _layer_names.variant_in_use:
                entries["keras layer names"] = _layer_names.variant_in_use
            self.writer.environment(entries)
            self.writer.environment(_settings())

    def labelled(self, named: Iterable[tuple[str, Any]]) -> Labelled:
        """The present values of variables and tensors, each once."""
        values: Labelled = []
        for label, source in {id(_tensors.unwrapped(source)): (label, source) for label, source in named}.values():
            with self.hooks.shielded(f"the value of {label}"):
                if (value := self.flow.present_value(_tensors.unwrapped(source))) is not None:
                    values.append((label, value))
        return values

    def finish(self, script_globals: dict[str, object]) -> tuple[Labelled, Labelled]:
        self.hooks.stop()
        self.record_environment()
        gc.collect()  # or which models are alive would depend on when the collector last ran
        layers = [*self.models.values(), *(layer for _, layer in tensors_in(script_globals, keras.Layer))]
        weights = []
        for layer in layers:
            with self.hooks.shielded("a model's final weights"):
                weights += [(weight.path, weight) for weight in layer.weights]
        held = tensors_in(script_globals, (tf.Tensor, tf.Variable, keras.Variable))
        return self.labelled(weights), self.labelled(held)


def _settings() -> dict[str, str]:
    def threads(count: int, variable: str) -> str:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        return str(count or os.environ.get(variable) or cores)

    pools = tf.config.threading
    port = importlib.import_module("tensorflow.python.util._pywrap_util_port")
    determinism = importlib.import_module("tensorflow.python.util._pywrap_determinism")
    return {
        "tensorflow threads": threads(pools.get_intra_op_parallelism_threads(), "TF_NUM_INTRAOP_THREADS"),
        "tensorflow inter-op threads": threads(pools.get_inter_op_parallelism_threads(), "TF_NUM_INTEROP_THREADS"),
        "tensorflow oneDNN": str(port.IsMklEnabled()),
        "tensorflow op determinism": str(determinism.is_enabled()),
        "tensorflow graph optimizer": str(dict(sorted(tf.config.optimizer.get_experimental_options().items()))),
        "keras dtype policy": keras.config.dtype_policy().name,
    }
