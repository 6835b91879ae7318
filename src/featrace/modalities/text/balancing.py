"""Weights for the training texts under which some words say nothing of the class."""

import numpy as np
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from featrace.arrays import Array

# A faint penalty keeps the fit finite where a word never occurs in some class.
_INVERSE_PENALTY = 100


def overlap_weights(has_word: sparse.csr_array, labels: Array) -> Array:
    """The overlap weights of causal inference, with the class as the treatment. Their mean is 1.

    If a logistic regression on `has_word` (texts, words) gives a text the probabilities p, its
    weight is (1 / p[label]) / sum(1 / p). Of two classes, each word is then equally common in both.
    Unlike 1 / p[label] they are bounded: a word with no counter-example loses its texts instead.
    Each class has the same total.
    """
    own = np.unique(labels, return_inverse=True)[1]
    model = LogisticRegression(C=_INVERSE_PENALTY, class_weight="balanced", solver="newton-cg")
    inputs = has_word.astype(float)
    inverse = 1 / model.fit(inputs, own).predict_proba(inputs).clip(1e-12)
    weights = inverse[np.arange(len(own)), own] / inverse.sum(axis=1)
    weights /= np.bincount(own, weights)[own]
    return np.asarray(weights / weights.mean())
