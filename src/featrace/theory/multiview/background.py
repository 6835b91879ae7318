"""The background patches, y x_p = -alpha_p v_(k_p) + y zeta_p."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from featrace.arrays import Array
from featrace.theory.multiview.activation import activate
from featrace.theory.multiview.settings import Settings


@dataclass(frozen=True, eq=False)
class Background:
    """The background of N samples.

    Patches that are all alike are only counted, which is what lets P reach 10^9: `counts` (N, K)
    holds those of each view. Otherwise `views` and `alphas` (P - 2, N) list k_p and alpha_p, and
    `counts` sums (alpha_p / alpha)^q, since psi is homogeneous up to |z| = 1.
    """

    alpha: float
    counts: Array
    views: Array | None = None
    alphas: Array | None = None

    @cached_property
    def mixture(self) -> Array:
        """((P - 2) N, K): each listed patch's feature noise as a combination of the views."""
        assert self.views is not None and self.alphas is not None
        mixture = np.zeros((self.views.size, self.counts.shape[1]))
        mixture[np.arange(self.views.size), self.views.ravel()] = -self.alphas.ravel()
        return mixture

    def power_sums(self, degree: float) -> Array:
        """(N, K): the sum of alpha_p^degree over each sample's patches of each view."""
        if self.views is None or self.alphas is None:
            return self.counts * np.float64(self.alpha) ** degree
        return _sum_by_view(self.views, self.alphas**degree, self.counts.shape[1])

    def listed(self, sample: int) -> tuple[Array, Array]:
        """k_p and alpha_p of each of one sample's patches. Counted ones come in order of view."""
        if self.views is None or self.alphas is None:
            views = np.repeat(np.arange(self.counts.shape[1]), self.counts[sample].astype(int))
            return views, np.full(len(views), self.alpha)
        return self.views[:, sample], self.alphas[:, sample]

    def copied(self, samples: Array, places: Array) -> "Background":
        """The background of T^places[j] of sample samples[j], for each j."""
        order = self.counts.shape[1]
        counts = self.counts[samples[:, None], (np.arange(order) - places[:, None]) % order]
        if self.views is None or self.alphas is None:
            return Background(self.alpha, counts)
        views = (self.views[:, samples] + places) % order
        return Background(self.alpha, counts, views, self.alphas[:, samples])

    def respond(self, views: Array, minor: Array, q: float) -> tuple[Array, Array]:
        """The background's part of each margin (N,), and the slopes that `push` needs.

        `views` (C, K) and `minor` (C, (P - 2) N or 0) are the filters' alignments.
        """
        if self.views is None or (not minor.size and self.alpha * np.abs(views).max() <= 1):
            outputs, slopes = activate(self.alpha * views, q)
            return -(self.counts @ outputs), slopes
        inputs = views @ self.mixture.T
        if minor.size:
            inputs += minor
        outputs, slopes = activate(inputs.reshape(len(views), *self.views.shape), q)
        return outputs.sum(axis=0), slopes

    def push(self, slopes: Array, pulls: Array, views: Array, minor: Array) -> None:
        """Add the background's part of a gradient step to the coefficients `views` and `minor`."""
        if slopes.ndim == 2:
            views -= slopes * (self.alpha * (pulls @ self.counts))
            return
        patches = (slopes * pulls).reshape(len(slopes), -1)
        views += patches @ self.mixture
        if minor.size:
            minor += patches


def sample_background(
    settings: Settings, count: int, rng: np.random.Generator, q: float
) -> Background:
    """k_p follows rho. alpha_p is alpha, or uniform from 0 to alpha. `q` is the model's."""
    patches = settings.background_patches
    if not settings.listed_patches:
        counts = rng.multinomial(patches, settings.frequencies, size=count)
        return Background(settings.alpha, counts.astype(float))
    views = rng.choice(settings.views, size=(patches, count), p=settings.frequencies)
    shares = rng.random(views.shape) if settings.random_alpha else np.ones(views.shape)
    counts = _sum_by_view(views, shares**q, settings.views)
    return Background(settings.alpha, counts, views, settings.alpha * shares)


def _sum_by_view(views: Array, values: Array, order: int) -> Array:
    count = views.shape[1]
    cells = (np.arange(count) * order + views).ravel()
    return np.bincount(cells, values.ravel(), count * order).reshape(count, order)
