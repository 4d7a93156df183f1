"""Nothing slips through: each overload is replaced, harmless or refused."""

import pytest
import torch

from samebits.torch import UnsupportedOpError, compat
from samebits.torch.dispatch import _guard
from samebits.torch.dispatch._schemas import OVERLOADS

KEYS = ["CPU", "CompositeImplicitAutograd", "CompositeExplicitAutograd", "CompositeExplicitAutogradNonFunctional"]
x = torch.eye(2)


def test_every_overload_that_could_run_is_taken_over_or_listed_as_harmless():
    listed = _guard.harmless()["exact"] | _guard.harmless()["composite"]
    runnable = [name for name in _guard.guarded_ops() if any(compat.has_kernel(name, key) for key in KEYS)]
    assert len(runnable) > 2500
    for name in set(runnable) - listed:
        assert "samebits" in next(line for line in torch._C._dispatch_dump(name).splitlines() if line[:4] == "CPU:")


def test_every_mapped_overload_exists_and_has_the_arguments_that_its_function_takes():
    known = set(torch._C._dispatch_get_all_op_names())
    newer = {"aten::_upsample_lanczos2d_aa", "aten::_upsample_lanczos2d_aa_backward", "aten::linalg__powsum"}
    newest = {"aten::linalg_matrix_sqrth", "aten::linalg_polar"}
    mapped = {name for name in OVERLOADS if not name.startswith("torchvision::")}
    assert mapped - known <= (newer if torch.__version__ < "2.14" else set()) | (
        newest if torch.__version__ < "2.16" else set()
    )
    for name in set(OVERLOADS) & known:
        assert OVERLOADS[name].required_count <= len(compat.schema_of(name).arguments), name


def test_no_op_with_a_generator_is_left_to_a_kernel_of_pytorchs():
    assert not [
        name
        for name in _guard.harmless()["exact"] & set(_guard.guarded_ops())
        if "Generator" in str(compat.schema_of(name))
    ]


def test_a_refusal_names_the_op_the_line_and_the_way_out():
    with pytest.raises(UnsupportedOpError) as refusal:
        torch.fake_quantize_per_tensor_affine(x, 0.5, 0, 0, 3)
    line = refusal.traceback[0].lineno + 1
    assert f"aten::fake_quantize_per_tensor_affine, called at {__file__}:{line}." in str(refusal.value)
    assert "--allow fake_quantize_per_tensor_affine" in str(refusal.value)


@pytest.mark.parametrize(
    "attempt",
    [
        lambda: torch.complex(x, x).logcumsumexp(0),
        lambda: x.half() * 1j,
        lambda: x.to(torch.float8_e4m3fn) * 2,
        lambda: torch.hspmm(x.to_sparse(), x),
        lambda: x.to_mkldnn(),
        lambda: torch.quantize_per_tensor(x, 0.1, 0, torch.qint8),
        lambda: torch.nested.nested_tensor([x, x[:1]]),
        lambda: torch.mkldnn_convolution(x[None, None], x[None, None], None, [0, 0], [1, 1], [1, 1], 1),
        lambda: torch.ops.mkldnn._linear_pointwise(x, x, None, "none", [], ""),
        lambda: torch.fbgemm_pack_gemm_matrix_fp16(x),
        lambda: torch._native_multi_head_attention(x[None], x[None], x[None], 2, 1, x.repeat(3, 1), x, x, x),
        lambda: torch._add_relu(x, x, out=torch.empty(2, 2)),
        lambda: torch._add_relu_(x.clone(), x),
    ],
)
def test_the_ways_round_are_refused(attempt):
    with pytest.raises(UnsupportedOpError):
        attempt()


def test_switching_mkldnn_back_on_slips_nothing_through():
    layer = torch.nn.LSTM(2, 2)
    expected = layer(x[None])[0]
    with torch.backends.mkldnn.flags(enabled=True, allow_tf32=None):
        assert torch.equal(layer(x[None])[0], expected)
        with pytest.raises(UnsupportedOpError):
            x.to_mkldnn()


def test_subnormals_cannot_be_flushed():
    assert not torch.set_flush_denormal(True)
    assert torch.tensor(1e-40) > 0
