"""An empty subclass changes the trained weights. Needs Keras and TensorFlow.

    python examples/keras_class_name.py Gbb
    python examples/keras_class_name.py Hbb
    samebits compare "examples/keras_class_name.py Gbb" "examples/keras_class_name.py Hbb"

Keras names a model's ops after its class. TensorFlow's graph optimizer sorts a product's operands by name and then
regroups them by position, so the cubic term of GELU depends on whether the name sorts before "gradient_tape".
"""

import argparse
import hashlib
from typing import Any

import keras
import numpy as np


class Regressor(keras.Model):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.hidden = keras.layers.Dense(16)

    def call(self, features: Any) -> Any:
        hidden = self.hidden(features)
        return keras.ops.gelu(hidden, approximate=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("name", nargs="?", default="Gbb", help="the subclass's name (default: %(default)s)")
    parser.add_argument("--steps", type=int, default=8, choices=range(1, 1001), metavar="N", help="default: 8")
    arguments = parser.parse_args()

    keras.utils.set_random_seed(1)
    generator = np.random.default_rng(1)
    features, targets = generator.uniform(-4, 4, (2, 16 * arguments.steps, 16)).astype(np.float32)

    model = type(arguments.name, (Regressor,), {})()
    model.compile(keras.optimizers.SGD(0.25), "mse", jit_compile=False)
    history = model.fit(features, targets, batch_size=16, shuffle=False, verbose=0)

    print(f"class {arguments.name}: loss {history.history['loss'][-1]!r}")
    weights = b"".join(weight.tobytes() for weight in model.get_weights())
    print(f"digest: {hashlib.blake2b(weights, digest_size=16).hexdigest()}")


if __name__ == "__main__":
    main()
