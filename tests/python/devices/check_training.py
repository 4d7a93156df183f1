"""Training on the GPU's kernels: the reference's bits, with the weights staying there."""

import functools

import pytest
from device_support import CPU, GPU, traffic

import cuda_stand_in
import samebits as torch
import samebits.nn.functional as F
from op_table.running import computing_with
from recorded import recording
from samebits import nn

CLASSES, WIDTH, CONTEXT = 5, 8, 4


class Gpt(nn.Module):
    def __init__(self):
        super().__init__()
        self.token, self.position = nn.Embedding(CLASSES, WIDTH), nn.Embedding(CONTEXT, WIDTH)
        self.norm, self.qkv, self.head = nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 3 * WIDTH), nn.Linear(WIDTH, CLASSES)

    def forward(self, tokens):
        x = self.token(tokens) + self.position(torch.arange(CONTEXT, device=tokens.device))
        q, k, v = (part.unflatten(2, (2, -1)).transpose(1, 2) for part in self.qkv(self.norm(x)).chunk(3, 2))
        mixed = F.scaled_dot_product_attention(q, k, v, dropout_p=0.2, is_causal=True).transpose(1, 2).flatten(2)
        return self.head(x + F.dropout(F.gelu(mixed), 0.1))[:, -1]


def cnn():
    stage = nn.Conv2d(1, 3, 3, padding=1), nn.BatchNorm2d(3), nn.ReLU(), nn.MaxPool2d(2)
    return nn.Sequential(*stage, nn.Flatten(), nn.Linear(12, CLASSES))


JOBS = {
    "mlp": (
        lambda: nn.Sequential(nn.Linear(6, WIDTH), nn.ReLU(), nn.Linear(WIDTH, CLASSES)),
        lambda: torch.randn(3, 6),
    ),
    "cnn": (cnn, lambda: torch.randn(3, 1, 4, 4)),
    "gpt": (Gpt, lambda: torch.randint(CLASSES, (3, CONTEXT + 1))[:, 1:]),
}


class Run:
    def __init__(self, job, device):
        torch.manual_seed(0)
        make_model, self.draw = JOBS[job]
        self.model, self.device = make_model().to(device), device
        self.optimizer = torch.optim.AdamW(self.model.parameters(), lr=0.01)
        self.parts = {"model": self.model, "optimizer": self.optimizer}

    def prepare(self):
        self.optimizer.zero_grad()
        inputs, labels = self.draw().to(self.device), torch.randint(CLASSES, (3,)).to(self.device)
        loss = F.cross_entropy(self.model(inputs), labels)
        loss.backward()
        return loss

    def step(self):
        loss = self.prepare()
        self.optimizer.step()
        return loss

    def digest_after(self, steps):
        losses = [self.step() for _ in range(steps)]
        return torch.digest(losses), torch.digest(self.model)


def traced(job, device, path):
    with recording(path) as trace:
        run = Run(job, device)
        for _ in range(2):
            run.step().item()
    return trace


@pytest.fixture(scope="module", autouse=True)
def compiled_at_once(tmp_path_factory):
    jobs = [functools.partial(Run(job, GPU).digest_after, 2) for job in JOBS]
    cuda_stand_in.rehearsed([*jobs, lambda: traced("mlp", GPU, tmp_path_factory.mktemp("traces") / "rehearsal")])


@pytest.mark.parametrize("job", JOBS)
def test_same_bits_as_the_reference(job):
    with computing_with("reference"):
        expected = Run(job, CPU).digest_after(3)
    assert Run(job, GPU).digest_after(3) == expected


@pytest.mark.parametrize("job", JOBS)
def test_a_step_uploads_its_batch_and_nothing_else(job):
    run = Run(job, GPU)
    run.digest_after(2)
    held = torch.cuda.memory_allocated()
    with traffic() as seen:
        run.prepare()
        torch.reset_metrics()  # the batch was drawn on the CPU
        run.optimizer.step()
    assert (seen.uploads, seen.downloads) == (3, 0)  # the inputs, the labels, and the plan's scalars
    assert seen.launches > 10 and torch.metrics()["kernels"] > 10
    assert torch.cuda.memory_allocated() == held


def test_weights_are_updated_in_place():
    run = Run("mlp", GPU)
    run.step()
    before = cuda_stand_in.count("cuMemAllocFromPoolAsync")
    run.optimizer.step()
    assert cuda_stand_in.count("cuMemAllocFromPoolAsync") - before <= 2  # for twelve new values


def test_waiting():
    Run("mlp", GPU).step()
    before = cuda_stand_in.count("cuStreamSynchronize")
    torch.sync()
    assert cuda_stand_in.count("cuStreamSynchronize") == before
    torch.sync(wait=True)
    assert cuda_stand_in.count("cuStreamSynchronize") > before


@pytest.mark.parametrize(("first", "second"), [(GPU, CPU), (CPU, GPU)], ids=["to cpu", "to gpu"])
def test_a_checkpoint_resumes_on_the_other_device(first, second, tmp_path):
    whole = Run("gpt", CPU).digest_after(4)[1]
    stopped = Run("gpt", first)
    stopped.digest_after(2)
    torch.save_checkpoint(stopped.parts, tmp_path / "run")
    resumed = Run("gpt", second)
    torch.load_checkpoint(resumed.parts, tmp_path / "run")
    assert {state["exp_avg"].device for state in resumed.optimizer.state.values()} == {second}
    assert resumed.digest_after(2)[1] == whole


def test_gradients_of_uneven_shards_resume_on_the_gpu(tmp_path):
    def accumulated(device, path=None):
        torch.manual_seed(0)
        model = nn.Linear(2, 1).to(device)
        parallel, batch = torch.distributed.DataParallel(model, 2), torch.randn(3, 2, device=device)
        if path:
            torch.load_checkpoint({"model": model}, path)
        parallel.backward(lambda shard: model(parallel.part(batch, shard)).mean())
        torch.save_checkpoint({"model": model}, tmp_path / device.type)
        return torch.digest([parameter.grad for parameter in model.parameters()])

    once = accumulated(CPU)
    assert accumulated(GPU) == once
    assert accumulated(GPU, tmp_path / "cpu") == accumulated(CPU, tmp_path / "cpu") != once


def test_a_step_over_both_devices_commits_whole_or_not_at_all():
    def start(device):
        run = Run("mlp", device)
        extra = nn.Parameter(torch.ones(3))
        run.optimizer.add_param_group({"params": [extra]})
        extra.grad = torch.ones(3)
        run.optimizer.step()
        run.step()
        loss = run.prepare()
        extra.grad = torch.ones(3)
        return run, loss, lambda: torch.digest([extra, *run.model.parameters()])

    reference, _, expected = start(CPU)
    before = expected()
    reference.optimizer.step()
    run, _loss, digest = start(GPU)
    cuda_stand_in.fail("cuMemAllocFromPoolAsync", cuda_stand_in.OUT_OF_MEMORY, times=1000)
    with pytest.raises(torch.OutOfMemoryError):
        run.optimizer.step()
    cuda_stand_in.fail("cuMemAllocFromPoolAsync", times=0)
    assert digest() == before
    run.optimizer.step()
    assert digest() == expected()


@pytest.mark.parametrize(("job", "mode"), [("mlp", "lazy"), ("cnn", "reference"), ("gpt", "reference")])
def test_a_trace_is_that_of_the_cpu(job, mode, tmp_path):
    here = traced(job, CPU, tmp_path / "cpu")
    with computing_with(mode):
        there = traced(job, GPU, tmp_path / "gpu")
    assert there.diff(here)["identical"]
    assert len(here.ops) > 50
    listed = [[(op["kind"], op["role"], op["outputs"]) for op in trace.ops] for trace in (here, there)]
    assert listed[0] == listed[1]
