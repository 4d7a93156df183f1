"""The small model in Keras, from its layers, with the channels last."""

import keras
from keras import layers
from small_weights import images, labels, weights

keras.utils.set_random_seed(0)
pictures = keras.Input((8, 8, 2))
x = layers.Conv2D(12, 3, strides=2, name="conv")(layers.ZeroPadding2D(1)(pictures))
x = layers.BatchNormalization(epsilon=1e-5, name="batch_norm")(x)
x = layers.Reshape((16, 12))(layers.ReLU()(x))
h = layers.LayerNormalization(epsilon=1e-5, name="layer_norm")(x)
attention = layers.MultiHeadAttention(num_heads=2, key_dim=6)
x = layers.Add()([x, attention(h, h)])
x = layers.GlobalAveragePooling1D()(x)
x = layers.Dense(20, activation="gelu", name="hidden")(x)
model = keras.Model(pictures, layers.Dense(5, name="classes")(x))


def stored(layer, *parts):
    return [weights[f"{layer}.{part}"] for part in ("weight", "bias", *parts)]


kernel, bias = stored("conv")
model.get_layer("conv").set_weights([kernel.transpose(2, 3, 1, 0), bias])
model.get_layer("batch_norm").set_weights(stored("batch_norm", "running_mean", "running_var"))
model.get_layer("layer_norm").set_weights(stored("layer_norm"))
for name, dense in [("query", attention.query_dense), ("key", attention.key_dense), ("value", attention.value_dense)]:
    matrix, bias = stored(name)
    dense.set_weights([matrix.T.reshape(12, 2, 6), bias.reshape(2, 6)])
matrix, bias = stored("output")
attention.output_dense.set_weights([matrix.T.reshape(2, 6, 12), bias])
for name in ("hidden", "classes"):
    matrix, bias = stored(name)
    model.get_layer(name).set_weights([matrix.T, bias])

logits = model(images.transpose(0, 2, 3, 1), training=False)
loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)(labels, logits)
print(float(loss), logits.numpy()[0].tolist())
