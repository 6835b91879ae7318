"""Tests against chance for what is matched to samples or classes by order, for want of names."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from featrace.arrays import Array
from featrace.data.dataset import TRAIN, Dataset
from featrace.data.wording import listed
from featrace.errors import InputError
from featrace.stats.accuracy import Sample, accuracy

_MOST_ROWS, _LEAST_ROWS = 2000, 20
# The best of all orders gains up to this much by chance.
_BY_CHOICE = 0.1


def check_guessed_order(features: Array, dataset: Dataset) -> str:
    """Refuses unnamed embeddings that say nothing of the labels in that order. Returns a note."""
    from featrace.training.probe import Examples, fit_probe

    taken = (
        f"The embeddings have no names, so they were taken in the order {listed(dataset.ids, 3)}"
    )
    way_out = "save an .npz with 'embeddings' and 'files'"
    rows = np.random.default_rng(0).permutation(dataset.rows_of(TRAIN))[:_MOST_ROWS]
    classes, labels = np.unique(dataset.labels[rows], return_inverse=True)
    if len(rows) >= _LEAST_ROWS:
        targets, ones = np.eye(len(classes))[labels], np.ones(len(rows))
        probe = fit_probe(Examples(features[rows], targets, ones, dataset.clusters[rows]), seed=0)
        right = probe.unseen_logits(features[rows], probe.stop).argmax(axis=1) == labels
        if accuracy(right, Sample.of(labels)).interval[0] <= 1 / len(classes):
            raise InputError(
                f"{taken}. In that order they tell the labels no better than chance, so it is "
                f"probably wrong. Name the rows: {way_out}."
            )
    return f"{taken}. If that is wrong, {way_out}."


def check_output_order(predicted: Array, labels: Array, classes: tuple[str, ...]) -> str:
    """Refuses a model whose outputs fit the labels far better in another order. Returns a note."""
    count, sample = len(classes), Sample.of(labels)
    shares = np.bincount(predicted * count + labels, sample.weights, count**2).reshape(count, count)
    meaning = linear_sum_assignment(shares, maximize=True)[1]
    given, best = (accuracy(own == labels, sample) for own in (predicted, meaning[predicted]))
    if best.interval[0] > given.interval[1] + _BY_CHOICE:
        raise InputError(
            f"The model's outputs have no names. In the order {listed(classes, 12)} it is right on "
            f"{given.value:.0%}, and in the order {listed(np.take(classes, meaning), 12)} on "
            f"{best.value:.0%}. Give the order that it was trained with in --classes, or say which "
            "output is which with --outputs."
        )
    return (
        f"The model's outputs were read in the order {listed(classes, 30)}. "
        "If it was trained with another order, give that with --classes."
    )
