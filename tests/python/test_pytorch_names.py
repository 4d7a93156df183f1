"""PyTorch's tensor types and nn.Buffer, and the error for a name of PyTorch's that samebits lacks."""

import copy
import operator
import os
import pickle
import subprocess
import sys
from pathlib import Path

import pytest
import torch

import samebits
from snippets import check, check_error, for_each_line


@for_each_line("""
    torch.LongTensor([[1, 2], [3, 4]]), torch.LongTensor([1.7, -1.7]), torch.LongTensor(range(3)), torch.LongTensor([])
    torch.FloatTensor([1, 2]), torch.DoubleTensor([0.1]), torch.HalfTensor([0.1]), torch.BFloat16Tensor([0.1]).float()
    torch.IntTensor((1, 2)), torch.ByteTensor([255]), torch.BoolTensor([0, 2]), torch.BoolTensor([True])
    torch.LongTensor(), torch.LongTensor(2, 3).shape, torch.IntTensor(4).shape, torch.FloatTensor(x.shape).shape
    torch.FloatTensor(np.arange(3.0)), torch.LongTensor(np.arange(3, dtype=np.int16)), torch.LongTensor.dtype
    torch.LongTensor(n).add_(1); n
    torch.FloatTensor(w)
    isinstance(n, torch.LongTensor), isinstance(x, torch.LongTensor), isinstance([1], torch.LongTensor)
    x.type(torch.LongTensor), w.type(torch.DoubleTensor), x.type(dtype=torch.int32)
""")
def test_tensor_types_are_pytorchs(snippet):
    check(snippet)


@for_each_line("""
    torch.LongTensor(x)
    torch.FloatTensor(1.5)
    torch.LongTensor([1], [2])
    torch.LongTensor(-1)
    torch.LongTensor([[1], [2, 3]])
""")
def test_tensor_types_refuse_what_pytorchs_do(snippet):
    check_error(snippet)


@pytest.mark.parametrize("library", [samebits, torch])
def test_assigning_a_buffer_registers_it(library):
    nn = library.nn
    model = nn.Module()
    model.mean = nn.Buffer(library.ones(2))
    model.cache = nn.Buffer(library.zeros(2), persistent=False)
    model.cache = library.ones(3)
    assert isinstance(model.mean, nn.Buffer) and not isinstance(library.ones(1), nn.Buffer)
    for each in (model, copy.deepcopy(model), pickle.loads(pickle.dumps(model))):
        assert [name for name, _ in each.named_buffers()] == ["mean", "cache"] and list(each.state_dict()) == ["mean"]
    model.cache = nn.Buffer(library.zeros(1))
    assert list(model.double().state_dict()) == ["mean", "cache"] and model.mean.dtype == library.float64
    assert not list(model.parameters())


@pytest.mark.parametrize(
    "path",
    ["jit", "nn.Transformer", "nn.functional.affine_grid", "optim.LBFGS", "utils.data.ChainDataset", "nn.init.dirac_"],
)
def test_a_missing_name_points_to_samebits_run(path):
    find = operator.attrgetter(path)
    assert find(torch)
    with pytest.raises(AttributeError, match=rf"no attribute '{path.rpartition('.')[2]}'.*subset.*`samebits run"):
        find(samebits)


def test_a_missing_method_points_to_samebits_run():
    for tensor in (samebits.ones(1), samebits.nn.Parameter()):
        with pytest.raises(AttributeError, match=r"no attribute 'to_sparse'.*subset.*`samebits run"):
            tensor.to_sparse()
    with pytest.raises(AttributeError, match=r"no attribute '_private'$"):
        samebits.ones(1)._private()


def test_a_failing_property_keeps_its_own_error():
    class Wrapped(samebits.Tensor):
        broken = property(lambda self: [].missing)

    with pytest.raises(AttributeError, match="'list' object has no attribute 'missing'"):
        Wrapped(samebits.ones(1)).broken()


def run_python(*words):
    path = str(Path(samebits.__file__).parents[1])
    environment = os.environ | {"PYTHONPATH": path, "MYPYPATH": path}
    return subprocess.run([sys.executable, *words], env=environment, capture_output=True, text=True).stdout


def test_a_missing_name_imports_no_pytorch():
    assert run_python(
        "-c", "import samebits, sys; print(hasattr(samebits, 'jit'), 'torch' in sys.modules)"
    ).split() == [
        "False",
        "False",
    ]


@pytest.mark.slow
def test_mypy_still_finds_misspelt_names(tmp_path):
    pytest.importorskip("mypy")
    names = ["onez", "nn.Linaer", "nn.functional.rleu", "optim.Adma", "utils.data.Subest", "ones(1).smu"]
    program = tmp_path / "typos.py"
    program.write_text("\n".join(["import samebits", *(f"samebits.{name}" for name in names)]))
    assert run_python("-m", "mypy", program).count("[attr-defined]") == len(names)
