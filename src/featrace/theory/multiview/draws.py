"""One training set with its initial filters."""

from dataclasses import dataclass

import numpy as np

from featrace.arrays import Array
from featrace.theory.multiview import cyclic, recipe
from featrace.theory.multiview.background import Background
from featrace.theory.multiview.settings import Settings


@dataclass(frozen=True, eq=False, repr=False)
class Draw:
    """N training samples and C filters, in r orthonormal coordinates.

    r is d, or else the size of a smaller space in which the vectors have the inner products that
    they would have in d dimensions. Gradient descent sees nothing else. v_k is coordinate k.

    Every patch is a combination of the *basis*: the K views (of each class in turn, if there are
    more than two), the spurious directions, y xi patch by patch, then y zeta patch by patch. The
    basis is the orbits of `vectors` (m, r) under a rotation of `order` places. With R blocks, the
    coordinates are R equal runs, and each run starts with its part of the views.

    `labels` (+1 or -1, or a class from 0), `true_labels` (before label noise), `views`, `carried`
    (a spurious direction, or -1) and `origins` (the independent sample that this one is a copy of)
    have one entry for each sample. `extra_views` is (N, extra views). `positions` (N, P) says which
    patch is at each position, or is None if they are in order.
    """

    settings: Settings
    vectors: Array
    order: int
    filters: Array
    labels: Array
    views: Array
    carried: Array
    origins: Array
    background: Background | None
    true_labels: Array
    extra_views: Array
    positions: Array | None
    seed: int

    @property
    def directions(self) -> int:
        """How many basis vectors are spurious directions."""
        if not self.settings.spurious:
            return 0
        return self.settings.views if self.settings.permuted else 1

    @property
    def features(self) -> int:
        """How many basis vectors are views or spurious directions."""
        return self.settings.views * recipe.banks(self.settings) + self.directions

    @property
    def noise(self) -> slice:
        """Where the first dominant noise of each sample is in the basis."""
        return slice(self.features, self.features + len(self.labels))

    @property
    def counts(self) -> Array:
        """The number of training samples of each view."""
        return np.bincount(self.views, minlength=self.settings.views)

    def basis(self) -> Array:
        return cyclic.orbits(self.vectors, self.order)

    def alignments(self, filters: Array) -> Array:
        """(C, basis size): the inner products of `filters` (C, r) with the basis."""
        return cyclic.alignments(filters, self.vectors, self.order)

    def squared_norms(self) -> Array:
        return np.repeat(np.einsum("ar,ar->a", self.vectors, self.vectors), self.order)

    def patches(self, index: int) -> Array:
        """Sample `index` as (P, r): its view, its noise, then its background.

        Extra views and extra noises follow. With a spurious feature there is a last patch, which is
        zero unless the sample carries it. Random positions shuffle them all.
        """
        settings, count = self.settings, len(self.labels)
        first_view, view_sign, noise_sign = 0, self.true_labels[index], self.labels[index]
        if recipe.banks(settings) > 1:
            first_view, view_sign, noise_sign = self.true_labels[index] * settings.views, 1, 1

        def view(number: int) -> Array:
            return np.asarray(view_sign * self._basis_vector(first_view + number))

        def noise(number: int) -> Array:
            row = self.features + number * count + index
            return np.asarray(noise_sign * self._basis_vector(row))

        patches = np.zeros((recipe.patch_count(settings), self.vectors.shape[1]))
        patches[:2] = view(self.views[index]), noise(0)
        if self.background is not None:
            views, alphas = self.background.listed(index)
            every_view = np.array([view(number) for number in range(settings.views)])
            patches[2 : settings.patches] = -alphas[:, None] * every_view[views]
        for patch in range(settings.minor_patches):
            patches[2 + patch] += noise(settings.noise_patches + patch)
        extra_views = zip(settings.extra_views or (), self.extra_views[index], strict=True)
        extras = [strength * view(number) for strength, number in extra_views]
        extras += [noise(number) for number in range(1, settings.noise_patches)]
        for place, extra in enumerate(extras, start=settings.patches):
            patches[place] = extra
        if self.carried[index] >= 0:
            patches[-1] = self._basis_vector(settings.views + self.carried[index])
        return patches if self.positions is None else patches[self.positions[index]]

    def _basis_vector(self, row: int) -> Array:
        return cyclic.shift(self.vectors[row // self.order], row % self.order, self.order)
