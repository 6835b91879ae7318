"""The network's outputs and gradient on a set of patches, from the alignments Z (S, R, m, C)."""

from typing import Protocol

import numpy as np

from featrace.arrays import Array
from featrace.theory.multiview import recipe
from featrace.theory.multiview.activation import activate_rows
from featrace.theory.multiview.general.patches import Patches
from featrace.theory.multiview.settings import Settings


class Network(Protocol):
    def look(self, alignments: Array) -> None:
        """Take these alignments for the calls that follow."""

    def outputs(self, patches: Patches, injected: Array | None = None) -> Array:
        """(S, samples, P, banks): what each patch adds to each output.

        `injected` (S, samples P, C) are the alignments of noise that was added to the patches.
        """

    def gradient(self, pulls: Array) -> tuple[Array, Array | None]:
        """D (S, R, m, C) and H (S, samples P, C), for the patches last given to `outputs`.

        `pulls` (S, samples, banks) are the step size times minus the loss's slope in each output.
        H is there whenever noise can be injected.
        """


def network_for(settings: Settings) -> Network:
    unit_views = set(settings.extra_views or ()) <= {1.0}
    altered = settings.mixup or settings.inject or settings.blocks > 1
    if altered or settings.background_patches or not unit_views:
        return MixedPatches(settings)
    return WholePatches(settings)


class WholePatches:
    """For patches that are zero or one basis vector times +1 or -1.

    psi is odd, so it is applied once to each basis vector, however many patches hold that vector.
    """

    def __init__(self, settings: Settings) -> None:
        self._q, self._banks = settings.q, recipe.banks(settings)

    def look(self, alignments: Array) -> None:
        self._shape = runs, _, size, _ = alignments.shape
        by_bank = alignments.reshape(runs * size, self._banks, -1)
        self._outputs, self._slopes = activate_rows(by_bank, self._q)
        self._first = np.arange(0, runs * size, size)[:, None, None, None]

    def outputs(self, patches: Patches, injected: Array | None = None) -> Array:
        self._rows, self._weights = patches.rows + self._first, patches.weights
        terms = self._outputs.take(self._rows, axis=0) * patches.weights[..., None]
        return sum_along(terms, axis=3)

    def gradient(self, pulls: Array) -> tuple[Array, None]:
        rows, totals = self._rows.ravel(), np.empty_like(self._outputs)
        for bank in range(self._banks):
            on_terms = self._weights * pulls[:, :, bank, None, None]
            totals[:, bank] = np.bincount(rows, on_terms.ravel(), len(totals))
        self._slopes *= totals[..., None]
        return self._slopes.reshape(self._shape), None


class MixedPatches:
    """For any patches. M is a sparse matrix with a row for each patch."""

    def __init__(self, settings: Settings) -> None:
        self._q, self._banks = settings.q, recipe.banks(settings)

    def look(self, alignments: Array) -> None:
        self._alignments = alignments

    def outputs(self, patches: Patches, injected: Array | None = None) -> Array:
        from scipy.sparse import csr_array  # slow to import, and the paper's model does without

        runs, blocks, size, channels = self._alignments.shape
        columns, terms = runs * blocks * size, patches.rows.shape[-1]
        rows = patches.rows + np.arange(0, columns, blocks * size)[:, None, None, None]
        starts = np.arange(0, rows.size + 1, terms)
        self._mixture = csr_array(
            (patches.weights.ravel(), rows.ravel(), starts), shape=(len(starts) - 1, columns)
        )
        inputs = self._mixture @ self._alignments.reshape(columns, channels)
        if injected is not None:
            inputs += injected.reshape(inputs.shape)
        by_bank = inputs.reshape(*patches.repeats.shape, self._banks, -1)
        outputs, self._slopes = activate_rows(by_bank, self._q)
        self._repeats = patches.repeats[..., None]
        return np.asarray(outputs * self._repeats)

    def gradient(self, pulls: Array) -> tuple[Array, Array]:
        runs, _, _, channels = shape = self._alignments.shape
        self._slopes *= (pulls[:, :, None] * self._repeats)[..., None]
        on_basis = self._mixture.T @ self._slopes.reshape(-1, channels)
        return on_basis.reshape(shape), self._slopes.reshape(runs, -1, channels)


def sum_along(values: Array, axis: int) -> Array:
    """`values.sum(axis)`, which NumPy takes ten times longer over when that axis is short."""
    if values.shape[axis] == 1:
        return values.squeeze(axis)
    axes = list(range(values.ndim))
    return np.asarray(np.einsum(values, axes, axes[:axis] + axes[axis + 1 :]))


def probabilities(logits: Array) -> Array:
    """(..., banks): the softmax, or with one bank the sigmoid."""
    if logits.shape[-1] == 1:
        return np.asarray(1 / (1 + np.exp(-logits)))
    powers = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return np.asarray(powers / powers.sum(axis=-1, keepdims=True))


def contrasts(logits: Array, targets: Array) -> Array:
    """(..., banks): weights that give the margin: the label's output less its best rival's."""
    if logits.shape[-1] == 1:
        return np.asarray(2 * targets - 1)
    rivals = np.where(targets > 0, -np.inf, logits).argmax(axis=-1)
    return np.asarray(targets - np.eye(logits.shape[-1])[rivals])


def mean_loss(logits: Array, targets: Array) -> float:
    """The cross-entropy of (N, banks) with hard labels."""
    if logits.shape[1] == 1:
        return float(np.logaddexp(0, (1 - 2 * targets) * logits).mean())
    return float((np.logaddexp.reduce(logits, axis=1) - (targets * logits).sum(axis=1)).mean())
