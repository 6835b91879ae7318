"""Takes out the reliance on a spurious feature that group reweighting leaves in a probe.

A reweighted probe fits its few counter-examples better than it will fit new ones, so it still
leans on the feature. It is moved on, away from the probe that was trained without weights, until
counter-examples have the margins of typical samples in cross-validation. Its intercepts are then
set to favour the class that does worst.
"""

from dataclasses import replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import logsumexp, softmax

from featrace.arrays import Array
from featrace.data.blocks import at_most
from featrace.evaluate.counter_examples import DAMPING
from featrace.training.examples import Examples
from featrace.training.probe import Layer, Probe

# As a share of the way from the plain probe to the reweighted one. Waterbirds needs a fifth.
_FURTHEST = 0.5
# The norm of the classes' errors that is minimised, which is close to the worst one's.
_NORM = 8
_LARGEST_INTERCEPT = 1.0
# Both corrections are noisy, and with this many counter-examples only half of each is made.
_HALF_TRUSTED = 40
_MOST_CELLS = 1_000_000


def extrapolated(probe: Probe, plain: Probe, examples: Examples, against: Array) -> Probe:
    """`examples` are the first that both were fitted on. `against` marks the counter-examples."""
    most = _MOST_CELLS // examples.n_classes
    parts = np.flatnonzero(against), np.flatnonzero(~against)
    rows = np.concatenate([part[at_most(len(part), most, seed=0)] for part in parts])
    features, labels, against = examples.features[rows], examples.labels[rows], against[rows]
    logits, before = (
        replace(own, folds=own.folds[rows]).unseen_logits(features, own.stop)
        for own in (probe, plain)
    )
    weights = _group_weights(labels, against)
    left, was = (_margin_gap(own, labels, against) for own in (logits, before))
    further = float(np.clip(left / (was - left), 0, _FURTHEST)) if was > left else 0.0
    trust = against.sum() / (against.sum() + _HALF_TRUSTED)
    further *= trust
    intercepts = trust * _intercepts(logits + further * (logits - before), labels, weights)

    def layer(stage: int) -> Layer:
        slopes, offsets = probe.layer(stage)
        if stage < probe.stop:
            return slopes, offsets
        plain_slopes, plain_offsets = plain.layer(plain.stop)
        return (
            slopes + further * (slopes - plain_slopes),
            offsets + further * (offsets - plain_offsets) + intercepts,
        )

    return replace(probe, trajectory=replace(probe.trajectory, layer=layer), sharpness=1.0)


def _group_weights(labels: Array, against: Array) -> Array:
    """They sum to one in each class, and nearly equally over its two groups."""
    groups = 2 * labels + against
    weights = 1 / (np.bincount(groups) + DAMPING)[groups]
    return np.asarray(weights / np.bincount(labels, weights)[labels])


def _margin_gap(logits: Array, labels: Array, against: Array) -> float:
    """How far counter-examples fall short of their class's typical samples, summed over classes."""
    margins = logits[np.arange(len(labels)), labels] - logits.mean(axis=1)
    usual = np.bincount(labels, margins * ~against) / np.bincount(labels, ~against).clip(1)
    counts = np.bincount(labels, against) + DAMPING
    return float(np.sum(((usual[labels] - margins) / counts[labels])[against]))


def _intercepts(logits: Array, labels: Array, weights: Array) -> Array:
    """A sample's error is one less its label's probability, so a wrong label counts only once."""
    own = np.arange(len(labels)), labels

    def loss(intercepts: Array) -> tuple[float, Array]:
        beliefs = softmax(logits + intercepts, axis=1)
        errors = np.bincount(labels, weights * (1 - beliefs[own])).clip(1e-9)
        powers = _NORM * np.log(errors)
        pull = (softmax(powers) / errors)[labels] * weights * beliefs[own]
        slope = pull @ beliefs - np.bincount(labels, pull, len(intercepts))
        return float(logsumexp(powers)) / _NORM, slope

    count = logits.shape[1]
    bounds = [(-_LARGEST_INTERCEPT, _LARGEST_INTERCEPT)] * count
    return np.asarray(minimize(loss, np.zeros(count), jac=True, bounds=bounds).x)
