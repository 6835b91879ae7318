"""Large matrix products and the search for neighbours, on a GPU where the audit has one."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING

import numpy as np

from featrace.arrays import Array
from featrace.data.blocks import Rows, blocks
from featrace.progress import stage

if TYPE_CHECKING:
    import torch

_device: ContextVar["torch.device | None"] = ContextVar("device", default=None)
# In multiplications. Less is done on the CPU sooner than it could be copied.
_WORTH_COPYING = 10**8
# Distances are held for this many queries and vectors at once: 1 GB.
_QUERIES, _VECTORS = 4096, 65_536


@contextmanager
def computing_on(device: "torch.device | None") -> Iterator[None]:
    """With None, NumPy does everything, and torch is not imported."""
    token = _device.set(device)
    try:
        yield
    finally:
        _device.reset(token)


def product(first: Array, second: Array) -> Array:
    """`first @ second`, for two matrices. The CPU takes over if the device is full."""
    if (device := _device.get()) is not None and first.size * second.shape[1] >= _WORTH_COPYING:
        import torch

        kind = np.result_type(first, second)
        try:
            left, right = (
                torch.tensor(np.ascontiguousarray(own, kind), device=device)
                for own in (first, second)
            )
            return np.asarray((left @ right).cpu())
        except torch.OutOfMemoryError:
            pass
    return np.asarray(first @ second)


def exact_neighbours(queries: Rows, vectors: Rows, count: int) -> Array | None:
    """(queries, count) places in `vectors`. None without a device, or if they do not fit on it."""
    device = _device.get()
    if device is None or len(queries) * len(vectors) * vectors.shape[1] < _WORTH_COPYING:
        return None
    import torch

    try:
        return _exact_neighbours(queries, vectors, count, device)
    except torch.OutOfMemoryError:
        return None


def _exact_neighbours(queries: Rows, vectors: Rows, count: int, device: "torch.device") -> Array:
    import torch

    held = torch.empty(vectors.shape, device=device)
    for block in blocks(*vectors.shape):
        held[block] = torch.tensor(vectors[block], device=device)
    centre = held.mean(dim=0)
    parts = held.sub_(centre).split(_VECTORS)
    squares = [part.square().sum(dim=1) for part in parts]
    found = np.empty((len(queries), count), int)
    with stage("Finding neighbours", len(queries), if_long=True) as advance:
        for start in range(0, len(queries), _QUERIES):
            block = slice(start, start + _QUERIES)
            points = torch.tensor(queries[block], dtype=held.dtype, device=device) - centre
            tops = [
                torch.addmm(own, points, part.T, alpha=-2).topk(min(count, len(own)), largest=False)
                for own, part in zip(squares, parts, strict=True)
            ]
            places = torch.hstack([top.indices + k * _VECTORS for k, top in enumerate(tops)])
            best = torch.hstack([top.values for top in tops]).topk(count, largest=False).indices
            found[block] = places.gather(1, best).cpu().numpy()
            advance(len(points))
    return found
