"""Convolution, pooling, the norms, attention and the losses."""

from .case import Table, indices, mask, positive, probability, real

CASES = Table()
add = CASES.add


def calls(arguments, *options):
    return [f"F.$({', '.join(filter(None, (arguments, option)))})" for option in options]


def convolution(image, weight):
    return real(*image), real(*weight), real(weight[0])


SLIDES = "", "c", "c, stride=2, padding=1", "c, dilation=2, padding=3", "c, stride=4", "padding='valid'"
SAME = "c, padding='same'", "padding='same', dilation=3"
add("conv1d", calls("a, b", *SLIDES, *SAME), convolution((2, 3, 11), (5, 3, 3)), convolution((3, 9), (2, 3, 4)))
add("conv1d", calls("a, b, c", "groups=2", "2, 1, 2, 2"), convolution((2, 4, 11), (6, 2, 3)))
IMAGES = convolution((2, 3, 7, 9), (5, 3, 3, 3)), convolution((3, 7, 6), (2, 3, 2, 3))
add("conv2d", calls("a, b", *SLIDES, *SAME, "c, (2, 1), (0, 2), (1, 2)"), *IMAGES)
GROUPED = convolution((2, 6, 7, 5), (9, 2, 3, 2)), convolution((1, 3, 5, 7), (3, 1, 3, 3))
add("conv2d", calls("a, b, c", "groups=3", "2, 1, groups=3"), *GROUPED)
# An empty batch, a 1 x 1 kernel, and more than one chunk along k in the product and in each gradient.
SIZES = [(0, 3, 5, 5), (2, 3, 3, 3)], [(2, 19, 5, 3), (17, 19, 1, 1)], [(3, 33, 9, 11), (35, 33, 3, 3)]
add("conv2d", calls("a, b, c", "padding=1"), *[convolution(*shapes) for shapes in SIZES])

WINDOWS = "2", "3, 2, 1", "3, 1", "2, ceil_mode=True", "3, 2, 1, ceil_mode=True", "2, 3, 1, ceil_mode=True"
LINES = real(2, 3, 11), real(3, 8)
PLANES = real(2, 3, 7, 9), real(3, 6, 8), real(0, 3, 5, 5)
MAX_WINDOWS = *WINDOWS, "3, 2, 1, 2", "3, 2, 1, ceil_mode=True, return_indices=True", "2, 1, 0, 2, return_indices=True"
AVG_WINDOWS = *WINDOWS, "3, 2, 1, count_include_pad=False", "3, 2, 1, True, False"
add("max_pool1d", calls("a", *MAX_WINDOWS), *LINES)
add("max_pool2d", calls("a", *MAX_WINDOWS, "(3, 2), (1, 2), (1, 0), (1, 2)"), *PLANES)
add("max_pool2d", "F.max_pool2d(a, 2)", real(2, 3, 6, 70))
add("avg_pool1d", calls("a", *AVG_WINDOWS), *LINES)
add("avg_pool2d", calls("a", *AVG_WINDOWS, "(3, 2), (1, 2), (1, 0)", "3, 2, 1, divisor_override=5"), *PLANES)
add("avg_pool1d", "F.avg_pool1d(a, 2)", real(0, 3, 10**12), peer_code="a[..., ::2]")
add("adaptive_avg_pool1d", calls("a", "1", "4", "13"), *LINES)
add("adaptive_avg_pool2d", calls("a", "1", "(3, 4)", "(9, 2)"), *PLANES)

ROWS = [(real(*batch, n), real(n), real(n)) for *batch, n in ((2, 3, 7), (67,), (0, 5), (2, 4099))]
BLOCKS = real(3, 5, 7), real(5, 7), real(5, 7)
add("layer_norm", calls("a, a.shape[-1:]", "", "b, c", "b, eps=0.1", "bias=c"), *ROWS)
add("rms_norm", calls("a, a.shape[-1:]", "", "b, 0.1"), *ROWS)
add("layer_norm", calls("a, (5, 7)", "b, c"), BLOCKS)
add("rms_norm", calls("a, (5, 7)", "b"), BLOCKS)
CHANNELS = [(real(*shape), real(6), real(6)) for shape in ((7, 6), (3, 6, 5), (2, 6, 3, 7), (0, 6, 3))]
add("group_norm", calls("a", "1", "2, b, c", "3, b, eps=0.1"), *CHANNELS[1:])
add("batch_norm", calls("a, None, None", "training=True", "b, c, True, eps=0.1"), *CHANNELS)
RUNNING = [(*inputs, real(6, constant=True), positive(6, constant=True)) for inputs in CHANNELS]
add("batch_norm", calls("a, d, e", "", "b, c"), *RUNNING)
TRAINING = "m = d.clone(); v = e.clone(); F.batch_norm(a, m, v, b, c, True, 0.3), m, v"
add("batch_norm", TRAINING, *RUNNING, true_gradient=False)
add("normalize", calls("a", "", "1, -1", "3, 0", "eps=4.0"), real(3, 5, 7), real(0, 3))


def attention(batch=(2, 3), queries=5, keys=7, depth=9, key_batch=None):
    key_batch = batch if key_batch is None else key_batch
    return real(*batch, queries, depth), real(*key_batch, keys, depth), real(*key_batch, keys, 3)


ATTENTION = "scaled_dot_product_attention"
PROBLEMS = [
    attention(), attention(()), attention((3,), 7, 5), attention((2, 1, 2)), attention(key_batch=(1, 3)),
    attention((2, 1), key_batch=(3,)), attention((1, 2), 67, 67, 17), attention((2,), 1, 263), attention((0, 3)),
    attention(queries=0), attention(keys=0),
]  # fmt: skip
add(ATTENTION, calls("a, b, c", "", "is_causal=True", "scale=0.3"), *PROBLEMS)
MASKS = [kind(*shape) for kind in (mask, real) for shape in ((5, 7), (2, 1, 1, 7), (2, 3, 5, 7), (5, 1))]
add(ATTENTION, calls("a, b, c", "d"), *[(*attention(), each) for each in MASKS])
add(ATTENTION, calls("a, b, c", "d.masked_fill(e, -inf)"), (*attention(), real(5, 7), mask(3, 5, 7)))
GROUPS = attention((2, 6), key_batch=(2, 2)), attention((4,), key_batch=(1,))
add(ATTENTION, calls("a, b, c, enable_gqa=True", "", "is_causal=True"), *GROUPS)
add(ATTENTION, calls("a, a, a", "is_causal=True"), real(2, 3, 5, 7))


def reductions(*options):
    return [
        f"{option}{', ' * bool(option)}reduction='{name}'" for option in options for name in ("mean", "sum", "none")
    ]


def labelled(*shape):
    classes = shape[min(1, len(shape) - 1)]
    return real(*shape), indices(*shape[:-1][:1], *shape[2:], below=classes), positive(classes, constant=True)


LABELLED = labelled(19, 5), labelled(5), labelled(3, 5, 2, 3), labelled(0, 5)
add("nll_loss cross_entropy", calls("a, b", *reductions("", "c, ignore_index=2")), *LABELLED)
add(
    "cross_entropy",
    calls("a, b", *reductions("label_smoothing=0.2", "c, ignore_index=2, label_smoothing=0.2")),
    *LABELLED,
)
add("nll_loss cross_entropy", calls("a, b.masked_fill(b > 2, -100)", "", "c"), LABELLED[0], labelled(3, 301))
add("cross_entropy", "F.$(F.pad(a, (0, 2), value=-inf), b, F.pad(c, (0, 2)), ignore_index=2)", LABELLED[0])
SOFT = [(a, probability(*a.shape), weight) for a, _, weight in LABELLED]
add("cross_entropy", calls("a, b", *reductions("", "c, label_smoothing=0.2")), *SOFT)

PAIRS = (real(5, 13), real(5, 13)), (real(), real()), (real(0, 3), real(0, 3)), (real(3, 1), real(5))
add("mse_loss l1_loss smooth_l1_loss huber_loss", calls("a, b", *reductions("")), *PAIRS)
add("smooth_l1_loss", calls("a, b", "beta=2.5", "beta=0.0"), PAIRS[0])
add("huber_loss", calls("a, b", "delta=2.5"), PAIRS[0])
WEIGHT = positive(13, constant=True)
BINARY = (probability(5, 13), probability(5, 13), WEIGHT), (probability(0, 13), probability(0, 13), WEIGHT)
add("binary_cross_entropy", calls("a, b", *reductions("", "c")), *BINARY)
LOGITS = [(real(*a.shape, low=-30, high=30), b, weight, WEIGHT) for a, b, weight in BINARY]
add("binary_cross_entropy_with_logits", calls("a, b", *reductions("", "c, pos_weight=d")), *LOGITS)

add("conv3d", calls("a, b", "", "c, 2, 1", "c, padding='same'"), convolution((2, 3, 4, 5, 6), (4, 3, 2, 3, 2)))
for rank in (1, 2, 3):
    TRANSPOSED = real(2, 4, *(5, 3, 4)[:rank]), real(4, 3, *(3, 2, 2)[:rank]), real(6)
    add(f"conv_transpose{rank}d", calls("a, b", "", "c, 2, 1, 1, 2", "stride=3, dilation=2"), TRANSPOSED)
    add(f"adaptive_max_pool{rank}d", calls("a", "3", "2, True"), real(2, 2, *(7, 5, 4)[:rank]))
    SAMPLED = real(2, 2, *(7, 5, 6)[:rank]), real(2, 2, rank, low=0, high=0.9, bounded=True, constant=True)
    add(f"fractional_max_pool{rank}d" * (rank > 1), "F.$(a, 2, 3, _random_samples=b)", SAMPLED)
VOLUMES = real(2, 2, 5, 6, 7), real(2, 4, 4, 5)
add("max_pool3d avg_pool3d", calls("a", "2", "3, 2, 1", "2, ceil_mode=True"), *VOLUMES)
add("adaptive_avg_pool3d", calls("a", "1", "(2, 4, 3)"), *VOLUMES)
add("fold", calls("a, (4, 5)", "2", "(2, 2), padding=1, stride=(2, 1), dilation=(1, 3)"), real(2, 8, 12))
RESIZES = "(8, 4)", "scale_factor=1.7", "(8, 4), mode='bilinear'", "9, mode='bicubic', align_corners=True"
add("interpolate", calls("a", *RESIZES, "3, mode='bilinear', antialias=True", "3, mode='area'"), real(2, 2, 5, 7))
add("interpolate", calls("a", "3, mode='trilinear'"), VOLUMES[0])
GRID = real(2, 2, 5, 7), real(2, 3, 4, 2, low=-1.2, high=1.2, bounded=True)
add(
    "grid_sample",
    calls("a, b", "align_corners=False", "'bicubic', 'reflection', True", "'bilinear', 'border', False"),
    GRID,
)
add("embedding_bag", calls("b, a", "", "mode='sum', padding_idx=2", "mode='max'"), (real(7, 9), indices(5, 4, below=7)))
add("pdist", calls("a", "", "1.5"), real(5, 7))
add("multi_margin_loss", calls("a, b", "", "2, 0.7, reduction='none'"), (real(7, 5), indices(7, below=5)))
add("multilabel_margin_loss", calls("a, b - 1", "", "reduction='none'"), (real(7, 5), indices(7, 5, below=6)))
SPEECH = real(9, 2, 5, bounded=True), indices(2, 3, below=4)
add("ctc_loss", calls("a.log_softmax(2), b + 1, (9, 7), (3, 2)", "", "reduction='none'"), SPEECH)
