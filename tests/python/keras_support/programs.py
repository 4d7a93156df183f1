"""Small Keras programs: `programs.py NAME [SETTING=VALUE ...]`. Each prints a digest of what it computed."""

import ast
import hashlib
import sys

import keras
import numpy as np
import tensorflow as tf
from keras import layers

NAME, *WORDS = sys.argv[1:]
SETTINGS = {word.partition("=")[0]: ast.literal_eval(word.partition("=")[2]) for word in WORDS}
DIGEST = hashlib.sha256()


def show(*results):
    for result in keras.tree.flatten(results):
        DIGEST.update(np.asarray(result).tobytes())


def data(*shape, batches=3):
    generator = np.random.default_rng(0)
    x = generator.standard_normal((4 * batches, *shape), dtype="float32")
    if "bad_batch" in SETTINGS:
        x[4 * SETTINGS["bad_batch"]] += 1
    return x, generator.standard_normal((4 * batches, 2), dtype="float32")


def fit(model, x, y, optimizer="sgd", **options):
    model.compile(optimizer, "mse", **{"jit_compile": False} | options)
    history = model.fit(x, y, batch_size=4, shuffle=False, verbose=0)  # fit
    show(history.history, model.get_weights())


class Scaled(keras.Model):
    def __init__(self, extra=None, **options):
        super().__init__(**options)
        self.dense = layers.Dense(2)  # made
        self.extra = extra

    def call(self, x):
        hidden = self.dense(x)  # dense
        hidden = hidden * SETTINGS.get("scale", 0.5)  # scaled
        hidden = keras.ops.tanh(hidden)  # tanh
        return self.extra(hidden) if self.extra else hidden


def standard():
    x, y = data(5)
    model = keras.Sequential(
        [
            keras.Input((5,)),
            layers.Dense(6, activation="relu"),  # first layer
            layers.BatchNormalization(),  # norm
            layers.Dropout(0.25, seed=1),  # dropout
            layers.Dense(2),
        ]
    )
    fit(model, x, y, keras.optimizers.Adam(0.01), metrics=["mae"])
    show(model.evaluate(x, y, batch_size=4, verbose=0))  # evaluate
    show(model.predict(x, batch_size=4, verbose=0))  # predict


def scaled():
    model, (x, y) = Scaled(), data(3, batches=5)
    fit(model, x, y, keras.optimizers.SGD(SETTINGS.get("rate", 0.1)), **SETTINGS.get("options", {}))  # optimizer
    if "later" in SETTINGS:
        show(model.predict(x * SETTINGS["later"], batch_size=10, verbose=0))  # later


def on_batch():
    model, (x, y) = Scaled(), data(3)
    model.compile("sgd", "mse", jit_compile=False)
    for start in range(0, len(x), 4):
        show(model.train_on_batch(x[start : start + 4], y[start : start + 4]))
    show(model.dense.kernel.numpy())  # kernel


def generator():
    model, (x, y) = Scaled(), data(3)
    model.compile("sgd", "mse", jit_compile=False)
    batches = ((tf.abs(x[i : i + 4]), y[i : i + 4]) for i in (0, 4, 8))  # eager ops while the step runs
    model.fit(batches, steps_per_epoch=3, shuffle=False, verbose=0)
    show(model.get_weights())


def custom_loop():
    model, optimizer, (x, y) = Scaled(), keras.optimizers.Adam(0.01), data(3)

    def step(x, y):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.square(model(x) - y))  # loss
        gradients = tape.gradient(loss, model.trainable_variables)
        gradients = [tf.clip_by_norm(gradient, 0.1) for gradient in gradients]
        optimizer.apply_gradients(zip(gradients, model.trainable_variables, strict=True))
        return loss

    step = tf.function(step) if SETTINGS.get("compiled") else step
    for start in range(0, len(x), 4):
        show(float(step(tf.constant(x[start : start + 4]), tf.constant(y[start : start + 4]))))
    show(model.get_weights())


def convolutional():
    stack = [layers.Conv2D(4, 3, activation="relu"), layers.MaxPooling2D(), layers.Flatten(), layers.Dense(2)]
    fit(keras.Sequential([keras.Input((6, 6, 2)), *stack]), *data(6, 6, 2))


def recurrent():
    model = keras.Sequential([keras.Input((3, 2)), layers.GRU(2)])  # recurrent layer
    fit(model, *data(3, 2, batches=4), keras.optimizers.SGD(gradient_accumulation_steps=2))


def attention():
    tokens = keras.Input((4,), dtype="int32")
    x = layers.Embedding(9, 8)(tokens)
    x = x + layers.MultiHeadAttention(2, 4)(x, x, use_causal_mask=True)
    x = layers.LayerNormalization()(x)
    model = keras.Model(tokens, layers.Dense(2)(layers.GlobalAveragePooling1D()(x)))
    fit(model, np.random.default_rng(0).integers(0, 9, (12, 4), "int32"), data(1)[1])


def dropped():
    dropout = layers.Dropout(0.5, seed=SETTINGS.get("dropout_seed", 1))  # seeded
    fit(keras.Sequential([keras.Input((2,)), layers.Dense(2), dropout]), *data(2, batches=1))


def saved():
    """Keras inspects constructors to save a model, and the probe has wrapped some."""
    inputs = keras.Input((3,))
    hidden = Scaled()(inputs)
    model = keras.Model(inputs, keras.ops.sin(hidden) + 1)
    twin = keras.Model.from_config(model.get_config(), {"Scaled": Scaled})
    twin.set_weights(model.get_weights())  # loaded
    show(twin(data(3)[0]))  # called
    assert model.get_layer("scaled").dense.name == "dense"


def shared_terms():
    """The sum starts from its third term, the only one whose memory it may overwrite."""

    @tf.function
    def total(x):
        first, second = tf.sin(x), tf.cos(x)
        return first, second, tf.add_n([first, second, tf.tanh(x)])

    show(total(tf.constant(data(64)[0])))


def reads():
    readers = [lambda x: x.numpy(), float, keras.ops.convert_to_numpy]
    readers += [np.asarray, np.array] if sys.version_info >= (3, 12) else [float, float]
    for number, read in enumerate(readers):
        show(read(tf.constant(float(number))))


def arrays():
    for value, dtype in [
        (1, "int8"),
        ([[1, 2]], "float32"),
        ([], "float32"),
        ([1], "bfloat16"),
        ("a", None),
        (["b"], None),
    ]:
        array = np.asarray(tf.constant(value, dtype))
        print(repr(array), array.dtype, array.flags.writeable)


def hidden_random():
    fit(Scaled(lambda x: x + tf.random.normal(tf.shape(x), seed=1)), *data(3))


def printing():
    fit(Scaled(lambda x: (tf.print("a step", output_stream=sys.stdout), x)[1]), *data(3))


keras.utils.set_random_seed(SETTINGS.get("seed", 0))
globals()[NAME]()
print(f"digest: {DIGEST.hexdigest()}")
