"""What a program sees of devices. In reference mode, so that nothing is compiled."""

import copy
import os
import pickle
import threading

import numpy as np
import pytest
from device_support import CPU, GPU, traffic

import cuda_stand_in
import samebits as torch
import samebits.nn.functional as F
from op_table.running import computing_with
from samebits import nn
from samebits.autograd import forward_ad
from samebits.utils.checkpoint import checkpoint
from samebits.utils.data import DataLoader, TensorDataset

MIXED = "Expected all tensors to be on the same device, but found at least two devices, cuda:0 and cpu!"


@pytest.fixture(autouse=True)
def reference_mode():
    with computing_with("reference"):
        yield


def numbers(*shape, **options):
    return torch.from_numpy(np.arange(np.prod(shape), dtype=np.float32).reshape(shape)).to(**options)


def test_the_gpu_is_found():
    assert (torch.cuda.is_available(), torch.cuda.device_count(), torch.cuda.current_device()) == (True, 3, 0)
    assert "stand-in" in torch.cuda.get_device_name()
    with pytest.raises(ValueError, match="expected a CUDA device"):
        torch.cuda.synchronize("cpu")


def test_copies():
    x = numbers(2, 3)
    there = x.cuda()
    assert (there.is_cuda, there.is_cpu, str(there.device), x.is_cuda) == (True, False, "cuda:0", False)
    assert there.to("cuda") is there.cuda(0) is there.to(there) is there
    assert there.to("cuda", copy=True) is not there
    for moved in (x.to(there.double()), x.to("cuda", torch.float64), x.type_as(there.double()), there.double()):
        assert (moved.device, moved.dtype, moved.tolist()) == (GPU, torch.float64, x.tolist())
    back = there.cpu()
    there += 1
    assert (back.device, back.tolist(), x.tolist()) == (CPU, [[0, 1, 2], [3, 4, 5]], [[0, 1, 2], [3, 4, 5]])


@pytest.mark.parametrize(
    ("view", "strides"),
    [("x.T", (1, 3)), ("x[:, 1:]", (2, 1)), ("x[1].expand(4, 3)", (3, 1)), ("x[:0]", (3, 1)), ("x[1, 2]", ())],
)
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.int64, torch.bool])
def test_views_are_copied_densely(view, strides, dtype):
    for source, target in ((CPU, GPU), (GPU, CPU)):
        given = eval(view, {"x": numbers(2, 3).to(dtype).to(source)})
        moved = given.to(target)
        assert (moved.device, moved.stride(), torch.digest(moved)) == (target, strides, torch.digest(given))


def test_a_copy_to_the_host_frees_the_gpu():
    before = torch.cuda.memory_allocated()
    x = numbers(1000).cuda()
    assert torch.cuda.memory_allocated() >= before + 4000
    x = x.cpu()
    assert torch.cuda.memory_allocated() == before


def test_factories():
    x = numbers(2).cuda()
    made = [torch.zeros_like(x), torch.rand_like(x), x.new_full((), 2), x.new_tensor([1]), torch.tensor(x)]
    made += [torch.ones_like(x.cpu(), device="cuda"), torch.as_tensor(np.ones(2), device=0), torch.as_tensor(x)]
    assert {tensor.device for tensor in made} == {GPU}
    assert {x.new_zeros(1, device="cpu").device, torch.tensor(x, device="cpu").device} == {CPU}
    leaf = torch.randn(2, device="cuda", requires_grad=True, generator=torch.Generator("cuda"))
    assert leaf.is_leaf
    assert leaf.tolist() == torch.randn(2, generator=torch.Generator()).tolist()


def test_the_default_device():
    seen = []
    with torch.device("cuda"):
        assert torch.ones(1).is_cuda
        assert all(tensor.is_cuda for tensor in nn.BatchNorm1d(2).state_dict().values())
        assert not torch.from_numpy(np.ones(1)).is_cuda
        assert not torch.get_rng_state().is_cuda
        assert repr(torch.ones(1, device="cpu")) == "tensor([1.], device='cpu')"
        with torch.device("cpu"):
            assert not torch.ones(1).is_cuda
        assert torch.launch(torch.get_default_device).result() == GPU
        other = threading.Thread(target=lambda: seen.append(torch.get_default_device()))
        other.start()
        other.join()
    assert seen == [CPU] == [torch.get_default_device()]
    with torch.no_grad():
        torch.set_default_device("cuda")
    assert torch.ones(1).is_cuda
    torch.set_default_device(None)
    assert not torch.ones(1).is_cuda


@pytest.mark.parametrize(
    "code",
    [
        "gpu + cpu",
        "cpu @ gpu",
        "cpu * gpu.sum()",
        "torch.cat([gpu, cpu])",
        "torch.where(cpu > 0, gpu, 0)",
        "gpu.add_(cpu)",
        "cpu.sum().add_(gpu.sum())",
        "F.linear(cpu, gpu)",
        "F.embedding(cpu.long() % 2, gpu)",
        "F.cross_entropy(gpu, torch.tensor([0, 1]))",
        "gpu.gather(0, cpu.long() % 2)",
    ],
)
def test_mixed_devices_are_refused(code):
    cpu, gpu = numbers(2, 2), numbers(2, 2).cuda()
    with pytest.raises(RuntimeError, match=MIXED):
        eval(code)
    assert cpu.tolist() == gpu.tolist() == [[0, 1], [2, 3]]


def test_what_may_mix():
    x = numbers(3).cuda()
    results = [x * torch.tensor(2.0), x[torch.tensor([2, 0])], x[torch.tensor([True, False, True])], x[[1]]]
    assert [(y.device, y.tolist()) for y in results] == [(GPU, [0, 2, 4]), (GPU, [2, 0]), (GPU, [0, 2]), (GPU, [1])]
    x[torch.tensor([True, False, False])] = 7
    x[1:] = torch.tensor([8.0, 9.0])
    host = torch.zeros(2, 3).copy_(x)
    assert (x.device, host.device, host.tolist()) == (GPU, CPU, [[7, 8, 9]] * 2)
    assert x.copy_(host[0] + 1).is_cuda
    assert x.sum().zero_().is_cuda
    assert x.fill_(3).is_cuda
    with pytest.raises(RuntimeError, match="indices should be either on cpu or on the same device"):
        host[torch.tensor([0], device="cuda")]


def test_gradients_come_back():
    x, scale = numbers(3).requires_grad_(), torch.tensor(2.0, requires_grad=True)
    target = torch.zeros(3, device="cuda")
    target.copy_(x)
    loss = (x.cuda() ** 3 * scale).cpu().sum() + target.sum().cpu()
    (slope,) = torch.autograd.grad(loss, x, create_graph=True)
    assert (slope.device, slope.tolist()) == (CPU, [1, 7, 25])
    slope.sum().backward()
    assert (x.grad.device, x.grad.tolist(), scale.grad.device, scale.grad.item()) == (CPU, [0, 12, 24], CPU, 15)
    with forward_ad.dual_level():
        tangent = forward_ad.unpack_dual(forward_ad.make_dual(x.detach(), torch.ones(3)).cuda() ** 2).tangent
        assert (tangent.device, tangent.tolist()) == (GPU, [0, 2, 4])


def regrouping(there, back, *, copy=False, watch=lambda moved: None):
    """The gradients of a tensor that is used by turns with its copies."""
    torch.manual_seed(0)
    leaf, weights = torch.randn(200, requires_grad=True), torch.randn(8, 200)
    gradients = []
    for x in (leaf, leaf.sin()):
        first, second = x.to(there, copy=copy), x.to(there)
        watch(first)
        uses = [first, x, second, first, first.to(back), x, second, first]
        loss = sum((use**3 * weight.to(use.device)).sum().to(back) for use, weight in zip(uses, weights, strict=True))
        (slope,) = torch.autograd.grad(loss, leaf, create_graph=True)
        (loss + slope.square().sum()).backward()
        gradients += [slope, leaf.grad.clone()]
    assert {gradient.device for gradient in gradients} == {CPU}
    return torch.digest(gradients)


def test_a_copy_regroups_no_sum_of_gradients():
    plain, cloned = regrouping(CPU, CPU), regrouping(CPU, CPU, copy=True)
    assert plain != cloned
    assert regrouping(GPU, CPU) == regrouping(GPU, GPU) == plain
    assert regrouping(GPU, CPU, watch=torch.Tensor.retain_grad) == plain
    assert regrouping(GPU, CPU, watch=lambda moved: moved.register_hook(print).remove()) == plain
    assert regrouping(GPU, CPU, copy=True) == cloned


def test_a_copy_has_a_gradient_of_its_own():
    x = numbers(3).requires_grad_()
    moved, hooked = x.cuda(), x.cuda()
    moved.retain_grad()
    hooked.register_hook(lambda gradient: gradient * 10)
    loss = (moved * 2 + moved * 3 + hooked).sum() + moved.cpu().sum() + x.sum()
    found = torch.autograd.grad(loss, [moved, x], retain_graph=True)
    loss.backward()
    for own, whole in (found, (moved.grad, x.grad)):
        assert (own.device, own.tolist(), whole.device, whole.tolist()) == (GPU, [6] * 3, CPU, [17] * 3)


def test_the_uses_of_a_copy_send_back_one_gradient():
    x = numbers(3).requires_grad_()
    moved = x.cuda()
    loss = (moved * moved + moved).sum()
    cuda_stand_in.rehearsed([lambda: torch.autograd.grad(loss, x, retain_graph=True)])
    with computing_with("lazy"), traffic() as seen:
        loss.backward()
    assert (seen.downloads, x.grad.tolist()) == (1, [1, 3, 5])


def test_autograd_on_the_gpu():
    class Split(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            return x * 2, x * 3

        @staticmethod
        def backward(ctx, first, second):
            assert torch.get_default_device() == CPU
            return first * 2 + second * 3

    x = numbers(3, device="cuda", dtype=torch.float64).requires_grad_()
    checkpoint(lambda y: (Split.apply(y)[0] * torch.full_like(y, 5)).sum(), x).backward()
    assert (x.grad.device, x.grad.tolist()) == (GPU, [10, 10, 10])
    assert torch.autograd.gradgradcheck(torch.sin, x)
    with pytest.raises(RuntimeError, match="expected a gradient on cuda:0"):
        x.grad = x.grad.cpu()
    with pytest.raises(RuntimeError, match="expected a gradient on cuda:0"):
        (x * 2).backward(torch.ones(3))
    x.register_hook(lambda gradient: gradient.cpu())
    with pytest.raises(RuntimeError, match="return a tensor on cuda:0"):
        x.sum().backward()


def test_reading(tmp_path):
    x = numbers(2, 2).cuda()
    assert repr(x[1].double()) == "tensor([2., 3.], device='cuda:0', dtype=torch.float64)".replace("torch", "samebits")
    assert (x[1, 0].item(), x.T.tolist(), x.numpy(force=True).sum()) == (2, [[0, 2], [1, 3]], 6)
    for export in (torch.Tensor.numpy, np.asarray):
        with pytest.raises(TypeError, match=r"Use Tensor.cpu\(\) to copy"):
            export(x)
    with pytest.raises(BufferError, match=r"use cpu\(\)"):
        x.__dlpack__()
    torch.save({"x": x}, tmp_path / "gpu")
    torch.save({"x": x.cpu()}, tmp_path / "cpu")
    assert (tmp_path / "gpu").read_bytes() == (tmp_path / "cpu").read_bytes()
    assert torch.load(tmp_path / "gpu")["x"].device == CPU
    parameter = nn.Parameter(x)
    loaded = torch.load(tmp_path / "cpu", map_location="cuda")["x"]
    for twin in (loaded, pickle.loads(pickle.dumps(parameter)), copy.deepcopy(parameter)):
        assert (twin.device, twin.tolist()) == (GPU, x.tolist())


def test_a_loader_over_tensors_on_the_gpu():
    ((rows, labels),) = DataLoader(TensorDataset(numbers(4, 2).cuda(), torch.arange(4)), batch_size=4, shuffle=True)
    assert (rows.device, labels.device, rows[:, 0].tolist()) == (GPU, CPU, (2 * labels).tolist())


def test_modules_and_optimizers_move():
    def run(devices):
        torch.manual_seed(0)
        model = nn.Sequential(nn.Linear(2, 2), nn.BatchNorm1d(2))
        parameters, optimizer = list(model.parameters()), torch.optim.Adam(model.parameters())
        for device in devices:
            assert model.to(device) is model
            assert all(a is b and a.is_leaf and a.requires_grad for a, b in zip(parameters, model.parameters()))  # noqa: B905
            gradients = [parameter.grad for parameter in parameters if parameter.grad is not None]
            assert {tensor.device for tensor in (*model.state_dict().values(), *gradients)} == {device}
            (model(numbers(3, 2, device=device)) ** 3).sum().backward()
            optimizer.step()
            state = optimizer.state[parameters[0]]
            assert (state["exp_avg"].device, state["step"].device) == (device, CPU)
        return model, optimizer

    (moved, optimizer), (stayed, twin) = run([CPU, GPU, CPU, GPU]), run([CPU] * 4)
    assert torch.digest(moved) == torch.digest(stayed)
    moved.load_state_dict(stayed.state_dict())
    optimizer.load_state_dict(twin.state_dict())
    assert moved[1].running_var.is_cuda
    assert optimizer.state[moved[0].weight]["exp_avg"].is_cuda
    assert (moved.double()[0].weight.device, moved.cpu()[0].weight.dtype) == (GPU, torch.float64)
    assert (moved.to(numbers(1).cuda())[0].weight.dtype, moved[1].num_batches_tracked.device) == (torch.float32, GPU)


def test_views_within_a_module_stay_tied():
    layer = nn.Linear(3, 2)
    layer.register_buffer("column", layer.weight.detach()[:, 1])
    for value, device in enumerate(["cuda", "cpu"]):
        layer.to(device)
        nn.init.constant_(layer.weight, value)
        assert (layer.column.device.type, layer.column.tolist()) == (device, [value, value])


def test_gradients_on_both_devices_are_clipped_together():
    def clipped(*devices):
        parameters = [torch.ones(2, device=device, requires_grad=True) for device in devices]
        for size, parameter in enumerate(parameters, 1):
            parameter.grad = torch.full_like(parameter, size)
        norm = nn.utils.clip_grad_norm_(parameters, 1.0)
        assert norm.device == parameters[0].device
        return norm.item(), [parameter.grad.tolist() for parameter in parameters]

    assert clipped("cpu", "cuda") == clipped("cuda", "cpu") == clipped("cpu", "cpu")


def test_a_module_that_does_not_fit_stays_whole():
    model = nn.Linear(2, 2)
    cuda_stand_in.fail("cuMemAllocFromPoolAsync", cuda_stand_in.OUT_OF_MEMORY, skipped=1, times=100)
    with pytest.raises(torch.OutOfMemoryError):
        model.cuda()
    cuda_stand_in.fail("cuMemAllocFromPoolAsync", times=0)
    assert {parameter.device for parameter in model.parameters()} == {CPU}


def test_indices_from_the_host_are_checked_there():
    table, tokens = numbers(4, 2).cuda(), torch.tensor([[0, 1, 2], [1, 2, 9]]).cuda()
    with computing_with("lazy"), traffic() as seen:
        F.embedding(tokens[:, :-1].flatten() + torch.arange(4, device="cuda") // 3, table)
        with pytest.raises(IndexError, match="index 9 is out of range"):
            F.embedding(tokens[:, 1:].flatten(), table)
    assert (seen.launches, seen.downloads) == (0, 0)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_is_told():
    x = numbers(2).cuda()
    if (child := os.fork()) == 0:
        told = 0
        for use in (x.tolist, numbers(2).cuda):
            try:
                use()
            except RuntimeError as error:
                told += "forked" in str(error)
        os._exit(0 if told == 2 and (numbers(3) + 1).tolist() == [1, 2, 3] else 1)
    assert os.waitpid(child, 0)[1] == 0
    assert x.tolist() == [0, 1]
