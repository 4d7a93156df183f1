"""`cuda:N` and the current GPU. The stand-in fails any call or kernel that touches another GPU's memory or kernels."""

import contextlib
import copy
import pickle
import threading

import pytest
from check_semantics import numbers, regrouping
from check_training import Run
from device_support import CPU, traffic

import cuda_stand_in
import samebits as torch
import samebits.nn.functional as F  # noqa: F401  (evaluated code uses it)
from op_table.running import computing_with
from samebits import nn
from samebits.utils.checkpoint import checkpoint
from samebits.utils.data import DataLoader, Dataset

FIRST, SECOND, THIRD = (torch.device("cuda", index) for index in range(3))
MIXED = "Expected all tensors to be on the same device, but found at least two devices, cuda:[01] and cuda:[01]!"


@pytest.fixture(autouse=True)
def reference_mode():
    """It places every tensor but compiles nothing."""
    with computing_with("reference"):
        yield
    torch.cuda.set_device(0)


def launches():
    return [cuda_stand_in.count(f"cuLaunchKernel on {index}") for index in range(3)]


def test_asking_and_choosing_take_no_memory():
    assert (torch.cuda.device_count(), torch.cuda.current_device()) == (3, 0)
    assert torch._core._gpu_status().count("the stand-in") == 3
    torch.cuda.set_device(2)
    with torch.device("cuda"):
        assert (torch.get_default_device(), torch.cuda.get_device_name()) == (THIRD, "the stand-in")
    torch.cuda.synchronize()
    assert (torch.cuda.memory_allocated(2), cuda_stand_in.count("cuCtxPushCurrent_v2")) == (0, 0)


def test_cuda_stands_for_the_current_gpu():
    stays = numbers(2).cuda()
    for choice in (1, "cuda:1", SECOND, -1):
        torch.cuda.set_device(choice)
        assert torch.cuda.current_device() == 1
    made = [stays.cuda(), stays.to("cuda"), torch.zeros(1, device="cuda"), torch.tensor([1], device="cuda")]
    made += [torch.randn(1, device="cuda"), torch.arange(2, device="cuda"), torch.ones_like(stays, device="cuda")]
    made += [nn.Linear(1, 1).cuda().weight, nn.Linear(1, 1, device="cuda").bias, nn.Linear(1, 1).to("cuda").bias]
    assert {tensor.device for tensor in made} == {SECOND}
    assert made[0].cuda() is made[0].to("cuda") is made[0]
    assert {tensor.device for tensor in (stays + 1, torch.zeros_like(stays), stays.new_ones(1))} == {FIRST}
    assert (stays.cuda(2).device, stays.to(2).device, nn.Linear(1, 1).cuda(2).weight.device) == (THIRD,) * 3


def test_the_current_gpu_is_part_of_the_thread_state():
    seen = []
    with torch.device("cuda"), torch.cuda.device(1):
        with torch.cuda.device(None), torch.cuda.device(-1), torch.cuda.device("cuda"):
            assert torch.ones(1).device == SECOND
        with torch.cuda.device(1):
            torch.cuda.set_device(2)
            assert torch.ones(1).device == THIRD
        assert torch.launch(lambda: torch.ones(1).device).result() == SECOND
        other = threading.Thread(target=lambda: seen.append(torch.cuda.current_device()))
        other.start()
        other.join()
    assert seen == [0] == [torch.cuda.current_device()]
    with torch.no_grad(), torch.device("cuda:1"):
        torch.cuda.set_device(2)
        assert torch.ones(1).device == SECOND
    assert torch.cuda.current_device() == 2


def test_a_prefetched_batch_goes_to_the_current_gpu():
    class OnTheGpu(Dataset):
        def __len__(self):
            return 3

        def __getitem__(self, index):
            return torch.ones(1).cuda()

    batches = iter(DataLoader(OnTheGpu(), num_workers=1))
    for index in (1, 2, 0):
        torch.cuda.set_device(index)
        assert next(batches).device.index == index


def test_bad_choices_change_nothing():
    torch.cuda.set_device(1)
    uses = [torch.cuda.set_device, torch.cuda.device, torch.cuda.synchronize, torch.cuda.get_device_name]
    uses += [torch.cuda.memory_allocated]
    for use in uses:
        with pytest.raises(ValueError, match="expected a CUDA device, got 'cpu'"):
            use("cpu")
    uses += [numbers(1).to, numbers(1).cuda, nn.ReLU().to, torch.set_default_device, torch.Generator]
    for use in (*uses, lambda index: torch.randn(1, device=index)):
        with pytest.raises(RuntimeError, match="'cuda:3': invalid device ordinal: expected an index below 3"):
            use(3)
    for unnumbered in ("cuda", torch.device("cuda"), None):
        with pytest.raises(ValueError, match="expected a device with an index"):
            torch.cuda.set_device(unnumbered)
    assert (torch.cuda.current_device(), torch.get_default_device()) == (1, CPU)


def test_copies_between_gpus():
    before = [torch.cuda.memory_allocated(index) for index in range(3)]
    x = numbers(10, 10).to(SECOND)
    moved = x.T.to(THIRD)
    assert [torch.cuda.memory_allocated(index) - before[index] for index in range(3)] == [0, 400, 400]
    assert (moved.device, moved.stride(), moved.tolist()) == (THIRD, (1, 10), x.T.tolist())
    target = torch.zeros(10, 10, device=FIRST).copy_(x)
    target[0] = moved[0]
    assert (target.device, target[0, 1].item(), target[1, 1].item()) == (FIRST, 10, 11)
    assert (repr(x[0, 1]), x.__dlpack_device__()) == ("tensor(1., device='cuda:1')", (2, 1))
    assert pickle.loads(pickle.dumps(x)).device == copy.deepcopy(x).device == SECOND
    with pytest.raises(TypeError, match="can't convert cuda:1 device type"):
        x.numpy()
    labels = torch.tensor([1, 0]).to(FIRST)
    with traffic() as seen:
        assert labels.to(SECOND).tolist() == [1, 0]
    assert seen.downloads == 0


@pytest.mark.parametrize(
    "code",
    [
        "a + b",
        "a * b.sum()",
        "b @ a",
        "torch.cat([a, b])",
        "a.add_(b)",
        "F.embedding(a.long() % 2, b)",
        "F.cross_entropy(a, b[0].long())",
        "F.layer_norm(a, [2], b[0])",
        "F.batch_norm(a, b[0], b[1])",
        "F.scaled_dot_product_attention(a, a, b)",
        "torch.linalg.solve(a, b)",
    ],
)
def test_mixed_gpus_are_refused(code):
    a, b = numbers(2, 2).to(FIRST), numbers(2, 2).to(SECOND)
    with pytest.raises(RuntimeError, match=MIXED):
        eval(code)
    with pytest.raises(RuntimeError, match=r"same device as the indexed tensor \(cuda:0\)"):
        a[b.long() % 2]
    assert a.tolist() == b.tolist() == [[0, 1], [2, 3]]


def test_gradients_come_back_to_their_gpu():
    assert regrouping(FIRST, SECOND) == regrouping(CPU, CPU)
    for source, target in [(FIRST, SECOND), (SECOND, FIRST), (SECOND, CPU)]:
        x, base = (numbers(3, device=device).requires_grad_() for device in (source, target))
        written = base * 2
        written[1:] = x[1:]
        (written.square().sum() + x.to(target).sum()).backward()
        assert (x.grad.device, x.grad.tolist()) == (source, [1, 3, 5])
        assert (base.grad.device, base.grad.tolist()) == (target, [0, 0, 0])


def test_a_backward_pass_makes_the_gradients_gpu_current():
    class Triple(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            return x * 3

        @staticmethod
        def backward(ctx, gradient):
            return gradient * torch.full((2,), 3, device="cuda")

    x = numbers(2, device=SECOND).requires_grad_()
    x.register_hook(lambda gradient: gradient + torch.ones(2, device="cuda"))
    loss = checkpoint(lambda y: Triple.apply(Triple.apply(y).to(THIRD)).square(), x).sum()
    torch.launch(loss.backward).result()
    assert (x.grad.device, x.grad.tolist(), torch.cuda.current_device()) == (SECOND, [1, 163], 0)


def test_each_gpu_has_plans_and_tables_of_its_own():
    expected = Run("mlp", CPU).digest_after(2)
    with computing_with("lazy"):
        cuda_stand_in.rehearsed([lambda: Run("mlp", SECOND).digest_after(2)])
        for index in (1, 2, 1):
            before = launches()
            assert Run("mlp", torch.device(index)).digest_after(2) == expected
            assert [now > then for now, then in zip(launches(), before, strict=True)] == [i == index for i in range(3)]
    spectra = [torch.fft.fft(numbers(6, device=device)) for device in (FIRST, SECOND)]
    assert ([spectrum.device for spectrum in spectra], spectra[0].tolist()) == ([FIRST, SECOND], spectra[1].tolist())


def test_a_model_over_two_gpus_steps_whole_or_not_at_all():
    def trained(first, second, failing):
        torch.manual_seed(0)
        model = nn.Sequential(nn.Linear(2, 2).to(first), nn.Linear(2, 2).to(second))
        optimizer = torch.optim.SGD(model.parameters(), lr=0.5)
        model[1](model[0](numbers(2, 2, device=first)).to(second)).sum().backward()
        torch.sync()
        if failing:
            before = torch.digest(model)
            _kept = model[1].weight.detach().clone()  # so the new value needs memory of its own
            cuda_stand_in.configure(full_gpu=second.index)
            with pytest.raises(torch.OutOfMemoryError, match=str(second)):
                optimizer.step()
            cuda_stand_in.configure(full_gpu=-1)
            assert torch.digest(model) == before
        optimizer.step()
        return torch.digest(model)

    expected = trained(CPU, CPU, failing=False)
    with computing_with("lazy"):
        cuda_stand_in.rehearsed([lambda: trained(FIRST, SECOND, failing=False)])
        assert trained(FIRST, SECOND, failing=True) == trained(SECOND, FIRST, failing=True) == expected


def test_waiting_for_one_gpu_or_for_all():
    @contextlib.contextmanager
    def waiting_for(*indices):
        before = [cuda_stand_in.count(f"cuStreamSynchronize on {index}") for index in range(3)]
        yield
        assert tuple(i for i in range(3) if cuda_stand_in.count(f"cuStreamSynchronize on {i}") > before[i]) == indices

    for index in range(3):
        numbers(1).cuda(index)
    with waiting_for(1):
        torch.cuda.synchronize(1)
    with waiting_for(0):
        torch.cuda.synchronize()
    with waiting_for(0, 1, 2):
        torch.sync(wait=True)
