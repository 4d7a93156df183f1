"""Varies what TensorFlow calls the ops of automatically named layers, to show whether a result depends on it.

Keras names a layer after its class and its ops after the layer, and TensorFlow's graph optimizer orders operands by
name. Only the graph's names change here: `layer.name`, lookups, logs and saved files stay as they were.
"""

import functools
from typing import Any

# TensorFlow's own names start with a letter, from "AddN" to "zeros".
_PREFIXES = {"early": "0_", "late": "zz_"}

variant_in_use = ""
_automatic: set[str] = set()


def vary(variant: str) -> None:
    """Call it after importing Keras and before making a layer. Other back ends than TensorFlow ignore names."""
    global variant_in_use
    if variant not in _PREFIXES:
        raise ValueError(f"unknown variant of layer names {variant!r}; expected 'early' or 'late'")
    import keras

    if keras.backend.backend() != "tensorflow":
        return
    if not variant_in_use:
        _install()
    variant_in_use = variant


def _install() -> None:
    import keras
    import tensorflow as tf
    from keras.src.ops import operation

    make_name, make_scope = operation.auto_name, keras.name_scope.__init__
    if not hasattr(keras.name_scope("layer"), "_tf_name_scope"):
        raise RuntimeError(f"cannot vary the layer names of Keras {keras.__version__}")

    @functools.wraps(make_name)
    def auto_name(prefix: str) -> str:
        _automatic.add(name := str(make_name(prefix)))
        return name

    @functools.wraps(make_scope)
    def open_scope(scope: Any, *args: Any, **kwargs: Any) -> None:
        make_scope(scope, *args, **kwargs)
        if scope.name in _automatic and isinstance(scope.caller, keras.Layer):
            scope._tf_name_scope = tf.name_scope(_PREFIXES[variant_in_use] + scope.name)

    operation.auto_name, keras.name_scope.__init__ = auto_name, open_scope
