"""Fresh noise e ~ N(0, tau^2 I / d) on every patch at every step, exact in law at any d.

New directions enter W at each step, so no fixed basis holds it. But the law of e is the same in
every orthonormal frame. So after each step the frame is turned, outside the span of the basis,
until W and its velocity lie in the first few coordinates again. H depends only on e's part in the
coordinates held. Its other coordinates add R N to W, where R R^T = H^T H and N is standard normal,
and Bartlett's decomposition stands in for N.
"""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from featrace.arrays import Array
from featrace.theory.multiview import costs
from featrace.theory.multiview.draws import Draw
from featrace.theory.multiview.general.weights import DenseWeights, joined
from featrace.theory.multiview.sampling import stream


class InjectedWeights(DenseWeights):
    """On a draw that has all d coordinates nothing lies outside, and this is the plain method."""

    def __init__(self, draws: Sequence[Draw]) -> None:
        settings = draws[0].settings
        channels, coordinates = draws[0].filters.shape
        self._width = coordinates // settings.blocks
        # A compressed draw gives the filters the last coordinates of each block to themselves.
        self._spanned = self._width - costs.shape(settings, explicit=False).order * channels
        unheld = settings.dimension // settings.blocks - self._width
        spare = min(unheld, channels * bool(settings.momentum))
        super().__init__(draws, spare)
        self._outside = unheld - spare
        scales = [draw.settings.inject / np.sqrt(float(settings.dimension)) for draw in draws]
        self._scales = np.reshape(scales, (-1, 1, 1, 1))
        # Runs with one seed would draw the same normals, so they share them.
        seeds, self._sources = np.unique([draw.seed for draw in draws], return_inverse=True)
        self._streams = [stream(int(seed), "inject") for seed in seeds]

    def inject(self, patches: int) -> Array:
        _, blocks, width, _ = self._filters.value.shape
        normals = np.empty((len(self._streams), blocks, patches, width))
        for rng, own in zip(self._streams, normals, strict=True):
            rng.standard_normal(out=own)
        self._normals = normals if len(normals) == 1 else normals[self._sources]
        return np.asarray((self._scales * (self._normals @ self._filters.value)).sum(axis=1))

    def step(self, on_basis: Array, on_patches: Array | None) -> None:
        assert on_patches is not None
        on_normals = self._scales * on_patches[:, None]
        self._move(self._basis.mT @ on_basis + self._normals.mT @ on_normals)
        if self._outside:
            root = _root(on_normals)
            shape = (on_basis.shape[1], root.shape[-2], self._outside)
            factors = np.array([_bartlett(rng, *shape) for rng in self._streams])
            self._fold_in(factors[self._sources] @ root)

    def _fold_in(self, outside: Array) -> None:
        """Add new coordinates (S, R, rows, C) to W and its velocity, and turn the frame."""
        held = [part for part in (self._filters.value, self._filters.velocity) if part is not None]
        columns = [np.concatenate([part[:, :, self._spanned :], outside], axis=2) for part in held]
        turned = _root(np.concatenate(columns, axis=3))
        for part, own in zip(held, np.split(turned, len(held), axis=3), strict=True):
            part[:, :, self._spanned :] = 0
            part[:, :, self._spanned : self._spanned + own.shape[2]] = own

    def filters(self, run: int) -> Array:
        """Outside the span of the basis, these are known only up to a rotation."""
        filters = self._filters.value[run]
        if filters.shape[1] == self._width:
            return joined(filters)
        fitted = np.zeros((len(filters), self._width, filters.shape[2]))
        fitted[:, : self._spanned] = filters[:, : self._spanned]
        turned = _root(filters[:, self._spanned :])
        fitted[:, self._spanned : self._spanned + turned.shape[1]] = turned
        return joined(fitted)

    def keep(self, runs: Array) -> None:
        super().keep(runs)
        self._scales = self._scales[runs]
        used, self._sources = np.unique(self._sources[runs], return_inverse=True)
        self._streams = [self._streams[source] for source in used]


def _root(columns: Array) -> Array:
    """A triangle whose columns have the same inner products, which may be singular."""
    triangle = np.asarray(np.linalg.qr(columns, mode="r"))
    # The signs that QR leaves open are fixed, so that rounding cannot flip a coordinate.
    triangle *= np.where(triangle.diagonal(axis1=-2, axis2=-1) < 0, -1.0, 1.0)[..., None]
    return triangle


def _bartlett(rng: Generator, blocks: int, count: int, dimension: int) -> Array:
    """(blocks, rows, count): columns with the inner products of `count` standard normal vectors."""
    rows = np.arange(min(count, dimension))
    factors = np.triu(rng.standard_normal((blocks, len(rows), count)))
    factors[:, rows, rows] = np.sqrt(rng.chisquare(float(dimension) - rows, (blocks, len(rows))))
    return factors
