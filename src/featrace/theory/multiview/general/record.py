"""The race of S runs, as it is recorded step by step."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from featrace.arrays import Array
from featrace.theory.multiview import recipe
from featrace.theory.multiview.draws import Draw
from featrace.theory.multiview.outcome import Snapshot, Training, status_of


class Race:
    """When each view and dominant noise first has strength 1, in the bank of its own class."""

    def __init__(self, draws: Sequence[Draw]) -> None:
        settings, channels = draws[0].settings, len(draws[0].filters)
        banks = np.array([_own_banks(draw) for draw in draws])
        self._own = banks[..., None] == np.arange(channels) // settings.channels
        self._bar = np.where(self._own, 1.0, np.nan)
        self.crossed_at = np.full(banks.shape, np.nan)

    def watch(self, alignments: Array, step: int) -> None:
        """`alignments` is (S, m, C)."""
        over = alignments[:, : self._bar.shape[1]] >= self._bar
        if np.count_nonzero(over):
            crossing = np.unravel_index(np.flatnonzero(over), over.shape)[:2]
            self.crossed_at[crossing], self._bar[crossing] = step, np.nan

    def strengths(self, alignments: Array, run: int) -> Array:
        own = self._own[run]
        return np.asarray(alignments[run, : len(own)].max(axis=1, where=own, initial=-np.inf))

    def keep(self, runs: Array) -> None:
        self._own, self._bar = self._own[runs], self._bar[runs]
        self.crossed_at = self.crossed_at[runs]


@dataclass(frozen=True, eq=False)
class FinalState:
    alignments: Array
    weights: Array
    gram: Array

    def filters(self) -> Array:
        return self.weights

    def filter_gram(self) -> Array:
        return self.gram


@dataclass(eq=False)
class Log:
    """One run's checkpoints so far: the step, the strengths, the loss and the accuracy."""

    draw: Draw
    checkpoints: list[tuple[int, Array, float, float]] = field(default_factory=list)
    snapshots: list[Snapshot] = field(default_factory=list)
    at_margin: Snapshot | None = None

    def close(self, margins: Array, parts: Array, crossed_at: Array, state: FinalState) -> Training:
        steps, strengths, losses, accuracies = map(np.array, zip(*self.checkpoints, strict=True))
        return Training(
            draw=self.draw,
            status=status_of(self.draw.settings, margins, losses, self.snapshots[-1]),
            steps=int(steps[-1]),
            margin_reached_at=None if self.at_margin is None else self.at_margin.step,
            margins=margins,
            parts=parts,
            # A view needs its last class, which NaN then hides; a sample needs its first noise.
            crossed_at=self._by_runner(crossed_at, np.maximum, np.fmin),
            checkpoints=steps,
            strengths=self._by_runner(strengths, np.minimum, np.maximum),
            losses=losses,
            accuracies=accuracies,
            state=state,
            snapshots=tuple(self.snapshots),
            at_margin=self.at_margin,
        )

    def _by_runner(self, values: Array, over_classes: np.ufunc, over_patches: np.ufunc) -> Array:
        """From a column for each basis vector to one for each view, direction and sample."""
        draw, leading = self.draw, values.shape[:-1]
        views, spurious, noises = np.split(
            values, [draw.features - draw.directions, draw.features], axis=-1
        )
        views = over_classes.reduce(views.reshape(*leading, -1, draw.settings.views), axis=-2)
        noises = over_patches.reduce(noises.reshape(*leading, -1, len(draw.labels)), axis=-2)
        return np.concatenate([views, spurious, noises], axis=-1)


def _own_banks(draw: Draw) -> Array:
    settings = draw.settings
    if recipe.banks(settings) == 1:
        return np.zeros(draw.features + settings.noise_patches * len(draw.labels), int)
    views = np.repeat(np.arange(settings.classes), settings.views)
    return np.concatenate([views, np.tile(draw.labels, settings.noise_patches)])
