"""Two ways to hold the filters of S runs, block by block, and the optimiser that moves them."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from featrace.arrays import Array
from featrace.theory.multiview.draws import Draw

# Picking rows out of G pays only if a step touches less than this share of them.
_SPARSE_SHARE = 0.4


class Weights(Protocol):
    alignments: Array
    """Z (S, R, m, C): each filter's inner product with each block of each basis vector."""

    def inject(self, patches: int) -> Array | None:
        """Draw this step's fresh noise, if there is any. Gives its alignments (S, patches, C)."""

    def step(self, on_basis: Array, on_patches: Array | None) -> None:
        """One step of the optimiser, from D and H. It may overwrite them."""

    def grams(self, run: int) -> Array:
        """(R, C, C): W W^T in each block."""

    def filters(self, run: int) -> Array:
        """W (C, r), in the draw's coordinates."""

    def keep(self, runs: Array) -> None:
        """Drop all but these runs."""


class Moving:
    """A `value` (S, ...) under SGD with momentum mu and weight decay lam, as torch defines them.

    v = mu v + change - eta lam value, then value += v. This is linear in the value, so W, its
    coefficients and its alignments all follow it.
    """

    def __init__(self, value: Array, draws: Sequence[Draw]) -> None:
        each = (-1,) + (1,) * (value.ndim - 1)
        settings = [draw.settings for draw in draws]
        self._momentum = np.reshape([one.momentum for one in settings], each)
        self._decay = np.reshape([one.eta * one.weight_decay for one in settings], each)
        self._decays = bool(self._decay.any())
        self.value = value
        self.velocity = np.zeros_like(value) if self._momentum.any() else None

    def move(self, change: Array | float) -> None:
        if self._decays:
            change = change - self._decay * self.value
        if self.velocity is not None:
            self.velocity *= self._momentum
            self.velocity += change
            change = self.velocity
        self.value += change

    def keep(self, runs: Array) -> None:
        self.value, self._momentum = self.value[runs], self._momentum[runs]
        self._decay = self._decay[runs]
        if self.velocity is not None:
            self.velocity = self.velocity[runs]


class GramWeights:
    """Holds W = c W(0) + A^T basis as c and A. A step's cost does not depend on d.

    `orthogonal` replaces G by its diagonal, which gives the forecast from a draw.
    """

    def __init__(self, draws: Sequence[Draw], orthogonal: bool = False) -> None:
        self._basis, self._start = basis, start = in_blocks(draws)
        self._orthogonal = orthogonal
        if orthogonal:
            self._gram = np.einsum("srma,srma->srm", basis, basis)[..., None]
        else:
            self._gram = basis @ basis.mT
        self._initial, self._initial_gram = basis @ start, start.mT @ start
        self._kept = Moving(np.ones((len(draws), 1, 1, 1)), draws)
        self._added = Moving(np.zeros_like(self._initial), draws)
        self._aligned = Moving(self._initial.copy(), draws)
        self._partial = bool(draws[0].settings.batch_size or draws[0].settings.permute)
        self.alignments = self._aligned.value

    def inject(self, patches: int) -> None:
        return None

    def step(self, on_basis: Array, on_patches: Array | None) -> None:
        self._kept.move(0.0)
        self._added.move(on_basis)
        self._aligned.move(self._product(on_basis))

    def _product(self, on_basis: Array) -> Array:
        if self._orthogonal:
            return np.asarray(self._gram * on_basis)
        if self._partial and len(on_basis) == 1:
            touched = np.flatnonzero(on_basis.any(axis=(0, 1, 3)))
            if len(touched) < _SPARSE_SHARE * on_basis.shape[2]:
                return np.asarray(self._gram.take(touched, 2).mT @ on_basis.take(touched, 2))
        return np.asarray(self._gram @ on_basis)

    def grams(self, run: int) -> Array:
        kept, added = self._kept.value[run], self._added.value[run]
        start = kept * (kept * self._initial_gram[run] + self._initial[run].mT @ added)
        return np.asarray(start + added.mT @ self.alignments[run])

    def filters(self, run: int) -> Array:
        added = self._basis[run].mT @ self._added.value[run]
        return joined(self._kept.value[run] * self._start[run] + added)

    def keep(self, runs: Array) -> None:
        self._basis, self._start, self._gram = (
            self._basis[runs],
            self._start[runs],
            self._gram[runs],
        )
        self._initial, self._initial_gram = self._initial[runs], self._initial_gram[runs]
        for moving in (self._kept, self._added, self._aligned):
            moving.keep(runs)
        self.alignments = self._aligned.value


class DenseWeights:
    """Holds the filters themselves, in the draw's coordinates."""

    def __init__(self, draws: Sequence[Draw], spare: int = 0) -> None:
        self._basis, start = in_blocks(draws, spare)
        self._filters = Moving(start, draws)
        self.alignments = self._basis @ start

    def inject(self, patches: int) -> Array | None:
        return None

    def step(self, on_basis: Array, on_patches: Array | None) -> None:
        self._move(self._basis.mT @ on_basis)

    def _move(self, change: Array) -> None:
        self._filters.move(change)
        np.matmul(self._basis, self._filters.value, out=self.alignments)

    def grams(self, run: int) -> Array:
        filters = self._filters.value[run]
        return np.asarray(filters.mT @ filters)

    def filters(self, run: int) -> Array:
        return joined(self._filters.value[run])

    def keep(self, runs: Array) -> None:
        self._basis, self.alignments = self._basis[runs], self.alignments[runs]
        self._filters.keep(runs)


def in_blocks(draws: Sequence[Draw], spare: int = 0) -> tuple[Array, Array]:
    """The basis (S, R, m, r / R) and the filters (S, R, r / R, C), plus `spare` coordinates."""
    blocks = draws[0].settings.blocks
    basis = np.array([np.split(draw.basis(), blocks, axis=1) for draw in draws])
    filters = np.array([np.split(draw.filters, blocks, axis=1) for draw in draws])
    if spare:
        padding = ((0, 0), (0, 0), (0, 0), (0, spare))
        basis, filters = np.pad(basis, padding), np.pad(filters, padding)
    return basis, filters.mT.copy()


def joined(filters: Array) -> Array:
    """(R, r / R, C) to (C, r)."""
    return filters.reshape(-1, filters.shape[-1]).T.copy()
