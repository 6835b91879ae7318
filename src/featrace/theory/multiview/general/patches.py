"""Patches as short combinations of the basis."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace

import numpy as np

from featrace.arrays import Array
from featrace.theory.multiview import recipe
from featrace.theory.multiview.draws import Draw

VIEW, NOISE, SPURIOUS, BACKGROUND = range(4)


@dataclass(frozen=True, eq=False)
class Patches:
    """Samples of P patches. A patch is the sum over its terms of `weights` times basis[`rows`].

    `rows` and `weights` are (..., samples, P, terms). `repeats` (..., samples, P) counts the
    patches that each one stands for. `targets` (..., samples, banks) are class probabilities; with
    one bank, that of +1.
    """

    rows: Array
    weights: Array
    repeats: Array
    targets: Array

    def __getitem__(self, index: int | Array) -> "Patches":
        return Patches(
            self.rows[index], self.weights[index], self.repeats[index], self.targets[index]
        )


def stack(tables: Sequence[Patches]) -> Patches:
    names = [field.name for field in fields(Patches)]
    return Patches(*(np.array([getattr(table, name) for table in tables]) for name in names))


def by_block(patches: Patches, gains: Array, basis_size: int) -> Patches:
    """The same patches on a basis cut into R blocks, each scaled by `gains` (..., samples, R)."""
    blocks = gains.shape[-1]
    shape = (*patches.rows.shape[:-1], -1)
    rows = patches.rows[..., None] + basis_size * np.arange(blocks)
    weights = patches.weights[..., None] * gains[..., None, None, :]
    return replace(patches, rows=rows.reshape(shape), weights=weights.reshape(shape))


def clean_patches(draw: Draw) -> tuple[Patches, Array]:
    """The training set, and (N, P) which of VIEW, NOISE, SPURIOUS or BACKGROUND each patch is."""
    settings, count = draw.settings, len(draw.labels)
    if recipe.banks(settings) > 1:
        first_view = draw.true_labels * settings.views
        view_sign = noise_sign = np.ones(count)
        targets = np.eye(settings.classes)[draw.labels]
    else:
        first_view, view_sign, noise_sign = np.zeros(count, int), draw.true_labels, draw.labels
        targets = (draw.labels[:, None] > 0).astype(float)
    noises = draw.features + np.arange(count)
    views, alphas, background_repeats = _background(draw)

    columns: list[tuple[int, Array, Array]] = [
        (VIEW, first_view + draw.views, view_sign),
        (NOISE, noises, noise_sign),
    ]
    for view, alpha in zip(views.T, alphas.T, strict=True):
        columns.append((BACKGROUND, first_view + view, -alpha * view_sign))
    for view, strength in zip(draw.extra_views.T, settings.extra_views or (), strict=True):
        columns.append((VIEW, first_view + view, strength * view_sign))
    for patch in range(1, settings.noise_patches):
        columns.append((NOISE, noises + patch * count, noise_sign))
    if settings.spurious:
        columns.append((SPURIOUS, settings.views + draw.carried.clip(0), draw.carried >= 0))

    shape = (count, len(columns), 1 + bool(settings.minor_patches))
    rows, weights, repeats = np.zeros(shape, int), np.zeros(shape), np.ones(shape[:2])
    kinds = np.empty(shape[:2], int)
    for place, column in enumerate(columns):
        kinds[:, place], rows[:, place, 0], weights[:, place, 0] = column
    repeats[:, 2 : 2 + views.shape[1]] = background_repeats
    for patch in range(settings.minor_patches):
        rows[:, 2 + patch, 1] = noises + (settings.noise_patches + patch) * count
        weights[:, 2 + patch, 1] = noise_sign
    if draw.positions is not None:
        placed = np.arange(count)[:, None], draw.positions
        rows, weights, kinds = rows[placed], weights[placed], kinds[placed]
    return Patches(rows, weights, repeats, targets), kinds


def patch_kinds(draw: Draw) -> Array:
    """(N, P): which of VIEW, NOISE, SPURIOUS or BACKGROUND each of `draw.patches` is."""
    settings = draw.settings
    repeats = [1, 1, settings.patches - 2, len(settings.extra_views or ())]
    repeats += [settings.noise_patches - 1, bool(settings.spurious)]
    kinds = np.repeat([VIEW, NOISE, BACKGROUND, VIEW, NOISE, SPURIOUS], repeats)
    if draw.positions is None:
        return np.tile(kinds, (len(draw.labels), 1))
    return np.asarray(kinds[draw.positions])


def _background(draw: Draw) -> tuple[Array, Array, Array | float]:
    """The view, alpha and repeats of each background patch that is told apart: (N, patches)."""
    settings, background, count = draw.settings, draw.background, len(draw.labels)
    written_out = draw.positions is not None
    if background is None:
        empty = np.zeros((count, (settings.patches - 2) * written_out), int)
        return empty, empty, 1.0
    if written_out or settings.listed_patches:
        views, alphas = zip(*map(background.listed, range(count)), strict=True)
        return np.array(views), np.array(alphas), 1.0
    every_view = np.tile(np.arange(settings.views), (count, 1))
    return every_view, np.full(every_view.shape, background.alpha), background.counts
