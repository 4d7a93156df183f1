"""PyTorch's own samples of its ops, with their gradients: recording keeps the bits and loses no value."""

import itertools

import pytest

torch = pytest.importorskip("torch")

from torch.utils._pytree import tree_leaves, tree_map_only  # noqa: E402

from torch_recording import digest, record  # noqa: E402

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore")]

# These give or read memory outside their inputs, need a GPU, or have no gradient for a plain sum.
LEFT_OUT = ("empty", "new_empty", "resize", "as_strided", "jiterator", "linalg.eig")


def is_dense(value):
    return isinstance(value, torch.Tensor) and value.layout is torch.strided


def run(op, sample):
    torch.manual_seed(0)
    copy = tree_map_only(torch.Tensor, lambda x: x.detach().clone().requires_grad_(x.requires_grad), sample)
    results = [x for x in tree_leaves(op(copy[0], *copy[1], **copy[2])) if is_dense(x)]
    leaves = [x for x in tree_leaves(copy) if is_dense(x) and x.requires_grad]
    if leaves and (ends := [x for x in results if x.requires_grad]):
        results += torch.autograd.grad(ends, leaves, [torch.ones_like(x) for x in ends], allow_unused=True)
    return [x for x in results if is_dense(x)]


def test_every_op(tmp_path):
    from torch.testing._internal.common_methods_invocations import op_db

    cases = []
    for op in op_db:
        if op.supports_dtype(torch.float32, "cpu") and not op.name.startswith(LEFT_OUT):
            has_gradient = op.supports_autograd and torch.float32 in op.supported_backward_dtypes("cpu")
            samples = op.sample_inputs_func(op, "cpu", torch.float32, has_gradient)  # sample_inputs walks the stack
            for sample in list(itertools.islice(samples, 3))[-1:]:  # the first ones tend to be empty or scalars
                cases.append((op, (sample.input, sample.args, sample.kwargs)))
    assert len(cases) > 600

    def program():
        return [run(*case) for case in cases]

    a, b = record(tmp_path / "a", program), record(tmp_path / "b", program)
    changed = [case[0].name for case, x, y in zip(cases, program(), a.result, strict=True) if digest(x) != digest(y)]
    assert changed == []
    unsteady = {x["op"] for x, y in zip(a.ops, b.ops, strict=True) if x["operands"] == y["operands"] and x != y}
    assert unsteady == set()
    # ctc_loss fills a tensor of lengths through its address.
    assert {a.ops[op["index"] - 1]["kind"] for op in a.where(role="opaque")} <= {"ctc_loss"}
