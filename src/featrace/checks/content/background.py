"""What the background alone tells of the class, from passes that never saw the subject."""

from dataclasses import dataclass

import numpy as np

from featrace.arrays import Array
from featrace.checks.base import Part, Subjects
from featrace.checks.content.early import class_means
from featrace.checks.content.sides import Rule, Sides
from featrace.data.dataset import TRAIN, VALIDATION, Dataset
from featrace.stats.accuracy import Sample, accuracy
from featrace.training.probe import Examples, Probe, fit_probe

_SAMPLES, _MOST_CLASSES = (120, 360), 8
_MOST_COUNTER_EXAMPLES = 60
_TYPICAL_STEP = 3
_TINY = 1e-9


@dataclass(frozen=True)
class BackgroundBaseline:
    """A probe's balanced accuracy on held-out backgrounds alone, and its 95% interval."""

    accuracy: float
    interval: tuple[float, float]
    chance: float

    @property
    def least_skill(self) -> float:
        """The share of the way from chance to certainty that it surely goes."""
        return (self.interval[0] - self.chance) / (1 - self.chance)


@dataclass(frozen=True, eq=False)
class Backgrounds:
    """What the backgrounds of `rows`, a sample of some classes, tell."""

    baseline: BackgroundBaseline
    rows: Array
    subjects: Subjects

    def show(self, sides: Sides, labels: Array) -> dict[Part, float]:
        """For each part alone, the AUROC between the counter-examples and their classes' others.

        A background shows in one part, and a style in both.
        """
        classes = np.unique(labels[self.rows])
        rows = np.flatnonzero(sides.odd & np.isin(labels, classes) & np.isin(sides.side, classes))
        rows = rows[np.argsort(-sides.against[rows], kind="stable")[:_MOST_COUNTER_EXAMPLES]]
        typical = self.rows[(sides.side == labels)[self.rows]]
        rows = np.concatenate([rows, typical[::_TYPICAL_STEP]])
        return {
            part: _side_auroc(self.subjects.embed(rows, part), labels[rows], sides.side[rows])
            for part in ("background", "subject")
        }

    def rule(self, dataset: Dataset, fitted: Array, seed: int) -> Rule:
        """Places each sample by its background alone. The `fitted` rows are cross-fitted."""
        classes, labels = np.unique(dataset.labels[fitted], return_inverse=True)
        others = np.setdiff1d(dataset.rows_of(TRAIN, VALIDATION), fitted)
        rows = np.concatenate([fitted, others])
        known, unknown = np.split(self.subjects.embed(rows, "background"), [len(fitted)])
        probe = _probe(known, labels, dataset.clusters[fitted], seed)
        logits = np.concatenate([probe.unseen_logits(known, probe.stop), probe.logits(unknown)])

        def place(every: Array) -> Sides:
            kept = np.isin(every[rows], classes)
            own, odds = np.searchsorted(classes, every[rows[kept]]), logits[kept]
            odds -= np.take_along_axis(odds, own[:, None], axis=1)
            odds[np.arange(len(own)), own] = -np.inf
            # Only the likeliest other class counts, since the probe is not a mixture of sides.
            odds[odds < odds.max(axis=1, keepdims=True)] = -np.inf
            return Sides.of(len(every), rows[kept], classes, own, odds)

        return place


def _side_auroc(features: Array, labels: Array, sides: Array) -> float:
    """Each sample is placed along the way that other counter-examples differ from their class."""
    odd = sides != labels
    if odd.sum() < 2:
        return 0.5
    width = max(labels.max(), sides.max()) + 1
    own, scaled = np.eye(width)[labels], features / (features.std(axis=0) + _TINY)
    offsets = scaled - class_means(scaled, own * ~odd[:, None])[labels]
    moves, found = np.eye(width)[sides] - own, []
    for row in np.flatnonzero(odd):
        others = odd & (np.arange(len(odd)) != row)
        way = moves[row] @ moves[others].T @ offsets[others]
        typical = offsets[~odd & (labels == labels[row])] @ way
        found.append(np.mean(offsets[row] @ way > typical) if len(typical) else 0.5)
    return float(np.mean(found))


def examine(
    labels: Array, rows: Array, subjects: Subjects, telling: float, seed: int
) -> Backgrounds | None:
    """From a sample of the largest classes among `rows`, which are independent of each other.

    The sample grows only if the backgrounds may reach the skill `telling`.
    """
    sizes = np.bincount(labels[rows])
    classes = np.sort(np.argsort(-sizes, kind="stable")[: min(_MOST_CLASSES, (sizes > 0).sum())])
    every, chance = np.random.default_rng([seed, 10]).permutation(rows), 1 / len(classes)
    for size in _SAMPLES:
        rows = np.concatenate([every[labels[every] == k][: size // len(classes)] for k in classes])
        own, features = np.searchsorted(classes, labels[rows]), subjects.embed(rows, "background")
        # Blank backdrops leave nothing to fit, in one fold or another.
        if len(np.unique(features, axis=0)) < len(rows) / 2:
            return None
        probe = _probe(features, own, rows, seed)
        right = probe.unseen_logits(features, probe.stop).argmax(axis=1) == own
        found = accuracy(right, Sample.of(own))
        if found.interval[1] < chance + telling * (1 - chance):
            break
    return Backgrounds(BackgroundBaseline(found.value, found.interval, chance), rows, subjects)


def _probe(features: Array, labels: Array, clusters: Array, seed: int) -> Probe:
    targets = np.eye(labels.max() + 1)[labels]
    return fit_probe(Examples(features, targets, np.ones(len(labels)), clusters), seed)
