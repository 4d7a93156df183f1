"""`samebits run` and `enable()` as a user meets them, and the back end without either."""

import json

import pytest
from bridge_support import ROOT

import samebits
from commands import Folder

pytest.importorskip("torch")


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path)


def test_arguments_status_and_tracebacks_are_pythons(folder):
    folder.write("tool.py", "import sys\nprint(__name__, sys.argv[1:], 'torch' in sys.modules)\nsys.exit(7)\n")
    for words in (["tool.py"], ["-m", "tool"]):
        done = folder.samebits("run", *words, "--allow", "x y", status=7)
        assert done.stdout == "__main__ ['--allow', 'x y'] False\n"
    folder.write("fails.py", "def f():\n    1 / 0\nf()\n")
    assert folder.samebits("run", "fails.py", status=1).stderr == folder.python("fails.py").stderr
    assert "no such file" in folder.refusal("run", "missing.py")


def test_workers_of_every_kind_get_the_bridge_and_an_allowed_op_is_reported(folder):
    folder.write("mine/sitecustomize.py", "import os\nos.environ['MINE'] = str(os.getpid())\n")
    folder.write(
        "load.py",
        """
        import json, os
        import torch

        class Noise(torch.utils.data.Dataset):
            def __len__(self):
                return 4

            def __getitem__(self, i):
                assert os.environ["MINE"] in (str(os.getpid()), os.environ["FORKED"])
                return torch.randn(5000).sin().sum().item() + torch._add_relu(torch.ones(1), 0).item()

        if __name__ == "__main__":
            first = torch.rand(2).tolist()
            epochs = []
            for method in ("fork", "spawn"):
                os.environ["FORKED"] = os.environ["MINE"] if method == "fork" else ""
                torch.manual_seed(1)
                loader = torch.utils.data.DataLoader(Noise(), 2, True, num_workers=1, multiprocessing_context=method)
                epochs.append(torch.cat(list(loader)).tolist())
            x = torch.tensor([[2.0, 0], [0, 4]], requires_grad=True)
            torch.fake_quantize_per_tensor_affine(x, 1.0, 0, 0, 3).sum().backward()
            product = torch.view_as_real(torch.tensor([2j]).logcumsumexp(0)).tolist()
            print(json.dumps([first, epochs, x.grad.tolist(), product]))
        """,
    )
    allow = [
        "--allow",
        "aten::_add_relu,fake_quantize_per_tensor_affine",
        "--allow=_logcumsumexp.out",
        "--allow",
        "fft_fft",
    ]
    backward = "fake_quantize_per_tensor_affine_cachemask_backward"
    allow += ["--allow", backward]
    done = folder.samebits("run", *allow, "load.py", status=0, PYTHONPATH=f"{folder / 'mine'}:{ROOT / 'python'}")
    first, (forked, spawned), gradient, product = json.loads(done.stdout)
    assert first == samebits.rand(2, generator=samebits.Generator()).tolist()
    assert forked == spawned
    assert len(set(forked)) == 4
    assert (gradient, product) == ([[1, 1], [1, 0]], [[0, 2]])
    calls = {"_add_relu": "._add_relu(", "fake_quantize_per_tensor_affine": ".fake_quantize", "_logcumsumexp": "[2j]"}
    calls[backward] = ".fake_quantize"
    ops = ", ".join(f"{op} (load.py:{folder.line_of('load.py', calls[op])})" for op in sorted(calls))
    assert done.stderr.endswith(f"; the guarantee did not hold: PyTorch's own kernels ran for {ops}\n")
    assert done.stderr.count("\n") == 1


def test_a_new_op_and_tensors_on_a_gpu_are_refused(folder):
    folder.write(
        "future.py",
        """
        import torch
        import samebits.torch

        # What a newer PyTorch, and one built for CUDA, would have registered.
        library = torch.library.Library("aten", "FRAGMENT")
        for name, key in [("novel", "CPU"), ("flip.novel", "CompositeImplicitAutograd"), ("on_gpu", "CUDA")]:
            library.define(f"{name}(Tensor self) -> Tensor")
            library.impl(name, torch.clone, key)
        before = torch.eye(2).to_sparse()

        try:
            samebits.torch.enable(allow=["no_such_op"])
        except ValueError as error:
            print(error)
        samebits.torch.enable()
        x, gpu = torch.ones(1), torch.DispatchKeySet(torch.DispatchKey.CUDA)
        for attempt in [
            lambda: torch.ops.aten.novel(x),
            lambda: torch.ops.aten.flip.novel(x),
            lambda: torch.ops.aten.on_gpu.default.redispatch(gpu, x),
            lambda: torch.hspmm(before, torch.eye(2)),
        ]:
            try:
                attempt()
            except samebits.torch.UnsupportedOpError as error:
                print(error)
        torch.ops.aten.novel(x)
        """,
    )
    done = folder.python("future.py")
    unknown, novel, overload, gpu, sparse = done.stdout.splitlines()
    assert "no op named 'no_such_op'" in unknown
    assert (
        f"aten::novel, called at {folder / 'future.py'}:{folder.line_of('future.py', 'lambda: torch.ops.aten.n')}"
        in novel
    )
    assert "aten::flip.novel" in overload
    assert "aten::on_gpu for tensors on cuda" in gpu
    assert "for sparse tensors" in sparse
    assert done.returncode == 1
    assert done.stderr.startswith("Traceback")
    assert "samebits.torch.UnsupportedOpError" in done.stderr


@pytest.mark.slow
def test_the_back_end_alone_gives_the_bridges_bits_and_leaves_pytorch_as_it_was(folder):
    folder.write(
        "alone.py",
        """
        import os

        del os.environ["SAMEBITS_THREADS"]
        import torch
        from torch.nn import functional

        import samebits

        torch.set_num_threads(2)
        samebits.set_num_threads(1)

        def block(x, weight):
            y = functional.dropout(functional.linear(x, weight, weight[0]), 0.2) + torch.rand(8)
            y = functional.scaled_dot_product_attention(y, y, y, dropout_p=0.1, is_causal=True)
            return functional.celu(y).index_select(2, torch.tensor([1, 1, 0])).std()

        def outcome(function):
            torch.manual_seed(0)
            loss = function(x, weight)
            return loss.item(), torch.autograd.grad(loss, weight)[0].tolist()

        x, weight = torch.randn(2, 2, 300, 8), torch.randn(8, 8, requires_grad=True)
        plain = outcome(block)
        compiled = outcome(torch.compile(block, backend="samebits"))
        assert outcome(block) == plain != compiled

        # Compiled graphs run on PyTorch's threads. A child has lost those, and starts samebits' own.
        square, ones = torch.compile(lambda x: x @ x, backend="samebits"), torch.ones(300, 300)
        square(ones)
        threads = os.listdir("/proc/self/task")
        samebits.set_num_threads(3)
        assert square(ones).eq(300).all() and set(os.listdir("/proc/self/task")) <= set(threads)
        if os.fork() == 0:
            os._exit(square(ones)[0, 0].item() != 300 or len(os.listdir("/proc/self/task")) < 2)
        assert os.wait()[1] == 0
        try:
            torch.compile(lambda x: torch._add_relu(x + 1, x), backend="samebits")(x)
        except RuntimeError as error:
            print(error)

        import samebits.torch
        samebits.torch.enable()
        assert outcome(block) == compiled == outcome(torch.compile(block))
        try:
            torch._inductor.compile(torch.fx.symbolic_trace(lambda x: (x + 1,)), [x])
        except Exception as error:
            print(error)
        """,
    )
    done = folder.python("alone.py")
    assert done.returncode == 0, done.stderr
    assert "does not cover aten::_add_relu" in done.stdout
    assert "kernels that Inductor generates" in done.stdout
