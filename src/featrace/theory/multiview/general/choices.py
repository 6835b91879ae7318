"""The random choices of training: batches, partners, and what each augmentation does."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.random import Generator

from featrace.arrays import Array
from featrace.theory.multiview import recipe
from featrace.theory.multiview.costs import CHOICES_AT_ONCE
from featrace.theory.multiview.general.patches import Patches, by_block
from featrace.theory.multiview.sampling import stream
from featrace.theory.multiview.settings import Settings


@dataclass(frozen=True, eq=False)
class Choices:
    """Arrays that start with (steps, B), or (steps, runs, B). A method not in use has None.

    Position p of a shown sample is `own[p]` of patch p of `samples`, plus 1 - `own[p]` of that of
    `partners`. It is then zeroed unless `kept[p]`, and its R blocks are scaled by `gains`.
    """

    samples: Array
    partners: Array | None
    own: Array | None
    kept: Array | None
    gains: Array | None


def choose(settings: Settings, seed: int) -> Iterator[Choices]:
    """The choices of all steps, a few steps at a time. Each method has a stream of its own."""
    rng = cache(partial(stream, seed))
    batches = _batches(settings, rng("batches"))
    patches = np.arange(recipe.patch_count(settings) * bool(recipe.patchwise(settings)))
    while True:
        samples = np.array([next(batches) for _ in range(CHOICES_AT_ONCE)])
        shape = samples.shape
        if settings.permute:
            samples = samples * settings.views + rng("copies").integers(settings.views, size=shape)
        partners = own = kept = gains = None
        if settings.mixup or settings.cutmix:
            partners = rng("partners").permuted(samples, axis=1)
            own = np.ones((*shape, len(patches)))
        if own is not None and settings.mixup:
            own *= rng("mixup").beta(settings.mixup, settings.mixup, (*shape, 1))
        if own is not None and settings.cutmix:
            cut = rng("cutmix").random((*shape, 1)) < settings.cutmix
            own = np.where(cut, rng("cutmix").integers(2, size=own.shape), own)
        if settings.cutout:
            kept = _all_but_one(shape, len(patches), settings.cutout, rng("cutout"))
        if settings.blocks > 1:
            gains = np.ones((*shape, settings.blocks))
        if gains is not None and settings.block_mask:
            gains *= _all_but_one(shape, settings.blocks, settings.block_mask, rng("block mask"))
        if settings.smooth:
            smoothed = rng("smooth").random((*shape, 1)) < settings.smooth_chance
            gains = np.where(smoothed, settings.smooth, 1.0) * (1.0 if gains is None else gains)
        yield Choices(samples, partners, own, kept, gains)


def choices_key(settings: Settings, seed: int) -> tuple[Any, ...]:
    """Runs of one shape with the same key make the same choices."""
    strengths = (settings.mixup, settings.cutmix, settings.cutout, settings.block_mask)
    return (seed, *strengths, settings.smooth, settings.smooth_chance)


def side_by_side(each: Sequence[Choices]) -> Choices:
    """Several runs' choices as one, with the run as the second axis."""
    parts: list[Any] = []
    for field in fields(Choices):
        arrays = [getattr(choices, field.name) for choices in each]
        parts.append(None if arrays[0] is None else np.stack(arrays, axis=1))
    return Choices(*parts)


def shown_patches(clean: Patches, choices: Choices, basis_size: int) -> Patches:
    """What the network sees at each step, (steps, runs, B, ...), of the `clean` (runs, N, ...)."""
    runs, count = clean.targets.shape[:2]
    first = count * np.arange(runs)[:, None]

    def pick(table: Array, samples: Array) -> Array:
        pooled = table.reshape(runs * count, *table.shape[2:])
        return np.asarray(pooled.take(first + samples, axis=0))

    rows, weights, repeats, targets = (
        pick(table, choices.samples)
        for table in (clean.rows, clean.weights, clean.repeats, clean.targets)
    )
    if choices.partners is not None and choices.own is not None:
        own, share = choices.own[..., None], choices.own.mean(axis=-1, keepdims=True)
        rows = np.concatenate([rows, pick(clean.rows, choices.partners)], axis=-1)
        borrowed = (1 - own) * pick(clean.weights, choices.partners)
        weights = np.concatenate([own * weights, borrowed], axis=-1)
        targets = share * targets + (1 - share) * pick(clean.targets, choices.partners)
    if choices.kept is not None:
        weights *= choices.kept[..., None]
    shown = Patches(rows, weights, repeats, targets)
    return shown if choices.gains is None else by_block(shown, choices.gains, basis_size)


def _batches(settings: Settings, rng: Generator) -> Iterator[Array]:
    """Each epoch is shuffled, and leaves out the samples that do not fill a last batch."""
    count, size = recipe.epoch_size(settings), recipe.batch_size(settings)
    everything = np.arange(count)
    while True:
        order = everything if size == count else rng.permutation(count)
        yield from order[: count - count % size].reshape(-1, size)


def _all_but_one(shape: tuple[int, ...], parts: int, chance: float, rng: Generator) -> Array:
    """(*shape, parts): with the given chance, one part at random is False."""
    hit = rng.random((*shape, 1)) < chance
    return np.asarray(~hit | (rng.integers(parts, size=(*shape, 1)) != np.arange(parts)))
