"""Random numbers. They are samebits' own, and PyTorch's generators hold their state.

A generator's seed is the key. The count of its draws is kept, after a mark, in the words of its Mersenne Twister, so
seeding clears it, and saving, restoring, cloning and pickling a generator carry it along. It stays a valid generator
for PyTorch's own kernels, which stir the words before they use any.
"""

import ctypes
import math
import os
import struct
import threading
import zlib
from typing import Any

import torch

import samebits as sb
from samebits import Tensor, _core
from samebits.torch._errors import Unsupported
from samebits.torch._lowerings.table import Kind, define, lowers, require
from samebits.torch._memory import borrow, compute_dtype, widened

# The seed, the twister's count of words left, whether it is seeded, its next word's place, and its first four words.
_HEAD = struct.Struct("=QiiQ4Q")
_STATE_BYTES, _TWISTER_BYTES = 5056, 5016
_MARK = (0x73616D65, 0x62697473)
_lock = threading.Lock()
os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release)


def draw(generator: Any) -> sb.Generator:
    """Take the next draw of a PyTorch generator, or of the default one, as a generator that is good for one op."""
    generator = generator or torch.default_generator
    require(generator.device.type == "cpu", f"expected a generator for the CPU, got one for {generator.device}")
    with _lock, torch._C.DisableTorchFunction():
        state = generator.get_state()
        if state.numel() != _STATE_BYTES:
            raise Unsupported("with this PyTorch, whose generators have a state that samebits does not know")
        memory = (ctypes.c_char * _TWISTER_BYTES).from_address(state.data_ptr())
        seed, left, seeded, following, *mark, low, high = _HEAD.unpack_from(memory)
        if (left, following) != (1, 0):  # PyTorch has drawn from it: each such state gets a stream of its own
            draws = zlib.crc32(memory.raw[_HEAD.size :] + bytes([left % 256, left // 256])) << 24
        else:
            draws = high << 32 | low if tuple(mark) == _MARK else 0
        _HEAD.pack_into(memory, 0, seed, 1, seeded, 0, *_MARK, (draws + 1) & 0xFFFFFFFF, (draws + 1) >> 32)
        generator.set_state(state)
    return _core._generator_at(seed, draws)


def _blank(like: Any) -> Tensor:
    """A tensor of `like`'s shape, in the dtype that ops on it compute in."""
    return sb.empty(like.shape, dtype=compute_dtype(like.dtype))


def _stored_like(like: Any) -> Tensor:
    """For the draws that must keep away from a bound after they are rounded to `like`'s own dtype."""
    return sb.empty(like.shape, dtype=borrow(like).dtype)


def _uniform(x: Any, low: float, high: float, generator: Any) -> Tensor:
    return _stored_like(x).uniform_(low, high, generator=draw(generator))


def _normal(x: Any, mean: float, std: float, generator: Any) -> Tensor:
    return _blank(x).normal_(mean, std, generator=draw(generator))


def _log_normal(x: Any, mean: float, std: float, generator: Any) -> Tensor:
    require(std > 0, f"log_normal_: expected a std above 0, got {std}")
    return _normal(x, mean, std, generator).exp()


def _cauchy(x: Any, median: float, sigma: float, generator: Any) -> Tensor:
    require(sigma > 0, f"cauchy_: expected a sigma above 0, got {sigma}")
    return (_blank(x).uniform_(-0.5, 0.5, generator=draw(generator)) * math.pi).tan() * sigma + median


def _exponential(x: Any, rate: float, generator: Any) -> Tensor:
    require(x.is_floating_point(), f"exponential_: expected a floating-point tensor, got {x.dtype}")
    return _stored_like(x).exponential_(rate, generator=draw(generator))


def _geometric(x: Any, p: float, generator: Any) -> Tensor:
    require(0 < p < 1, f"geometric_: expected a p between 0 and 1, got {p}")
    times = sb.empty(x.shape, dtype=sb.float64).exponential_(generator=draw(generator))
    return (times / -sb.tensor(-p, dtype=sb.float64).log1p()).floor() + 1


def _integer_range(dtype: Any) -> tuple[int, int]:
    """The least integer, and one past the greatest, of those that `dtype` holds without a gap."""
    if dtype == torch.bool:
        return 0, 2
    if dtype.is_floating_point:
        exact = int(2 / torch.finfo(dtype).eps)
        return -exact, exact + 1
    return torch.iinfo(dtype).min, torch.iinfo(dtype).max + 1


def _random(x: Any, low: int, high: int | None, generator: Any) -> Tensor:
    compute_dtype(x.dtype)
    least, end = _integer_range(x.dtype)
    high = end if high is None else high
    require(low < high, f"random_: expected 'from' to be less than 'to', got {low} and {high}")
    if x.dtype.is_floating_point:
        end = int(torch.finfo(x.dtype).max) + 1
        least = 1 - end
    require(least <= low and high <= end, f"random_: {x.dtype} cannot hold the integers from {low} up to {high}")
    own = draw(generator)
    if high - low < 1 << 48:  # the bias of a remainder stays below 2^-15
        return sb.randint(0, high - low, x.shape, generator=own) + low
    # The remainder of a 94-bit number, taken a bit at a time so that no step overflows.
    halves = sb.randint(0, 1 << 62, [2, *x.shape], generator=own)
    span = high - low
    if span & (span - 1) == 0:
        return ((halves[0] << 32) ^ halves[1]).bitwise_and(_wrapped(span - 1)) + low
    top, size = _wrapped(1 << 63), _wrapped(span)  # flipping the top bit makes signed comparisons unsigned
    total = halves[0] % span if span < 1 << 62 else halves[0]
    for bit in range(32):
        room = size - total - ((halves[1] >> bit) & 1)
        total = sb.where((total ^ top) >= (room ^ top), total - room, total + (size - room))
    return total + low


def _wrapped(number: int) -> int:
    return number - (1 << 64) if number >= 1 << 63 else number


def _randperm(n: int, generator: Any, out: Any) -> Tensor:
    require(n >= 0, f"randperm: expected an n of at least 0, got {n}")
    require(n <= _integer_range(out.dtype)[1], f"randperm: {out.dtype} cannot hold every integer below {n}")
    return sb.randperm(n, generator=draw(generator))


define(
    {
        "uniform_": _uniform,
        "normal_": _normal,
        "log_normal_": _log_normal,
        "cauchy_": _cauchy,
        "exponential_": _exponential,
        "geometric_": _geometric,
        "random_": lambda x, generator: _random(x, 0, None, generator),
        "random_.to": lambda x, high, generator: _random(x, 0, high, generator),
        "random_.from": _random,
        "randperm.generator_out": _randperm,
        "bernoulli_.float": lambda x, p, generator: _blank(x).bernoulli_(p, generator=draw(generator)),
        "bernoulli_.Tensor": lambda x, p, g: sb.bernoulli(widened(borrow(p)).expand(x.shape), generator=draw(g)),
        "bernoulli.out": lambda p, generator, _out: sb.bernoulli(widened(borrow(p)), generator=draw(generator)),
    },
    Kind.RAW,
)
define(
    {
        "normal.Tensor_Tensor normal.Tensor_float normal.float_Tensor": (
            lambda mean, std, generator: sb.normal(mean, std, generator=draw(generator))
        ),
        "multinomial": lambda x, count, replaced, g: sb.multinomial(x, count, replaced, generator=draw(g)),
    }
)


def _gamma(shapes: Tensor, generator: Any) -> Tensor:
    """Marsaglia and Tsang's method in float64. Each round of rejections draws from a generator that the draw seeds."""
    require(shapes.is_floating_point(), f"gamma: expected floating-point shapes, got {shapes.dtype}")
    own = sb.Generator().manual_seed(int(sb.randint(0, 1 << 62, [], generator=draw(generator))))
    shapes = shapes.double()
    boost = sb.where(shapes < 1, (1 - sb.rand_like(shapes, generator=own)).pow(1 / shapes), 1)
    d = sb.where(shapes < 1, shapes + 1, shapes) - 1 / 3
    result, is_open = sb.where(shapes >= 0, d, math.nan), (shapes >= 0) & shapes.isfinite()
    while is_open.any():
        x = sb.randn_like(shapes, generator=own)
        v = (1 + x / (d * 9).sqrt()).pow(3)
        accepted = is_open & (sb.rand_like(shapes, generator=own).log() < x * x * 0.5 + d * (1 - v + v.log()))
        result, is_open = sb.where(accepted, d * v, result), is_open & ~accepted
    return result * boost


@lowers("_standard_gamma")
def _standard_gamma(shapes: Tensor, generator: Any) -> Tensor:
    return _gamma(shapes, generator).to(shapes.dtype).clamp_min(sb.finfo(shapes.dtype).tiny)


@lowers("_sample_dirichlet")
def _dirichlet(shapes: Tensor, generator: Any) -> Tensor:
    gammas, limits = _gamma(shapes, generator).clamp_min(sb.finfo(sb.float64).tiny), sb.finfo(shapes.dtype)
    return (gammas / gammas.sum(-1, keepdim=True)).to(shapes.dtype).clamp(limits.tiny, 1 - limits.eps / 2)


@lowers("native_dropout_backward", Kind.POINTWISE)
def _kept(x: Tensor, mask: Tensor, scale: float) -> Tensor:
    return sb.where(mask.bool(), x * scale, 0)


@lowers("native_dropout", Kind.ARRANGED)
def _dropout(x: Tensor, p: float, train: bool | None) -> tuple[Tensor, Tensor]:
    if train is False or x.numel() == 0:
        return x, sb.ones_like(x, dtype=sb.bool)
    require(x.is_floating_point(), f"dropout: expected a floating-point tensor, got {x.dtype}")
    mask = sb.empty(x.shape, dtype=sb.bool).bernoulli_(1 - p, generator=draw(None))
    return _kept(x, mask, 0 if p == 1 else 1 / (1 - p)), mask


@lowers("rrelu_with_noise", writes=(1,))
def _rrelu(x: Tensor, _noise: Tensor, low: float, high: float, training: bool, generator: Any) -> Any:
    if not training:
        return _core.leaky_relu(x, (low + high) / 2), None
    slopes = sb.where(x <= 0, sb.empty_like(x).uniform_(low, high, generator=draw(generator)), 1)
    return x * slopes, slopes
