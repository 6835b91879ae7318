"""What the later stages need of a trained model, whichever learner made it."""

from dataclasses import dataclass, field
from typing import Protocol

import pandas as pd

from featrace.arrays import Array

# Rows of the race that are no cue.
SIGNAL, GAP = "everything else", "train/held-out gap"


class Model(Protocol):
    def logits(self, rows: Array, inputs: Array | None = None) -> Array:
        """(rows, classes) for rows that it has not learned from, or for `inputs` in their place."""

    def training_logits(self, rows: Array) -> Array:
        """(rows, classes) for rows that it was trained on."""


@dataclass(frozen=True, eq=False)
class Arm:
    """One training with one remedy. A model that came trained has only `model`.

    race, curve, samples: as the Tracker's tables; the ids of samples are rows of the dataset.
    early: the model as it was after some of its first steps.
    layer: the tensors of its last layer, by name, if a remedy fitted that layer alone.
    """

    model: Model
    diverged: bool = False
    race: pd.DataFrame | None = None
    curve: pd.DataFrame | None = None
    samples: pd.DataFrame | None = None
    early: dict[int, Model] = field(default_factory=dict)
    layer: dict[str, Array] = field(default_factory=dict)
    epochs: int | None = None
    steps_per_epoch: int | None = None
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Effort:
    """How many edited images a learner can afford. A backbone is far slower than a small net.

    priced: images on which an unwanted cue is priced, with so many `shuffles` of each.
    glanced: for natural cues, colours, bands and the surround. mapped: for the map of regions.
    remedies: the length of the shortlist, `none` included.
    """

    priced: int
    shuffles: int
    glanced: int
    mapped: int
    remedies: int
