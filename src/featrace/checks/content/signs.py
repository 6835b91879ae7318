"""The signs that a fast feature is not the subject. No one of them is enough."""

from dataclasses import dataclass

import numpy as np

from featrace.arrays import Array
from featrace.checks.content.fast import FastFeature
from featrace.checks.content.space import Space, class_weights
from featrace.stats.association import auroc

# In units of the mean variance.
_RIDGE, _LIGHT_RIDGE = 3.0, 0.3
_TINY = 1e-9


@dataclass(frozen=True)
class Signs:
    """All from the rows that were searched.

    count, share: of counter-examples.
    separation: in standard deviations. An attribute that is there or not has a wide one.
    depth: the early probe's median position for them. Those of a merely hard task lie near 0.
    learnable: the AUROC with which a rebalanced probe tells them from the class that they look
        like. Wrong labels cannot be learned.
    mirrored: the cosine between the way one class's counter-examples differ from it and the way
        the other classes' foretell. An odd kind of one class has no mirror image in the others.
    """

    count: int
    share: float
    separation: float
    depth: float
    learnable: float
    mirrored: float


def signs_of(fast: FastFeature) -> Signs:
    space, sides = fast.space, fast.sides
    odd = sides != space.labels
    if not odd.any():
        return Signs(0, 0, 0, 0, 0.5, 0)
    return Signs(
        count=int(odd.sum()),
        share=float(class_weights(space.labels) @ odd),
        separation=fast.mixture.separation,
        depth=float(np.median(fast.positions[odd, sides[odd]])),
        learnable=learnable(space, sides),
        mirrored=_mirrored(fast, odd),
    )


def learnable(space: Space, sides: Array) -> float:
    """See `Signs`. `sides` index the classes of `space`, for each of its rows."""
    labels = space.labels
    outputs = _crossed_outputs(space, 2 * labels + (sides != labels), _RIDGE)
    total = count = 0.0
    pairs = np.unique(np.c_[labels, sides][sides != labels], axis=0)
    for label, side in pairs:
        there, lead = sides == side, outputs[:, label] - outputs[:, side]
        odd, typical = lead[there & (labels == label)], lead[there & (labels == side)]
        if len(typical):
            total, count = total + len(odd) * float(auroc(odd, typical)), count + len(odd)
    return total / count if count else 0.5


def misled(fast: FastFeature) -> float:
    """The share of the counter-examples that a fully trained probe takes for their side's class.

    Any subgroup can confuse a probe that has only begun. A shortcut is still taken at the end.
    """
    space, odd = fast.space, fast.sides != fast.space.labels
    answers = _crossed_outputs(space, space.labels, _LIGHT_RIDGE).argmax(axis=1)
    return float(np.sum((answers == fast.sides)[odd]) / max(odd.sum(), 1))


def _crossed_outputs(space: Space, groups: Array, ridge: float) -> Array:
    """(N, classes), of cross-fitted ridge regressions in which all `groups` weigh the same."""
    targets = space.one_hot
    outputs = np.empty_like(targets)
    for fitted, scored in space.crossings():
        weights = class_weights(groups[fitted]).astype(np.float32)
        points = space.points - weights @ space.points[fitted]
        weighted = points[fitted].T * weights
        gram = weighted @ points[fitted]
        gram += (ridge * np.trace(gram) / len(gram) + _TINY) * np.eye(len(gram))
        outputs[scored] = points[scored] @ np.linalg.solve(gram, weighted @ targets[fitted])
    return outputs


def _mirrored(fast: FastFeature, odd: Array) -> float:
    labels, offsets = fast.space.labels[odd], fast.offsets[odd]
    eye = np.eye(len(fast.space.classes))
    several = np.flatnonzero(np.bincount(labels) > 1)
    ways = np.array([offsets[labels == label].mean(axis=0) for label in several])
    # A subgroup that every class has, such as one session's, moves them all the same way.
    if len(several) > 2 and (ways @ ways.T > 0).all():
        return 0.0
    moves, cosines = eye[fast.sides[odd]] - eye[labels], []
    for label in np.unique(labels):
        own = labels == label
        shifts = np.linalg.lstsq(moves[~own], offsets[~own], rcond=None)[0]
        cosines.append(_cosine(moves[own].mean(axis=0) @ shifts, offsets[own].mean(axis=0)))
    return float(np.average(cosines, weights=np.bincount(labels)[np.unique(labels)]))


def _cosine(first: Array, second: Array) -> float:
    return float(first @ second / (np.linalg.norm(first) * np.linalg.norm(second) + _TINY))
