"""Carries out a reduction with a group's sends and receives alone.

Each rank gets one part of every rank's tensor and combines them in the contract's tree. An element's result depends
only on the ranks' values at that element, so it does not matter how tensors are cut into parts, chunks or buckets.
"""

import collections
import datetime
from collections.abc import Sequence
from typing import Any

import torch

import samebits as sb
from samebits import _core
from samebits.torch import compat

DTYPES = {torch.float16: sb.float16, torch.bfloat16: sb.bfloat16, torch.float32: sb.float32, torch.float64: sb.float64}

# A script's own messages have small tags. Those with one tag arrive in order.
_PURPOSE_TAG, _PART_TAG, _RESULT_TAG = range(0x5B175000, 0x5B175003)
_PURPOSE_BYTES = 160
# One chunk is combined while the next travels. Each message costs gloo a handshake, so smaller chunks are slower.
_CHUNK_BYTES_OF_ALL_PEERS, _LEAST_CHUNK_BYTES = 8 << 20, 1 << 20
_CHUNKS_UNDER_WAY = 2


class Exchange:
    """One reduction on one group. A timeout of zero stands for the group's own."""

    def __init__(self, backend: Any, reduction: _core._RankReduction, timeout: datetime.timedelta) -> None:
        self._backend, self._reduction, self._timeout = backend, reduction, timeout
        self.rank, self.size = backend.rank(), backend.size()
        # Each rank starts with its neighbour, so that they do not all write to one at once.
        self._peers = [(self.rank + distance) % self.size for distance in range(1, self.size)]

    def agree_on(self, purpose: str) -> None:
        """Raises on every rank unless all have this purpose. gloo would abort, or fill only a part of a tensor."""
        own = bytearray(purpose.encode().ljust(_PURPOSE_BYTES)[:_PURPOSE_BYTES])
        theirs = {peer: bytearray(_PURPOSE_BYTES) for peer in self._peers}
        message = torch.frombuffer(own, dtype=torch.uint8)
        works = [
            self._backend.recv([torch.frombuffer(text, dtype=torch.uint8)], peer, _PURPOSE_TAG)
            for peer, text in theirs.items()
        ]
        self._wait(works + [self._backend.send([message], peer, _PURPOSE_TAG) for peer in self._peers])
        for peer, text in theirs.items():
            if text != own:
                raise RuntimeError(
                    f"the ranks are out of step: rank {self.rank} of the group is in {purpose}, "
                    f"and rank {peer} is in {text.decode(errors='replace').rstrip()}"
                )

    def reduce_in_place(self, flat: Any, root: int | None) -> None:
        """Leaves the result on `root`, or on all ranks if that is None. The other ranks' tensors stay as they are."""
        parts = flat.tensor_split(self.size)
        has_result = root in (None, self.rank)
        result = parts[self.rank] if has_result else torch.empty_like(parts[self.rank])
        self.reduce(parts, result, [peer for peer in self._peers if root in (None, peer)], collects=has_result)

    def reduce(self, parts: Sequence[Any], result: Any, readers: Sequence[int] = (), *, collects: bool = False) -> None:
        """Combines every rank's `parts[self.rank]` into `result`, and sends that to `readers`.

        With `collects`, the other parts are overwritten by their ranks' results. All are contiguous vectors.
        """
        length = max(_CHUNK_BYTES_OF_ALL_PEERS // max(self.size - 1, 1), _LEAST_CHUNK_BYTES) // result.element_size()
        chunks = [part.split(length) if part.numel() else () for part in parts]
        own, results = chunks[self.rank], result.split(length)
        shape = (min(len(own), _CHUNKS_UNDER_WAY), len(self._peers), len(own[0]) if own else 0)
        room = compat.uninitialized(shape, result.dtype)
        send, receive = self._backend.send, self._backend.recv
        others: list[Any] = []  # the messages that nothing waits for until the end
        arriving: collections.deque[list[Any]] = collections.deque()

        def post(index: int) -> None:
            if index < len(own):
                rows = room[index % _CHUNKS_UNDER_WAY, :, : len(own[index])]
                arriving.append([receive([row], peer, _PART_TAG) for peer, row in zip(self._peers, rows, strict=True)])
            for peer in self._peers:
                if index < len(chunks[peer]):
                    others.append(send([chunks[peer][index]], peer, _PART_TAG))
                    if collects:  # the peer answers only once it has the whole chunk, so the memory is free by then
                        others.append(receive([chunks[peer][index]], peer, _RESULT_TAG))

        for index in range(_CHUNKS_UNDER_WAY):
            post(index)
        for index in range(max(map(len, chunks))):
            if index < len(own):
                self._wait(arriving.popleft())
                self._combine(own[index], room[index % _CHUNKS_UNDER_WAY], results[index])
                others += [send([results[index]], peer, _RESULT_TAG) for peer in readers]
            post(index + _CHUNKS_UNDER_WAY)
        self._wait(others)

    def _combine(self, own: Any, rows: Any, result: Any) -> None:
        addresses = [own.data_ptr()] * self.size
        for peer, row in zip(self._peers, rows, strict=True):
            addresses[peer] = row.data_ptr()
        _core._reduce_over_ranks(self._reduction, DTYPES[own.dtype], addresses, result.data_ptr(), len(own))

    def _wait(self, works: list[Any]) -> None:
        for work in works:
            work.wait(self._timeout)
