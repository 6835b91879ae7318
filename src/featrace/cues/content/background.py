"""What the background alone tells of the class, from passes that never saw the subject."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from featrace.arrays import Array
from featrace.cues.content.content import NOT_EXAMINED, Content, Telling
from featrace.cues.content.search import LEAST_PER_CLASS
from featrace.data.dataset import Dataset
from featrace.represent.parts import SUBJECT_FROM, Part
from featrace.stats.accuracy import Sample, accuracy
from featrace.training.probe import Examples, Probe, fit_probe

# Rows in, and their features from a pass that sees only that part.
EmbedPart = Callable[[Array, Part], Array]

_MOST_IMAGES, _MOST_CLASSES = 360, 8
_MOST_EXCEPTIONS = 60
# Masks cover the frame's edge this much as often as the whole frame: 0.3 to 0.75 in sets of
# objects, and 0.9 or more in scenes and textures.
_EDGE_OF_A_SCENE = 0.8
_FOLLOWS = 0.6


def have_subjects(masks: Array) -> bool:
    """A subject keeps away from the edge of the frame. What stands out in a scene does not."""
    inside = (masks > SUBJECT_FROM).mean(axis=0)
    edge = np.concatenate([inside[0], inside[-1], inside[:, 0], inside[:, -1]])
    return bool(edge.mean() < _EDGE_OF_A_SCENE * inside.mean())


@dataclass(frozen=True, eq=False)
class Backgrounds:
    """`probe` was fitted on the backgrounds of `rows`, a sample of some classes."""

    telling: Telling
    rows: Array
    probe: Probe
    embed: EmbedPart

    def show(self, content: Content, labels: Array, strength: Array) -> tuple[bool, bool]:
        """Whether the backgrounds show a cue, and whether they alone do. A style is in both parts.

        A part shows it if that part of the cue's strongest exceptions looks like another class.
        """
        classes, own = np.unique(labels[self.rows], return_inverse=True)
        rows = np.flatnonzero(content.odd(labels) & np.isin(labels, classes))
        rows = np.setdiff1d(rows, self.rows)
        rows = rows[np.argsort(-strength[rows], kind="stable")[:_MOST_EXCEPTIONS]]

        def misled(probe: Probe, part: Part) -> float:
            answers = classes[probe.logits(self.embed(rows, part)).argmax(axis=1)]
            return float(np.mean(answers != labels[rows]))

        if not len(rows) or (by_background := misled(self.probe, "background")) < _FOLLOWS:
            return False, False
        subjects = _probe(self.embed(self.rows, "subject"), own, self.rows, seed=0)
        return True, misled(subjects, "subject") < by_background / 2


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
    return Backgrounds(Telling(found.value, found.interval, 1 / len(classes)), rows, probe, embed)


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
