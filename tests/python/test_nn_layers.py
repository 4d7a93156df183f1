"""Each module against PyTorch's, from the same weights; then the initialisers and clipping."""

import math

import numpy as np
import pytest
import torch

import samebits
from samebits import nn

VOLUMES, IMAGES, LINES, ROWS = (2, 4, 5, 7, 6), (3, 4, 7, 6), (3, 4, 9), (5, 6)
LAYERS = [
    ("Identity(1, unused=2)", ROWS),
    ("Flatten()", IMAGES),
    ("Flatten(0, 2)", IMAGES),
    ("Linear(6, 4)", IMAGES),
    ("Linear(6, 4, bias=False)", ROWS),
    ("Conv1d(4, 6, 3, stride=2, padding=1)", LINES),
    ("Conv1d(4, 2, 3, padding='same', dilation=2, bias=False)", LINES),
    ("Conv2d(4, 6, (3, 2), (2, 1), (1, 0), (1, 2), 2)", IMAGES),
    ("Conv2d(4, 2, 3, padding='valid')", IMAGES),
    ("Conv3d(4, 6, (2, 3, 2), 2, 1, groups=2)", VOLUMES),
    ("ConvTranspose1d(4, 6, 3, 2, 1, 1)", LINES),
    ("ConvTranspose2d(4, 6, (3, 2), (2, 1), groups=2, bias=False, dilation=2)", IMAGES),
    ("ConvTranspose3d(4, 2, 2, 2)", VOLUMES),
    ("MaxPool3d(3, 2, 1)", VOLUMES),
    ("AvgPool3d(2, ceil_mode=True, divisor_override=3)", VOLUMES),
    ("AdaptiveAvgPool3d((2, None, 4))", VOLUMES),
    ("AdaptiveMaxPool1d(4)", LINES),
    ("AdaptiveMaxPool2d((None, 4))", IMAGES),
    ("AdaptiveMaxPool3d(2)", VOLUMES),
    ("FractionalMaxPool2d((7, 6), 1)", IMAGES),
    ("FractionalMaxPool3d((4, 6, 5), 1)", VOLUMES),
    ("Upsample(scale_factor=2)", IMAGES),
    ("Upsample((9, 4), mode='bilinear', align_corners=True)", IMAGES),
    ("Upsample(scale_factor=(1.5,), mode='linear')", LINES),
    ("Fold((4, 4), 2)", LINES),
    ("PReLU(4, 0.1)", IMAGES),
    ("CELU(0.5)", ROWS),
    ("Threshold(0.5, -2)", ROWS),
    *((f"{name}()", ROWS) for name in ["SELU", "Hardswish", "Hardshrink", "Softshrink"]),
    ("MaxPool1d(2)", LINES),
    ("MaxPool2d(3, 2, 1, ceil_mode=True)", IMAGES),
    ("AvgPool1d(3, 2, 1, count_include_pad=False)", LINES),
    ("AvgPool2d(2, ceil_mode=True, divisor_override=3)", IMAGES),
    ("AdaptiveAvgPool1d(4)", LINES),
    ("AdaptiveAvgPool2d((3, 2))", IMAGES),
    ("AdaptiveAvgPool2d((None, 1))", IMAGES),
    ("LayerNorm((7, 6), eps=0.1)", IMAGES),
    ("LayerNorm(6, bias=False)", ROWS),
    ("LayerNorm(6, elementwise_affine=False)", ROWS),
    ("RMSNorm(6)", ROWS),
    ("GroupNorm(2, 4, eps=0.1)", IMAGES),
    ("BatchNorm1d(6)", ROWS),
    ("BatchNorm1d(4, momentum=None, affine=False)", LINES),
    ("BatchNorm2d(4, 0.1, 0.3)", IMAGES),
    ("BatchNorm2d(4, track_running_stats=False)", IMAGES),
    *(
        (f"{name}()", ROWS)
        for name in ["ReLU", "ReLU6", "SiLU", "Mish", "Sigmoid", "Tanh", "LogSigmoid", "GELU", "GLU"]
    ),
    ("ReLU(inplace=True)", ROWS),
    ("LeakyReLU(0.3)", ROWS),
    ("ELU(0.5)", ROWS),
    ("Hardtanh(-0.5, 0.2)", ROWS),
    ("GELU('tanh')", ROWS),
    ("Softplus(2, 1)", ROWS),
    ("Softmax(0)", ROWS),
    ("LogSoftmax(dim=1)", ROWS),
    ("Dropout(0)", ROWS),
    ("Dropout2d(1)", IMAGES),
]


def normal(shape, seed=0):
    return np.random.RandomState(seed).standard_normal(shape)


def assert_close(ours, theirs):
    np.testing.assert_allclose(ours.detach().numpy(), theirs.detach().numpy(), rtol=1e-9, atol=1e-11, strict=True)


def twins(source):
    """In float64, with every parameter moved off its start."""
    ours, theirs = (eval(source, vars(library.nn)).double() for library in (samebits, torch))
    for seed, parameter in enumerate(theirs.parameters()):
        parameter.data += torch.tensor(normal(parameter.shape, seed))
    ours.load_state_dict({name: samebits.tensor(value.numpy()) for name, value in theirs.state_dict().items()})
    return ours, theirs


def run(library, module, values):
    x = library.tensor(values, requires_grad=values.dtype.kind == "f")
    y = module(x * 1)
    y.backward(library.tensor(normal(tuple(y.shape), 9)))
    gradients = [tensor.grad for tensor in (x, *module.parameters()) if tensor.requires_grad]
    return [y, *gradients, *module.state_dict().values()]


def assert_agree(source, inputs):
    ours, theirs = twins(source)
    assert list(ours.state_dict()) == list(theirs.state_dict())
    for training, values in zip((True, True, False), inputs, strict=True):
        results = run(samebits, ours.train(training), values), run(torch, theirs.train(training), values)
        for pair in zip(*results, strict=True):
            assert_close(*pair)


@pytest.mark.parametrize(("source", "shape"), LAYERS)
def test_layer_agrees_with_pytorch(source, shape):
    assert_agree(source, [3 * normal(shape, seed) for seed in range(3)])


def test_embedding_agrees_with_pytorch():
    assert_agree("Embedding(5, 3, padding_idx=-2)", [np.array([[0, 3, 4], [3, 0, 1]])] * 3)
    assert nn.Embedding(5, 3, padding_idx=-2).weight.abs().sum(1).bool().tolist() == [True, True, True, False, True]


def test_embedding_bag_agrees_with_pytorch():
    assert_agree("EmbeddingBag(5, 3, mode='sum', padding_idx=-2)", [np.array([[0, 3, 4], [3, 0, 1]])] * 3)


def test_a_transposed_convolution_gives_the_size_that_is_asked_for():
    ours, theirs = twins("ConvTranspose2d(4, 2, 3, stride=2, padding=1)")
    x = normal(IMAGES)
    assert_close(ours(samebits.tensor(x), (14, 11)), theirs(torch.tensor(x), (14, 11)))
    with pytest.raises(ValueError, match=r"from \[13, 11\] to \[14, 12\]"):
        ours(samebits.tensor(x), (15, 11))


def test_ctc_loss_agrees_with_pytorch():
    x, labels = normal((7, 2, 4)), [[1, 2, 2], [3, 1, 0]]
    losses = [
        lib.nn.CTCLoss(reduction="none")(lib.tensor(x).log_softmax(2), lib.tensor(labels), [7, 5], [3, 2])
        for lib in (samebits, torch)
    ]
    assert_close(*losses)


@pytest.mark.parametrize(
    ("source", "kind"),
    [
        ("MSELoss()", "values"),
        ("L1Loss(reduction='sum')", "values"),
        ("SmoothL1Loss(beta=0.3)", "values"),
        ("HuberLoss('none', 0.2)", "values"),
        ("BCELoss(weight)", "values"),
        ("BCEWithLogitsLoss(pos_weight=weight)", "values"),
        ("NLLLoss(weight, ignore_index=2)", "classes"),
        ("MultiMarginLoss(2, 0.5, weight)", "classes"),
        ("CrossEntropyLoss()", "classes"),
        ("CrossEntropyLoss(weight, ignore_index=0, reduction='none', label_smoothing=0.1)", "classes"),
    ],
)
def test_loss_agrees_with_pytorch(source, kind):
    random = np.random.RandomState(0)
    x, weight = random.uniform(size=ROWS), random.uniform(size=6)
    target = random.uniform(size=ROWS) if kind == "values" else np.array([0, 2, 5, 1, 1])
    ours, theirs = (eval(source, {**vars(lib.nn), "weight": lib.tensor(weight)}) for lib in (samebits, torch))
    assert list(ours.state_dict()) == list(theirs.state_dict())
    assert_close(ours(samebits.tensor(x), samebits.tensor(target)), theirs(torch.tensor(x), torch.tensor(target)))


def test_dropout_drops_only_in_training():
    samebits.manual_seed(0)
    x = samebits.ones(50, 40, 2, 2)
    assert set(nn.Dropout(0.75)(x).flatten().tolist()) == {0, 4}
    assert set(nn.Dropout2d(0.5)(x).sum((2, 3)).flatten().tolist()) == {0, 8}
    assert samebits.equal(nn.Dropout(0.75).eval()(x), x)


@pytest.mark.parametrize(
    ("source", "error", "message"),
    [
        ("Linear(-1, 2)", RuntimeError, "-1"),
        ("Linear(2, 2, device='mps')", (RuntimeError, ValueError), "mps"),
        ("Conv2d(4, 6, 3, groups=4)", ValueError, "groups"),
        ("Conv2d(4, 6, (3, 3, 3))", ValueError, "kernel_size"),
        ("Conv2d(4, 6, 2.5)", TypeError, "Conv2d: .*2.5"),
        ("Conv2d(4, 6, 3, stride=0)", ValueError, "stride"),
        ("Conv2d(4, 6, 3, stride=2, padding='same')", ValueError, "stride of 1"),
        ("Conv2d(4, 6, 3, padding='full')", ValueError, "full"),
        ("Conv1d(4, 6, 3, padding_mode='reflect')", NotImplementedError, "padding_mode"),
        ("Embedding(4, 2, padding_idx=4)", ValueError, "padding_idx"),
        ("Embedding(4, 2, max_norm=1)", NotImplementedError, "max_norm"),
        ("GroupNorm(3, 4)", ValueError, "num_groups"),
        ("Dropout(1.5)", ValueError, "1.5"),
        ("BatchNorm2d(2)(zeros(3, 2))", ValueError, "N, C, H, W"),
        ("init.xavier_uniform_(zeros(3))", ValueError, "2 dimensions"),
        ("init.kaiming_normal_(zeros(3, 3), mode='fan')", ValueError, "fan_in"),
        ("init.calculate_gain('swish')", ValueError, "swish"),
        ("init.trunc_normal_(zeros(3), a=1, b=0)", ValueError, "a <= b"),
        ("init.trunc_normal_(zeros(3), a=50, b=60)", ValueError, "too far"),
        ("utils.clip_grad_norm_([], -1)", ValueError, "max_norm"),
        ("utils.clip_grad_norm_([], 1, 0)", ValueError, "norm_type"),
        ("utils.clip_grad_value_([], float('nan'))", ValueError, "clip_value"),
    ],
)
def test_bad_arguments_are_refused(source, error, message):
    with pytest.raises(error, match=message):
        eval(source, {**vars(nn), "zeros": samebits.zeros})


def test_batch_norm_counts_no_batch_that_it_refused():
    layer = nn.BatchNorm1d(3)
    before = samebits.digest(layer)
    with pytest.raises(RuntimeError):
        layer(samebits.ones(4, 5))
    assert samebits.digest(layer) == before


@pytest.mark.parametrize("name", ["linear", "conv2d", "sigmoid", "tanh", "relu", "leaky_relu", "selu"])
@pytest.mark.parametrize("param", [None, 0.2])
def test_gain_agrees_with_pytorch(name, param):
    assert nn.init.calculate_gain(name, param) == pytest.approx(torch.nn.init.calculate_gain(name, param), rel=1e-15)


@pytest.mark.parametrize(
    "source",
    [
        "init.uniform_(w, -1, 3)",
        "init.normal_(w, 2, 0.5)",
        "init.trunc_normal_(w, 0.5, 2, -1, 4)",
        "init.xavier_uniform_(w, 2)",
        "init.xavier_normal_(w)",
        "init.kaiming_uniform_(w, 0.5)",
        "init.kaiming_normal_(w, mode='fan_out', nonlinearity='tanh')",
        "Linear(300, 200).weight",
        "Linear(3, 60000).bias",
        "Conv2d(40, 300, 3, groups=2).weight",
        "Embedding(300, 200).weight",
    ],
)
def test_initial_values_have_pytorchs_distribution(source):
    quantiles = []
    for library in (samebits, torch):
        library.manual_seed(0)
        values = eval(source, {**vars(library.nn), "w": library.nn.Parameter(library.zeros(200, 50, 3, 2))})
        assert values.requires_grad
        quantiles.append(np.quantile(values.detach().numpy(), [0.02, 0.2, 0.5, 0.8, 0.98]))
    np.testing.assert_allclose(*quantiles, rtol=0, atol=0.02 * np.ptp(quantiles[1]))


@pytest.mark.parametrize(("a", "b"), [(-2, 2), (-math.inf, math.inf), (-21, -20), (8, math.inf)])
def test_truncated_normal_inverts_the_distribution_function(a, b):
    def tail(x):
        return math.erfc((x if a > 0 else -x) / math.sqrt(2)) / 2

    generator = samebits.Generator().manual_seed(3)
    values = nn.init.trunc_normal_(samebits.zeros(500, dtype=samebits.float64), a=a, b=b, generator=generator)
    uniform = samebits.rand(500, dtype=samebits.float64, generator=generator.manual_seed(3))
    recovered = [(tail(x) - tail(a)) / (tail(b) - tail(a)) for x in values.tolist()]
    np.testing.assert_allclose(recovered, uniform.numpy(), rtol=0, atol=1e-12)


def with_gradients(library, dtype=np.float64):
    shapes = [(3, 4), (), (50,), (2, 0), (7,), (130, 3)]
    parameters = [library.zeros(shape, dtype=getattr(library, dtype.__name__)) for shape in shapes]
    for seed, parameter in enumerate(parameters):
        parameter.grad = library.tensor(np.asarray(normal(shapes[seed], seed) * 3**seed, dtype))
    return [*parameters, library.zeros(2)]


@pytest.mark.parametrize("max_norm", [0.5, 1e9, math.inf])
@pytest.mark.parametrize("norm_type", [1, 2, 3.5, "inf"])
def test_clipping_by_norm_agrees_with_pytorch(max_norm, norm_type):
    ours, theirs = ([p for p in with_gradients(library) if p.numel()] for library in (samebits, torch))
    norm = nn.utils.clip_grad_norm_(iter(ours), max_norm, norm_type)
    assert_close(norm, torch.nn.utils.clip_grad_norm_(theirs, max_norm, norm_type))
    for mine, peer in zip(ours[:-1], theirs[:-1], strict=True):
        assert_close(mine.grad, peer.grad)


def test_clipping_by_value_clamps():
    parameter = samebits.zeros(3)
    parameter.grad = samebits.tensor([-3.0, 0.25, 2.0])
    nn.utils.clip_grad_value_(parameter, 0.5)
    assert parameter.grad.tolist() == [-0.5, 0.25, 0.5]


def test_the_order_of_parameters_changes_no_bit_of_the_norm():
    parameters = with_gradients(samebits, np.float32)
    orders = (np.random.RandomState(seed).permutation(len(parameters)) for seed in range(30))
    assert len({nn.utils.clip_grad_norm_([parameters[i] for i in order], math.inf).item() for order in orders}) == 1


def test_clipping_evaluates_nothing():
    parameters = with_gradients(samebits)
    samebits.sync()
    samebits.reset_metrics()
    nn.utils.clip_grad_norm_(parameters, 1)
    assert samebits.metrics()["kernels"] == 0


def test_a_refused_norm_changes_no_gradient():
    parameters = with_gradients(samebits)[:-1]
    parameters[2].grad[1] = math.inf
    before = samebits.digest([p.grad for p in parameters])
    with pytest.raises(RuntimeError, match="non-finite"):
        nn.utils.clip_grad_norm_(parameters, 1, error_if_nonfinite=True)
    assert samebits.digest([p.grad for p in parameters]) == before
