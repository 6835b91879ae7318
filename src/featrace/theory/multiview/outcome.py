"""What a training run leaves, and when it is recorded."""

from dataclasses import dataclass
from math import ceil, log
from typing import NamedTuple, Protocol

import numpy as np

from featrace.arrays import Array
from featrace.theory.multiview import recipe
from featrace.theory.multiview.activation import OwnActivation
from featrace.theory.multiview.draws import Draw
from featrace.theory.multiview.settings import Settings

_CHECKPOINT_GROWTH = 1.08
# A loss this many times the first one is no fluctuation.
_DIVERGED_LOSS = 2.0
# A snapshot holds C^2 numbers, so a network wider than this has fewer of them.
_CHANNELS_AT_EVERY_CHECKPOINT = 128


class Snapshot(NamedTuple):
    """All that fresh samples see of the filters W at one step.

    `features` (C, views and spurious directions) are alignments, and `gram` is W W^T. `noise_gram`
    is W S W^T, where S is the dominant noise's covariance scaled to a mean eigenvalue of 1.
    """

    step: int
    features: Array
    gram: Array
    noise_gram: Array


class State(Protocol):
    @property
    def alignments(self) -> Array:
        """Z (C, basis size): each filter's inner product with each basis vector."""

    def filters(self) -> Array:
        """W (C, r), in the draw's coordinates."""

    def filter_gram(self) -> Array:
        """W W^T (C, C)."""


@dataclass(frozen=True, eq=False, repr=False)
class Training:
    """What gradient descent did with one draw.

    `status` is "margin" (every sample has it), "step-cap" or "diverged". The *strength* of a basis
    vector is its largest alignment over the channels; at 1 a view is learned, and a noise
    memorised. `strengths` has a row for each of the `checkpoints`, as have `losses` and
    `accuracies`. `parts` (N, 3) are what the view, the noise and the spurious feature add to each
    final margin.

    `strengths` and `crossed_at` have a column for each view, spurious direction and sample. With
    more than two classes a view has the strength of its weakest class, and with several noise
    patches a sample has that of its strongest. `snapshots` are the filters at the checkpoints, and
    `at_margin` those at the step `margin_reached_at`. `activation` is None for the paper's.
    """

    draw: Draw
    status: str
    steps: int
    margin_reached_at: int | None
    margins: Array
    parts: Array
    crossed_at: Array
    checkpoints: Array
    strengths: Array
    losses: Array
    accuracies: Array
    state: State
    snapshots: tuple[Snapshot, ...]
    at_margin: Snapshot | None
    activation: OwnActivation | None = None

    @property
    def train_accuracy(self) -> float:
        return float(self.accuracies[-1])

    @property
    def learned_at(self) -> Array:
        """(K,): the first step at which each view's strength was 1, or NaN."""
        return self.crossed_at[: self.draw.settings.views]

    @property
    def memorised_at(self) -> Array:
        """(N,): the first step at which the strength of each sample's noise was 1, or NaN."""
        return self.crossed_at[-len(self.margins) :]

    @property
    def fitted_by(self) -> Array:
        """(N,): "view", "noise" or "spurious", whichever adds most to the margin; or "nothing"."""
        largest = np.array(["view", "noise", "spurious"])[self.parts.argmax(axis=1)]
        return np.where(self.margins > 0, largest, "nothing")

    def filters(self) -> Array:
        """(C, r): the trained filters, in the draw's coordinates."""
        return self.state.filters()


def next_checkpoint(step: int) -> int:
    return max(step + 1, ceil(step * _CHECKPOINT_GROWTH))


def snapshot_stride(settings: Settings) -> int:
    """One checkpoint in this many keeps a snapshot."""
    return ceil((settings.channels * recipe.banks(settings) / _CHANNELS_AT_EVERY_CHECKPOINT) ** 2)


def status_of(settings: Settings, margins: Array, losses: Array, last: Snapshot) -> str:
    guessing = log(settings.classes)
    if not (
        np.isfinite(last.gram).all() and losses[-1] <= _DIVERGED_LOSS * max(losses[0], guessing)
    ):
        return "diverged"
    return "margin" if margins.min() >= settings.margin else "step-cap"
