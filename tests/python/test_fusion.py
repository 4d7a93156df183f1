"""What the planner fuses, what runs once, and what memory it takes: counted, never timed."""

import math

import pytest

import samebits as sb
import samebits.nn.functional as F

pytestmark = pytest.mark.usefixtures("settings")


def measure(work):
    """Runs `work` and what it leaves pending. Returns the kernels run, and the most memory taken, in bytes."""
    sb.sync()
    sb.reset_metrics()
    before = sb.metrics()["live_bytes"]
    _kept = work()
    sb.sync()
    return sb.metrics()["kernels"], sb.metrics()["peak_bytes"] - before


def kernels(work):
    return measure(work)[0]


def test_a_hand_written_gelu_is_one_kernel():
    x = sb.randn(64, 300)
    assert kernels(lambda: 0.5 * x * (1 + sb.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))) == 1


def test_a_hand_written_adamw_update_is_one_kernel_in_place():
    p, g, m, v = (sb.rand(1000, 1000) for _ in range(4))

    def update():
        p.mul_(1 - 1e-3 * 0.01)
        m.lerp_(g, 0.1)
        v.mul_(0.999).addcmul_(g, g, value=0.001)
        p.addcdiv_(m, (v.sqrt() / 0.03).add_(1e-8), value=-1e-3)

    count, memory = measure(update)
    assert count == 1
    assert memory < p.numel()


def test_the_adamw_optimizer_is_one_kernel_in_place():
    p = sb.nn.Parameter(sb.randn(1000, 1000))
    p.grad = sb.randn(1000, 1000)
    optimizer = sb.optim.AdamW([p])
    optimizer.step()
    count, memory = measure(optimizer.step)
    assert count == 1
    assert memory < p.numel()


@pytest.mark.parametrize("activation", [F.relu, F.gelu, F.silu, sb.tanh])
def test_bias_and_activation_are_one_kernel_with_or_without_their_product(activation):
    x, weight, bias = sb.randn(4, 33, 50), sb.randn(50, 50), sb.randn(50)
    assert kernels(lambda: activation(x + bias)) == 1
    assert kernels(lambda: activation(F.linear(x, weight, bias))) == 1


def test_a_reduction_takes_in_what_feeds_it():
    x, y = sb.randn(1000, 1000), sb.randn(1000, 1000)
    for dims in [(0,), (1,), (0, 1)]:
        count, memory = measure(lambda dims=dims: ((x - y) ** 2).sum(dims))
        assert count == 1
        assert memory < x.numel()


def test_views_move_nothing():
    x = sb.randn(6, 8, 10)
    assert kernels(lambda: x.permute(2, 0, 1)[1:, ::2].unsqueeze(0).expand(3, -1, -1, -1)) == 0
    assert kernels(lambda: (x.exp().view(48, 10) + 1).flatten() * 2) == 1


def test_eager_mode_runs_each_op_at_once():
    x = sb.randn(5)
    sb.sync()
    sb.set_mode("eager")
    sb.reset_metrics()
    y = (x * 2 + 1).exp()
    assert sb.metrics()["kernels"] == 3
    assert y.shape == (5,)


def test_temporaries_reuse_memory():
    x = sb.randn(512, 512)

    def chain():
        y = x
        for _ in range(40):
            y = F.softmax(y, -1)
        return y

    assert measure(chain)[1] < 4 * (4 * x.numel())


def test_a_long_sum_does_not_need_all_its_terms_at_once():
    steps = sb.randn(100, 50, 50, requires_grad=True)
    loss = sum(steps[i].sum() for i in range(100))  # each term's gradient is as large as `steps`
    assert measure(loss.backward)[1] < 12 * (4 * steps.numel())
    assert (steps.grad == 1).all()


def test_a_value_that_is_still_held_is_never_overwritten():
    x = sb.rand(1000)
    sb.sync()
    before, pending, copy = x.numpy(), x * 2, x.clone()
    x.add_(1)
    assert x.tolist() == (before + 1).tolist()
    assert (pending.tolist(), copy.tolist()) == ((before * 2).tolist(), before.tolist())


def test_reading_the_loss_before_backward_runs_nothing_twice():
    layers = [sb.nn.Linear(32, 32) for _ in range(5)]
    x = sb.randn(8, 32)

    def step(read_first):
        y = x
        for layer in layers:
            layer.zero_grad()
            y = layer(y).tanh()
        loss = y.sum()
        if read_first:
            loss.item()
        loss.backward()
        return loss

    assert kernels(lambda: step(True)) == kernels(lambda: step(False))


def test_a_loop_that_never_reads_its_total_does_not_pile_up_inputs():
    batch = sb.zeros(1 << 20).numpy()
    other = sb.zeros(1)

    def accumulate():
        total = sb.zeros(())
        for _ in range(500):
            total = total + sb.from_numpy(batch).sum()
            (other + 1).item()
        return total

    assert measure(accumulate)[1] < 40 * batch.nbytes
