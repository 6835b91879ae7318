"""A linear probe carries the namer's scores from the samples that it saw to all the others."""

from functools import partial

import numpy as np
from sklearn.linear_model import Ridge

from featrace.arrays import Array
from featrace.checks.content.naming import Naming, Survey
from featrace.checks.content.sides import Rule, Sides
from featrace.checks.content.space import Space, class_weights
from featrace.data.blocks import blocks

# The namer is then shown the samples that are nearest to being counter-examples, and are in doubt.
_ROUNDS, _IN_A_ROUND = 2, 16
_RIDGE = 0.5
# Beyond this many logits a value is plain, and more says nothing of the attribute.
_PLAIN = 2.0


def carried(naming: Naming, survey: Survey, seen: Array, space: Space, features: Array) -> Rule:
    """The namer has scored the survey's rows and those `seen`. Its own answers stand for them."""
    labels, values = survey.labels, list(dict.fromkeys(naming.words.values()))
    classes = np.array(sorted(naming.words))
    value_of = np.array([values.index(naming.words[label]) for label in classes.tolist()])
    seen = np.union1d(survey.rows, seen)
    seen, pool = (own[np.isin(labels[own], classes)] for own in (seen, space.rows))

    def points(rows: Array | slice) -> Array:
        return np.asarray((features[rows] - space.mean) @ space.projection)

    for left in range(_ROUNDS, -1, -1):
        logits = survey.logits(naming.facet, seen)[values].to_numpy()
        answers = np.tanh((logits - logits.max(axis=1, keepdims=True)) / _PLAIN)
        weights = class_weights(labels[seen] * len(values) + answers.argmax(axis=1))
        probe = Ridge(_RIDGE * points(seen).var(axis=0).mean())
        probe.fit(points(seen), answers, weights)
        unseen = np.setdiff1d(pool, seen)
        if not left or not len(unseen):
            break
        own = np.searchsorted(classes, labels[unseen])
        against = _odds(probe.predict(points(unseen)), own, value_of).max(axis=1)
        seen = np.union1d(seen, unseen[np.argsort(np.abs(against), kind="stable")[:_IN_A_ROUND]])

    scores = np.concatenate([probe.predict(points(own)) for own in blocks(*features.shape)])
    scores[seen] = answers
    return partial(_placed, scores, classes, value_of)


def _placed(scores: Array, classes: Array, value_of: Array, labels: Array) -> Sides:
    rows = np.flatnonzero(np.isin(labels, classes))
    own = np.searchsorted(classes, labels[rows])
    return Sides.of(len(labels), rows, classes, own, _odds(scores[rows], own, value_of))


def _odds(scores: Array, own: Array, value_of: Array) -> Array:
    """(rows, classes): the lead of the likeliest other value, under one class that has it."""
    by_class = scores[:, value_of]
    leads = by_class - np.take_along_axis(by_class, own[:, None], axis=1)
    leads[value_of[own, None] == value_of] = -np.inf
    return np.where(np.arange(len(value_of)) == leads.argmax(axis=1)[:, None], leads, -np.inf)
