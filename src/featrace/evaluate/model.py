"""What the evaluation needs of a trained model and of edited samples, whatever their kind."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import pandas as pd

from featrace.arrays import Array

# Rows of the race that are no feature.
SIGNAL, GAP = "everything else", "train/held-out gap"


class Model(Protocol):
    def logits(self, rows: Array, inputs: Array | None = None) -> Array:
        """(rows, classes) for rows that it has not learned from, or for `inputs` in their place."""

    def training_logits(self, rows: Array) -> Array:
        """(rows, classes) for rows that it was trained on."""


@dataclass(frozen=True, eq=False)
class Mitigation:
    """`weights` are for the learner's training rows. `augmentation` is the modality's own.

    last_layer: only the last layer is trained again.
    preferred: it takes the feature out by construction, so it stays first unless another leads by
        a point and by a standard error.
    """

    name: str
    weights: Array | None = None
    augmentation: Any = None
    last_layer: bool = False
    preferred: bool = False


@dataclass(frozen=True, eq=False)
class Training:
    """One training with one mitigation. A model that came trained has only `model`.

    race, curve, samples: as the Tracker's tables; the ids of samples are rows of the dataset.
    early: the model as it was after some of its first steps.
    layer: the tensors of its last layer, by name, if that layer alone was fitted.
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
class Budget:
    """How many edited samples a learner can afford. A backbone is far slower than a small net.

    measured: samples on which a spurious feature is measured, with so many `shuffles` of each.
    glanced: for what is only listed. mitigations: the length of the shortlist, `none` included.
    """

    measured: int
    shuffles: int
    glanced: int
    mitigations: int


@dataclass(frozen=True, eq=False)
class Augmented:
    """Augmented copies of `rows`, as a model's inputs, each counting `weight` times.

    replace: the originals must be left out for the copies to work.
    relative: `inputs` are changes to the rows' own inputs.
    """

    rows: Array
    inputs: Array
    targets: Array
    weight: float = 1.0
    replace: bool = False
    relative: bool = False


class Editor(Protocol):
    """Turns edited samples into the inputs of one learner's models."""

    def edited(
        self, rows: Array, transforms: Sequence[Any], seed: int, partners: Array | None = None
    ) -> Array:
        """`partners` has a row for each of `rows`, for a transform that swaps parts of samples."""


class AugmentingEditor(Editor, Protocol):
    """For a probe, which trains on a fixed set of augmented copies."""

    def augmented(
        self,
        mitigation: Mitigation,
        draw: Callable[[int], list[Array]],
        available: int,
        targets: Callable[[Array], Array],
        seed: int,
    ) -> Augmented:
        """`draw(n)` gives up to n of the `available` rows, in sets that may be mixed within."""
