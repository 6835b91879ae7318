"""One thing that is wrong with the data: what it costs, how sure that is, and what to do."""

import hashlib
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from featrace.arrays import Array
from featrace.cues.cue import Cue

Kind = Literal["confounded", "leak", "shortcut", "rare-view", "labels", "duplicates"]
Severity = Literal["high", "medium", "low"]
Certainty = Literal["confirmed", "likely", "undetermined"]
Step = Literal["recollect", "re-encode", "split again", "relabel", "rebalance", "augment"]

# The accuracy that a finding must cost, or overstate, to be that severe.
HIGH_COST, MEDIUM_COST = 0.05, 0.01


def _no_rows() -> Array:
    return np.zeros(0, int)


@dataclass(frozen=True, eq=False)
class Gallery:
    """Rows of the dataset to look at, the most telling first. The report shows the first few."""

    title: str
    rows: Array


@dataclass(frozen=True, eq=False, kw_only=True)
class Finding:
    """The texts are whole sentences, for a reader outside machine learning.

    id: from `finding_id`. title: what is wrong, without a full stop. evidence: what was seen, and
        why it is that certain. cost: what it does to the model, or that this was not measured.
    step, action: the one thing to do, as a word and as a sentence.
    accuracy_cost: the accuracy that is lost or overstated, if it was measured.
    voids_accuracy: no accuracy on these data can be trusted, so none is quoted, nor any remedy.
    cues: those that it accounts for. Later builders leave them alone.
    rows: every sample that it is about. scores: one for each of them; higher is a plainer case.
    galleries: shown side by side. pairs: (K, 2), rows that are shown as pairs, such as copies.
    drop: rows that the manifest advises leaving out.
    """

    id: str
    kind: Kind
    severity: Severity
    title: str
    evidence: str
    cost: str
    certainty: Certainty
    step: Step
    action: str
    accuracy_cost: float | None = None
    voids_accuracy: bool = False
    cues: tuple[Cue, ...] = ()
    rows: Array = field(default_factory=_no_rows)
    scores: Array | None = None
    galleries: tuple[Gallery, ...] = ()
    pairs: Array | None = None
    drop: Array = field(default_factory=_no_rows)


def finding_id(kind: Kind, *about: str) -> str:
    """`about` names the cause, such as a class and a column.

    It must hold no count, share, row or index, so that the id outlives changes to the folder.
    """
    if not about:
        return kind
    return f"{kind}-{hashlib.sha256(ascii(about).encode()).hexdigest()[:6]}"


def severity_of(accuracy_cost: float) -> Severity:
    if accuracy_cost >= HIGH_COST:
        return "high"
    return "medium" if accuracy_cost >= MEDIUM_COST else "low"


def spread(rows: Array, count: int = 48) -> Array:
    """Up to `count` of `rows`, from all over them. Any leading few are spread out too."""
    return np.asarray(rows[np.random.default_rng(0).permutation(len(rows))[:count]])
