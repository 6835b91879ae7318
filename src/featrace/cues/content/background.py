"""What the background alone tells of the class, from passes that never saw the subject."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from featrace.arrays import Array
from featrace.cues.content.content import NOT_EXAMINED, Content, Telling
from featrace.cues.content.early import class_means
from featrace.cues.content.search import LEAST_PER_CLASS
from featrace.data.dataset import Dataset
from featrace.modalities.images.encoding.parts import SUBJECT_FROM, Part
from featrace.stats.accuracy import Sample, accuracy
from featrace.training.probe import Examples, Probe, fit_probe

# Rows in, and their features from a pass that sees only that part.
EmbedPart = Callable[[Array, Part], Array]

_MOST_IMAGES, _MOST_CLASSES = 360, 8
_MOST_EXCEPTIONS = 60
# Masks cover the frame's edge this much as often as the whole frame: 0.3 to 0.75 in sets of
# objects, and 0.9 or more in scenes and textures.
_EDGE_OF_A_SCENE = 0.8
_TYPICAL_STEP = 3
_TINY = 1e-9


def have_subjects(masks: Array) -> bool:
    """A subject keeps away from the edge of the frame. What stands out in a scene does not."""
    inside = (masks > SUBJECT_FROM).mean(axis=0)
    edge = np.concatenate([inside[0], inside[-1], inside[:, 0], inside[:, -1]])
    return bool(edge.mean() < _EDGE_OF_A_SCENE * inside.mean())


@dataclass(frozen=True, eq=False)
class Backgrounds:
    """What the backgrounds of `rows`, a sample of some classes, tell."""

    telling: Telling
    rows: Array
    embed: EmbedPart

    def show(self, content: Content, labels: Array, strength: Array) -> dict[Part, float]:
        """For each part alone, the AUROC between the cue's exceptions and their classes' others.

        A background shows in one part, and a style in both.
        """
        classes, odd = np.unique(labels[self.rows]), content.odd(labels)
        rows = np.flatnonzero(odd & np.isin(labels, classes) & np.isin(content.sides, classes))
        rows = rows[np.argsort(-strength[rows], kind="stable")[:_MOST_EXCEPTIONS]]
        rows = np.concatenate([rows, self.rows[~odd[self.rows]][::_TYPICAL_STEP]])
        return {
            part: _side_auroc(self.embed(rows, part), labels[rows], content.sides[rows])
            for part in ("background", "subject")
        }


def _side_auroc(features: Array, labels: Array, sides: Array) -> float:
    """Each sample is placed along the way that the other exceptions differ from their classes."""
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


def examine(dataset: Dataset, rows: Array, embed: EmbedPart, seed: int) -> Backgrounds | None:
    """From a sample of the largest classes among `rows`, which are independent of each other."""
    sizes = np.bincount(dataset.labels[rows])
    largest = np.argsort(-sizes, kind="stable")[:_MOST_CLASSES]
    classes = np.sort(largest[sizes[largest] >= LEAST_PER_CLASS])
    rows, count = np.random.default_rng([seed, 10]).permutation(rows), _MOST_IMAGES // len(classes)
    rows = np.concatenate([rows[dataset.labels[rows] == label][:count] for label in classes])
    labels, features = np.searchsorted(classes, dataset.labels[rows]), embed(rows, "background")
    # Blank backdrops leave nothing to fit, in one fold or another.
    if len(np.unique(features, axis=0)) < len(rows) / 2:
        return None
    probe = _probe(features, labels, rows, seed)
    right = probe.unseen_logits(features, probe.stop).argmax(axis=1) == labels
    found = accuracy(right, Sample.of(labels))
    return Backgrounds(Telling(found.value, found.interval, 1 / len(classes)), rows, embed)


def by_background(
    dataset: Dataset, fitted: Array, scored: Array, backgrounds: Backgrounds, seed: int
) -> tuple[Content, Array]:
    """Each sample's side by its background alone, and how far that goes against its class."""
    classes = np.unique(dataset.labels[fitted])
    rows = np.concatenate([fitted, scored[np.isin(dataset.labels[scored], classes)]])
    labels = np.searchsorted(classes, dataset.labels[rows])
    known, unknown = np.split(backgrounds.embed(rows, "background"), [len(fitted)])
    probe = _probe(known, labels[: len(fitted)], dataset.clusters[fitted], seed)
    logits = np.concatenate([probe.unseen_logits(known, probe.stop), probe.logits(unknown)])
    sides, against = np.full(len(dataset), NOT_EXAMINED), np.full(len(dataset), np.nan)
    sides[rows], truth = classes[logits.argmax(axis=1)], (np.arange(len(rows)), labels)
    own, logits[truth] = logits[truth], -np.inf
    against[rows] = logits.max(axis=1) - own
    return Content(classes, sides, background=backgrounds.telling, in_background=True), against


def _probe(features: Array, labels: Array, clusters: Array, seed: int) -> Probe:
    targets = np.eye(labels.max() + 1)[labels]
    return fit_probe(Examples(features, targets, np.ones(len(labels)), clusters), seed)
