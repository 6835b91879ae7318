"""A class that a model's own answers split in two.

A network that has found a shortcut on part of a class is sure of exactly that part and takes the
rest for another class, with few images in between. But so does one that meets wrong labels, or a
subclass that it cannot learn. The answers define the split, so they cannot also show that the model
relies on it: such a cue is only ever `undetermined`, and is not priced.
"""

from dataclasses import replace

import numpy as np

from featrace.arrays import Array
from featrace.cues.candidate import RISK, Candidate
from featrace.cues.cue import Cue
from featrace.cues.description import Description
from featrace.cues.families import NETWORK
from featrace.cues.propose.rivals import class_means, lower_half
from featrace.data.dataset import Dataset
from featrace.stats.association import agreement
from featrace.stats.binomial import lower_bound
from featrace.stats.separation import weigh

# Each snapshot of the network is one more try.
_SNAPSHOTS = 3
_LEAST_LEFT_OUT = 0.05
_RELATED = 0.3
# Those left out must score like the other classes: below this quantile of them.
_LIKE_THE_OTHERS = 0.9


def split_in_answers(logits: Array, rows: Array, dataset: Dataset, known: list[Cue]) -> Cue | None:
    """`logits` are those of `rows`. A split that a `known` cue explains is left out."""
    labels, n_classes = dataset.labels[rows], len(dataset.classes)
    risk = RISK / (_SNAPSHOTS * n_classes)
    runner_up, best = np.partition(logits, -2, axis=1)[:, -2:].T
    for target in np.unique(labels).tolist():
        own = logits[:, target].astype(float)
        lead = own - np.where(own == best, runner_up, best)
        reference = lower_half(class_means(lead, labels, n_classes), target)
        description = Description("answers", dataset.classes[target])
        found = Candidate(NETWORK, description, target, reference).weighed(lead, labels, risk)
        if not found.flagged or not _splits_class(found, labels, risk):
            continue
        if any(_explains(cue.carriers[rows], found, labels) for cue in known):
            continue
        scores = np.full(len(dataset), np.nan)
        scores[rows] = lead - found.evidence.threshold
        cue = Cue(description, NETWORK, "undetermined", target, scores, found.evidence)
        return replace(cue, doubt="model")
    return None


def _explains(carriers: Array, found: Candidate, labels: Array) -> bool:
    on_most = carriers[labels == found.target].mean() > 0.5
    return bool(on_most or abs(agreement(found.carriers, carriers)) > _RELATED)


def _splits_class(found: Candidate, labels: Array, risk: float) -> bool:
    """Whether the gap runs through the class itself; one between classes is only a good model."""
    own = labels == found.target
    marked, left_out = (found.scores[own & side] for side in (found.carriers, ~found.carriers))
    if lower_bound(len(left_out), int(own.sum()), risk) < _LEAST_LEFT_OUT:
        return False
    others = found.scores[np.isin(labels, found.reference)]
    alike = np.median(left_out) < np.quantile(others, _LIKE_THE_OTHERS)
    return bool(alike and weigh(marked, left_out, RISK).gap < 1)
