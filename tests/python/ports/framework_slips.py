"""Slips in ports from one framework to another, in the form of slips.py."""

SLIPS = [
    (
        "torch_to_keras",
        "same_padding",
        'name="conv")(layers.ZeroPadding2D(1)(pictures))',
        'padding="same", name="conv")(pictures)',
    ),
    ("torch_to_keras", "default_batch_norm_eps", "BatchNormalization(epsilon=1e-5, ", "BatchNormalization("),
    ("torch_to_keras", "default_layer_norm_eps", "LayerNormalization(epsilon=1e-5, ", "LayerNormalization("),
    ("torch_to_keras", "tanh_gelu", 'activation="gelu"', "activation=keras.ops.gelu"),
    ("torch_to_keras", "global_max_pool", "GlobalAveragePooling1D", "GlobalMaxPooling1D"),
    ("torch_to_keras", "kernel_rows_and_columns_swapped", "transpose(2, 3, 1, 0)", "transpose(3, 2, 1, 0)"),
    ("torch_to_keras", "projection_not_transposed", "matrix.T.reshape(2, 6, 12)", "matrix.reshape(2, 6, 12)"),
    ("torch_to_keras", "logits_taken_for_probabilities", "from_logits=True", ""),
    (
        "keras_to_torch",
        "relu_before_norm",
        "F.relu(self.batch_norm(self.conv(x)))",
        "self.batch_norm(F.relu(self.conv(x)))",
    ),
    ("keras_to_torch", "reshaped_as_channels_last", "x.flatten(2).transpose(1, 2)", "x.reshape(-1, 16, 12)"),
    ("keras_to_torch", "scale_by_width", "6**0.5", "12**0.5"),
    ("keras_to_torch", "softmax_over_queries", "softmax(-1)", "softmax(-2)"),
    ("keras_to_torch", "residual_from_normalised", "x + self.output", "h + self.output"),
    ("keras_to_torch", "relu_for_gelu", "F.gelu", "F.relu"),
    ("torch_to_samebits", "batch_statistics", "training=False", "training=True"),
    ("torch_to_samebits", "keras_eps", "eps=1e-5", "eps=1e-3"),
    ("torch_to_samebits", "heads_interleaved", "2, 6).permute(0, 2, 1, 3)", "6, 2).permute(0, 3, 1, 2)"),
    ("torch_to_samebits", "no_scale", "(q, k, v)", "(q, k, v, scale=1.0)"),
    ("torch_to_samebits", "projection_transposed", 'w["output.weight"].T', 'w["output.weight"]'),
    ("torch_to_samebits", "sum_for_mean", " / 16", ""),
]
