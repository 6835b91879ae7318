"""One thing that a check saw in the data."""

import hashlib
import math
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Literal, Protocol

import numpy as np

from featrace.arrays import Array
from featrace.data.dataset import Dataset
from featrace.issues.intervention import Intervention

Kind = Literal[
    "confounded", "leak", "shift", "shortcut", "rare-view", "labels", "outliers", "duplicates"
]
Certainty = Literal["confirmed", "likely", "undetermined"]
Step = Literal["recollect", "re-encode", "split again", "relabel", "rebalance", "augment", "drop"]

NEVER = math.inf


@dataclass(frozen=True)
class Scale:
    """The values from which a finding is of medium severity, and of high."""

    medium: float = 0.02
    high: float = 0.1


class Precedence(IntEnum):
    """Of the issues that have one cause, the first in this order speaks for the others."""

    SOURCE = 0
    NAMED_CONTENT = 1
    USUAL = 2
    MARK = 3
    METADATA = 4
    HEADER = 5
    PROCESSING = 6
    UNNAMED_CONTENT = 7


@dataclass(frozen=True, eq=False)
class Gallery:
    """Rows of the dataset to look at, the most telling first. The report shows the first few."""

    title: str
    rows: Array


@dataclass(frozen=True, eq=False, kw_only=True)
class Statement:
    """An issue in words, as whole sentences for a reader outside machine learning.

    It is also the simplest `Evidence`, for a check whose words need no label that it may not see.

    title: what is wrong, without a full stop. details: what was seen.
    action, step: the one thing to do, as a sentence and as a word.
    cost: what it does to a model. A measured effect of the intervention takes its place.
    accuracy_cost: the accuracy that it loses or overstates, if the check knows that.
    rows: the samples that it is about, the clearest first. By default the affected ones.
    extent: what its `Scale` is read against. By default the share of samples that are affected.
    galleries: shown side by side. By default the `rows`. pairs: (K, 2) rows, shown as pairs.
    boxes: (N, 4), where each sample shows it, in the modality's own units. NaN for nowhere.
    marks: what to mark in the samples shown: regular expressions in a text, or a table's columns.
    """

    title: str
    action: str
    details: str = ""
    step: Step = "recollect"
    certainty: Certainty = "likely"
    cost: str = "Its effect on a model was not measured."
    accuracy_cost: float | None = None
    rows: Array | None = None
    extent: float | None = None
    galleries: tuple[Gallery, ...] = ()
    pairs: Array | None = None
    boxes: Array | None = None
    marks: tuple[str, ...] = ()

    def explain(self, issue: "Issue", dataset: Dataset) -> "Statement":
        return self


class Evidence(Protocol):
    def explain(self, issue: "Issue", dataset: Dataset) -> Statement:
        """Called once the check has returned, with every label in `dataset`, to word and count."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Issue:
    """`kind` is None for something that is measured and listed, but is no fault.

    key: names the cause, such as ("column", "site"). It holds no count, share or row, so that it
        outlives a new seed, class or sample. Issues of one kind and key make one finding.
    scores: (N,), above zero for affected samples, and NaN for those that were not examined.
    classes: those that it concerns, as indices.
    scale: gives the severity by the statement's extent, unless an effect is measured.
    needs: what the check must examine again before this can be called fixed, such as a column.
    same_cause: earlier issues that are part of the same finding.
    only_if_used: it is a finding only if the model is shown to rely on it.
    drop: rows that are certainly better left out, which the manifest then marks.
    """

    kind: Kind | None
    key: tuple[str, ...]
    scores: Array
    evidence: Evidence
    classes: tuple[int, ...] = ()
    intervention: Intervention | None = None
    scale: Scale = field(default_factory=Scale)
    needs: tuple[str, ...] = ()
    same_cause: tuple["Issue", ...] = ()
    precedence: Precedence = Precedence.USUAL
    only_if_used: bool = False
    drop: Array = field(default_factory=lambda: np.zeros(0, int))

    @property
    def affected(self) -> Array:
        return np.asarray(self.scores > 0)

    @property
    def id(self) -> str:
        return identifier(str(self.kind), self.key)


def identifier(prefix: str, key: tuple[str, ...]) -> str:
    if not key:
        return prefix
    return f"{prefix}-{hashlib.sha256(ascii(tuple(map(str, key))).encode()).hexdigest()[:6]}"


def explained(issues: list[Issue]) -> set[Issue]:
    """Those that are traces of another."""
    return {old for new in issues for old in new.same_cause if new.precedence < old.precedence}


def scores_on(rows: Array, count: int, values: Array | float = 1.0) -> Array:
    """Scores under which `rows` are affected, and no others."""
    scores = np.zeros(count)
    scores[rows] = values
    return scores


def spread(rows: Array, count: int = 48) -> Array:
    """Up to `count` of `rows`, from all over them. Any leading few are spread out too."""
    return np.asarray(rows[np.random.default_rng(0).permutation(len(rows))[:count]])
